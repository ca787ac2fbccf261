package route

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const quotedString = `"(?:[^"\\]|\\.)*"`

var (
	linkValue = regexp.MustCompile(`<([^>]*)>((?:[^,"]|` + quotedString + `)*)`)
	linkParam = regexp.MustCompile(`;\s*([^\s=;]+)\s*=\s*(` + quotedString + `|[^;]*)`)
)

// Link returns the target of the first Link (RFC 8288) with a relation, such as "next", or "".
// A link with an anchor is about another resource, and is passed over.
func Link(h http.Header, relation string) string {
	for _, link := range linkValue.FindAllStringSubmatch(strings.Join(h.Values("Link"), ","), -1) {
		params := url.Values{}
		for _, param := range linkParam.FindAllStringSubmatch(strings.ToLower(link[2]), -1) {
			params.Add(param[1], strings.Trim(param[2], `"' `))
		}
		relations := strings.Fields(strings.Join(params["rel"], " "))
		if params.Get("anchor") == "" && slices.Contains(relations, relation) {
			return strings.TrimSpace(link[1])
		}
	}
	return ""
}

// ReplaceLinks returns the value of a Link header with each target passed through replace.
func ReplaceLinks(value string, replace func(target string) string) string {
	return linkValue.ReplaceAllStringFunc(value, func(link string) string {
		target, params, _ := strings.Cut(link[1:], ">")
		return "<" + replace(strings.TrimSpace(target)) + ">" + params
	})
}

// Follow returns where link leads from the response to path, in a form that
// [Resolve] takes. If baseURL is empty, path is taken to start at its origin's root.
func Follow(baseURL, path, link string) (string, error) {
	from, err := url.Parse(path)
	if base, baseErr := ParseBase(baseURL); baseErr == nil {
		from, err = Resolve(base, path, nil)
	}
	if err == nil {
		link, _, _ = strings.Cut(link, "#")
		from, err = from.Parse(link)
	}
	if err != nil {
		return "", errors.New("the next link is malformed") // The parser's error quotes its query.
	}
	return from.String(), nil
}

// WithoutQuery returns path up to its query, which may be private, and so stays out of errors and events.
func WithoutQuery(path string) string {
	path, _, _ = strings.Cut(path, "?")
	return path
}

// WithoutParam removes a parameter from the query of path, and leaves the rest as written.
func WithoutParam(path, name string) string {
	path, query, _ := strings.Cut(path, "?")
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		key, _ = url.QueryUnescape(key) // A malformed name is not this one.
		return key == name
	})
	return strings.TrimSuffix(path+"?"+strings.Join(kept, "&"), "?")
}
