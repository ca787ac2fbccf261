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

// ParamsOf returns a value for each name. With an error it returns the name whose
// value cannot be a segment of a path.
func ParamsOf(names []string, valueOf func(name string) json.RawMessage) (p route.Params, faulty string, err error) {
	for _, name := range names {
		value := valueOf(name)
		text := record.Plain(value)
		if strings.TrimSpace(text) == "" {
			return nil, name, errors.New("it is empty, and the path needs it")
		}
		if route.CheckParam(name, text) != nil || record.IsObject(value) || record.IsList(value) {
			return nil, name, fmt.Errorf("%s cannot be part of a path", plain.Quote(text))
		}
		if p == nil {
			p = route.Params{}
		}
		p[name] = text
	}
	return p, "", nil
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

// ParamsIn returns the values that fill a template to give a canonical path at a server, if any do.
func ParamsIn(server, template, filled string) (_ route.Params, ok bool) {
	names := route.Placeholders(template)
	markers := route.Params{}
	for i, name := range names {
		markers[name] = fmt.Sprintf("placeholder%dx", i)
	}
	marked, err := Canonical(server, markers.Fill(template))
	if err != nil {
		return nil, false
	}
	pattern := regexp.QuoteMeta(marked)
	for _, name := range names {
		pattern = strings.Replace(pattern, markers[name], `([^/?]+)`, 1)
	}
	match := regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(filled)
	if len(match) != 1+len(names) {
		return nil, false
	}
	params := route.Params{}
	for i, name := range names {
		params[name], _ = url.PathUnescape(match[1+i]) // A canonical path is well escaped.
	}
	return params, true
}
