package sheet

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

var placeholder = regexp.MustCompile(`\{([^{}]+)\}`)

// placeholders lists the names that a path has in braces.
func placeholders(path string) (names []string) {
	for _, match := range placeholder.FindAllStringSubmatch(path, -1) {
		names = append(names, match[1])
	}
	return names
}

// fillable reports whether all of a path's braces are placeholders outside its query.
func fillable(path string) bool {
	path, query, _ := strings.Cut(path, "?")
	return !strings.ContainsAny(placeholder.ReplaceAllString(path, ""), "{}") && !placeholder.MatchString(query)
}

// fill replaces each placeholder with its value, escaped as one segment. With an
// error it returns the name whose value cannot be one.
func fill(path string, valueOf func(name string) json.RawMessage) (filled, faulty string, err error) {
	filled = placeholder.ReplaceAllStringFunc(path, func(match string) string {
		name := match[1 : len(match)-1]
		value := valueOf(name)
		text := textOf(value)
		switch {
		case strings.TrimSpace(text) == "":
			faulty, err = name, errors.New("it is empty, and the path needs it")
		case text == "." || text == ".." || kindOf(value) == kindJSON:
			faulty, err = name, fmt.Errorf("%s cannot be part of a path", quote(text))
		}
		return url.PathEscape(text)
	})
	return filled, faulty, err
}

// memberPath returns the path of a record in a collection, which keeps its query.
func memberPath(collection string) string {
	path, query, _ := strings.Cut(collection, "?")
	return strings.TrimSuffix(strings.TrimRight(path, "/")+"/{id}?"+query, "?")
}
