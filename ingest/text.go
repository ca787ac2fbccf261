package ingest

import "net/url"

const maxURL = 512

// A textField describes a string field, for all that is done with one: checking,
// cutting, writing and reading.
type textField struct {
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

type textFields []textField

// linkFields are the fields that every card has.
func linkFields(imageURL, link, cta *string) textFields {
	return textFields{{"image_url", imageURL, maxURL, webURL}, {"url", link, maxURL, webURL}, {"cta", cta, 40, prose}}
}

func (fields textFields) check(p *problems, prefix string) {
	for _, f := range fields {
		p.checkText(prefix+f.name, *f.value, f.limit)
		if f.kind == webURL && *f.value != "" && !isWebURL(*f.value) {
			p.add(prefix+f.name, "not an http or https URL")
		}
	}
}

func isWebURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// fit cuts the fields that are prose to their limits.
func (fields textFields) fit() {
	for _, f := range fields {
		if f.kind == prose {
			*f.value = cut(*f.value, f.limit)
		}
	}
}

// cut returns the first characters of s, with invalid UTF-8 replaced.
func cut(s string, limit int) string {
	runes := []rune(s)
	return string(runes[:min(len(runes), limit)])
}

// jsonFields returns a card of the given type with the fields that are not empty.
func (fields textFields) jsonFields(cardType string) map[string]any {
	card := map[string]any{"type": cardType}
	for _, f := range fields {
		if *f.value != "" {
			card[f.name] = *f.value
		}
	}
	return card
}

func (fields textFields) read(o object) {
	for _, f := range fields {
		take(o, f.name, f.value, "a string")
	}
}
