package listing

import (
	"bytes"
	"encoding/json"
	"slices"
)

// A PageLink is a string in a response that may lead to another page of its listing.
type PageLink struct {
	URL        string
	Start, End int // of its JSON, with the quotes
}

// pageLinkNames are those of a link to the next page, or to another.
var pageLinkNames = named("next more continue continuation prev previous first last", positionWords)

// targetNames hold the URL of a link that is an object.
var targetNames = []string{"href", "url", "uri", "link", "path"}

// PageLinks returns the links to other pages in body, in their order, if it is a JSON
// object that holds a list. A record's own fields are passed over, whatever their names.
func PageLinks(body []byte) []PageLink {
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) || !json.Valid(body) {
		return nil
	}
	s := linkScanner{body: body}
	s.value(false, 0)
	if !s.hasList {
		return nil
	}
	return s.links
}

// A linkScanner walks valid JSON in place. Package json would copy it, and it may be large.
type linkScanner struct {
	body    []byte
	at      int
	links   []PageLink
	hasList bool
}

// value passes over one value, which is inside the given number of lists. With
// isLink, its name is that of a link.
func (s *linkScanner) value(isLink bool, lists int) {
	switch s.peek() {
	case '{':
		s.object(isLink, lists)
	case '[':
		s.hasList = true
		s.at++
		for s.peek() != ']' {
			s.value(false, lists+1)
		}
		s.at++
	case '"':
		start := s.at
		quoted := s.quoted()
		if isLink {
			s.links = append(s.links, PageLink{unquote(quoted), start, s.at})
		}
	default:
		s.at += bytes.IndexAny(s.body[s.at:], ",]}")
	}
}

// object passes over an object. It is a record if it has an id and no list of "items",
// or is in a list and has no "rel" that names a link.
func (s *linkScanner) object(isLink bool, lists int) {
	before := len(s.links)
	var hasID, hasItems, isRel bool
	s.at++
	for s.peek() != '}' {
		quoted := s.quoted()
		if lists == 0 {
			key := fold(unquote(quoted))
			hasID = hasID || key == "id" && !isLink
			hasItems = hasItems || key == "items" && s.peek() == '['
			s.value(pageLinkNames.match(key) || isLink && slices.Contains(targetNames, key), lists)
			continue
		}
		key := string(quoted[1 : len(quoted)-1])
		hasID = hasID || key == "id"
		if key == "rel" && s.peek() == '"' {
			isRel = pageLinkNames.match(fold(unquote(s.quoted())))
			continue
		}
		s.value(lists == 1 && slices.Contains(targetNames, key), lists+1)
	}
	s.at++
	if hasID && !hasItems || lists > 0 && !isRel {
		s.links = s.links[:before]
	}
}

// peek passes over space and separators, and returns the first byte of the next token.
func (s *linkScanner) peek() byte {
	s.at = len(s.body) - len(bytes.TrimLeft(s.body[s.at:], " \t\r\n,:"))
	return s.body[s.at]
}

// quoted passes over a string, and returns its JSON.
func (s *linkScanner) quoted() []byte {
	start := s.at
	s.at++
	for s.body[s.at] != '"' {
		if s.body[s.at] == '\\' {
			s.at++
		}
		s.at++
	}
	s.at++
	return s.body[start:s.at]
}

func unquote(quoted []byte) (text string) {
	_ = json.Unmarshal(quoted, &text) // It is valid.
	return text
}
