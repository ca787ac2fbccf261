package route

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
)

var placeholder = regexp.MustCompile(`\{([^{}]+)\}`)

// Placeholders lists the names that a path has in braces, before any query.
func Placeholders(path string) (names []string) {
	for _, match := range placeholder.FindAllStringSubmatch(WithoutQuery(path), -1) {
		names = append(names, match[1])
	}
	return names
}

// HasPlaceholder reports whether a path has {name}, before any query.
func HasPlaceholder(path, name string) bool {
	return strings.Contains(WithoutQuery(path), "{"+name+"}")
}

// Fillable reports whether all of a path's braces are placeholders outside its query.
func Fillable(path string) bool {
	path, query, _ := strings.Cut(path, "?")
	return !strings.ContainsAny(placeholder.ReplaceAllString(path, ""), "{}") && !placeholder.MatchString(query)
}

// Params are the values of a path's placeholders.
type Params map[string]string

// Has reports whether a placeholder has a value, even an empty one.
func (p Params) Has(name string) bool {
	_, ok := p[name]
	return ok
}

// CheckParam refuses a value that would make a path name another route.
func CheckParam(name, value string) error {
	if value == "" || value == "." || value == ".." {
		return fmt.Errorf("{%s} cannot be %q", plain.Line(name), value)
	}
	return nil
}

// Fill puts each value in its place, escaped as one segment. The query, and a placeholder
// that has no value, stay as they are.
func (p Params) Fill(path string) string {
	path, query, hasQuery := strings.Cut(path, "?")
	for name, value := range p {
		path = strings.ReplaceAll(path, "{"+name+"}", url.PathEscape(value))
	}
	if hasQuery {
		return path + "?" + query
	}
	return path
}
