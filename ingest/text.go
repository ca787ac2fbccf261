package ingest

import "net/url"

const maxURL = 512

// A text describes a string field, for all that is done with one: checking,
// cutting, writing and reading.
type text struct {
	name  string // in JSON
	value *string
	limit int // in characters
	kind  textKind
}

type textKind int

const (
	prose  textKind = iota // still of use when cut
	exact                  // would mean something else if cut
	webURL                 // exact, and http or https
)

type texts []text

// linkTexts are the fields that every card has.
func linkTexts(imageURL, link, cta *string) texts {
	return texts{{"image_url", imageURL, maxURL, webURL}, {"url", link, maxURL, webURL}, {"cta", cta, 40, prose}}
}

func (ts texts) check(p *problems, prefix string) {
	for _, t := range ts {
		p.text(prefix+t.name, *t.value, t.limit)
		if t.kind == webURL && *t.value != "" && !isWebURL(*t.value) {
			p.add(prefix+t.name, "not an http or https URL")
		}
	}
}

func isWebURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func (ts texts) fit() {
	for _, t := range ts {
		if t.kind == prose {
			*t.value = cut(*t.value, t.limit)
		}
	}
}

// cut returns the first characters of s, with invalid UTF-8 replaced.
func cut(s string, limit int) string {
	runes := []rune(s)
	return string(runes[:min(len(runes), limit)])
}

// wire returns a card of the given type with the fields that are not empty.
func (ts texts) wire(cardType string) map[string]any {
	card := map[string]any{"type": cardType}
	for _, t := range ts {
		if *t.value != "" {
			card[t.name] = *t.value
		}
	}
	return card
}

func (ts texts) read(o object) {
	for _, t := range ts {
		take(o, t.name, t.value, "a string")
	}
}
