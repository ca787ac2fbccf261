package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// Settings are what it takes to use a listing, ready to paste.
type Settings struct {
	// List and Sync are command lines.
	List string `json:"list"`
	Sync string `json:"sync"`
	// Routes is a Go expression.
	Routes string `json:"routes"`
	// Go is source code, from its imports on: the routes, and a struct for the records.
	Go string `json:"go"`
}

// newSettings suggests a key if a field with a usual name for one differs in all the items read.
func newSettings(path string, r reading) *Settings {
	records := make([]record.Fields, len(r.items))
	for i, item := range r.items {
		records[i] = record.Parse(item)
	}
	key := unique(records, "slug", "key", "handle", "code", "name", "url", "title")
	id := unique(records, idNames(records)...)

	sync := []string{"harborkit", "sync", "FILE", "--path", path, "--key", cmp.Or(key, "COLUMN")}
	routes := fmt.Sprintf("harborkit.Routes{Path: %q", path)
	if id != "" && id != "id" {
		sync = append(sync, "--id-field", id)
		routes += fmt.Sprintf(", IDField: %q", id)
	}
	if key != "" {
		routes += fmt.Sprintf(", Key: %q", key)
	}
	if r.paging != (paging{}) {
		routes += ", Paging: " + r.paging.literal()
	}
	routes += "}"
	return &Settings{
		List:   shellWords(append([]string{"harborkit", "list", path}, r.paging.flags()...)),
		Sync:   shellWords(append(sync, r.paging.flags()...)),
		Routes: routes,
		Go:     goSource(routes, r.items, id),
	}
}

var idSuffix = regexp.MustCompile(`^\w+(_id|Id|ID)$`)

// idNames returns the names that a record's id may have, the likeliest first.
func idNames(records []record.Fields) []string {
	names := []string{"id", "_id", "uuid", "guid", "Id", "ID"}
	if len(records) > 1 { // One record cannot tell its own id from its parent's.
		for _, name := range slices.Sorted(maps.Keys(records[0])) {
			if idSuffix.MatchString(name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// unique returns the first of names under which every record has a value of its own, or "".
func unique(records []record.Fields, names ...string) string {
	for _, name := range names {
		values := map[string]bool{}
		for _, r := range records {
			values[r.Text(name)] = true
		}
		if len(records) > 0 && len(values) == len(records) && !values[""] {
			return name
		}
	}
	return ""
}

// A paging is a [harborkit.Paging] that can be spelled out.
type paging struct {
	in           string
	style        style
	field, param string
}

type style int

const (
	byLink style = iota
	byCursor
	byPage
	byOffset
	byLastID
)

// A spelling is a paging's style in each form that doctor needs.
type spelling struct {
	value   harborkit.Paging
	literal string // Go, without the package's name
	flags   []string
	words   string // as in "paged by ..."
}

func (p paging) spelling() spelling {
	switch p.style {
	case byCursor:
		return spelling{
			value:   harborkit.ByCursor(p.field, p.param),
			literal: fmt.Sprintf("ByCursor(%q, %q)", p.field, p.param),
			flags:   []string{"--cursor", p.field + ":" + p.param},
			words:   fmt.Sprintf("the cursor %q", p.field),
		}
	case byPage:
		return spelling{harborkit.ByPage(p.param), fmt.Sprintf("ByPage(%q)", p.param), []string{"--page-param", p.param}, "number"}
	case byOffset:
		return spelling{harborkit.ByOffset(p.param), fmt.Sprintf("ByOffset(%q)", p.param), []string{"--offset-param", p.param}, "offset"}
	case byLastID:
		return spelling{harborkit.ByLastID(p.param), fmt.Sprintf("ByLastID(%q)", p.param), []string{"--after-param", p.param}, "the last item's id"}
	}
	return spelling{literal: "Paging{}", words: "next links"}
}

func (p paging) value() harborkit.Paging { return p.spelling().value.In(p.in) }

func (p paging) literal() string {
	literal := "harborkit." + p.spelling().literal
	if p.in != "" {
		literal += fmt.Sprintf(".In(%q)", p.in)
	}
	return literal
}

func (p paging) flags() []string {
	flags := p.spelling().flags
	if p.in != "" {
		flags = append(flags, "--items", p.in)
	}
	return flags
}

func (p paging) String() string { return p.spelling().words }

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// shellWords quotes for a POSIX shell, as a field's name is the server's to choose.
func shellWords(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = plain.ShellQuote(word)
		}
	}
	return strings.Join(quoted, " ")
}
