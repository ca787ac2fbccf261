package merge

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

var placeholder = regexp.MustCompile(`\{([^{}]+)\}`)

// Placeholders lists the names that a path has in braces.
func Placeholders(path string) (names []string) {
	for _, match := range placeholder.FindAllStringSubmatch(path, -1) {
		names = append(names, match[1])
	}
	return names
}

// Fillable reports whether all of a path's braces are placeholders outside its query.
func Fillable(path string) bool {
	path, query, _ := strings.Cut(path, "?")
	return !strings.ContainsAny(placeholder.ReplaceAllString(path, ""), "{}") && !placeholder.MatchString(query)
}

// Params are the values of a path's placeholders.
type Params map[string]string

// ParamsOf returns a value for each name. With an error it returns the name whose
// value cannot be a segment of a path.
func ParamsOf(names []string, valueOf func(name string) json.RawMessage) (p Params, faulty string, err error) {
	for _, name := range names {
		value := valueOf(name)
		switch text := record.Plain(value); {
		case strings.TrimSpace(text) == "":
			return nil, name, errors.New("it is empty, and the path needs it")
		case text == "." || text == ".." || value[0] == '{' || value[0] == '[':
			return nil, name, fmt.Errorf("%s cannot be part of a path", plain.Quote(text))
		case p == nil:
			p = Params{name: text}
		default:
			p[name] = text
		}
	}
	return p, "", nil
}

// Fill puts each value in its place, escaped as one segment. A place with none gets a "*".
func (p Params) Fill(path string) string {
	return placeholder.ReplaceAllStringFunc(path, func(match string) string {
		if value, ok := p[match[1:len(match)-1]]; ok {
			return url.PathEscape(value)
		}
		return "*"
	})
}

// Canonical returns one spelling for all the ways to write a path at a server.
func Canonical(server, filled string) (string, error) {
	base, err := route.ParseBase(server)
	if err != nil {
		return "", fmt.Errorf("the base URL: %w", err)
	}
	u, err := route.Resolve(base, filled, nil)
	if err != nil {
		return "", Invalid(err)
	}
	return strings.TrimSuffix(path.Clean("/"+u.EscapedPath())+"?"+u.Query().Encode(), "?"), nil
}
