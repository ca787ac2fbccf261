package listing

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/harborkit/harborkit/internal/route"
)

// Signs are what a response says about the rest of its listing.
type Signs struct {
	More   Sign // says that there is more, as "has_more": true does
	Next   Sign // gives the next position, such as a token, a number or a link
	Link   Sign // gives the next response's URL, perhaps a relative one
	Cursor Sign // gives a position, which the last response may do too

	Last   bool // a field says that there is no more, as "has_more": false does
	NoNext bool // a field for the next position is empty

	// Total and Pages are the highest counts of items and of pages. A total below a name
	// that is not about paging counts only if the listing gives none of its own.
	Total, Pages Count
}

// GoesOn reports whether a response says that there is more, or where.
func (s Signs) GoesOn() bool { return s.More.Found() || s.Next.Found() }

// A Sign is a field or a header. The zero value is none.
type Sign struct {
	Name   string // dotted, and safe to print
	Header bool
	Value  string // may be private
}

// Found reports whether there is such a sign.
func (s Sign) Found() bool { return s.Name != "" }

// String names the sign, and leaves out its value.
func (s Sign) String() string {
	if s.Header {
		return "the header " + s.Name
	}
	return fmt.Sprintf("the field %q", s.Name)
}

// A Count is a sign that holds a number.
type Count struct {
	Sign
	N int
	// AtLeast marks a number that may be less than the whole: a "count" that equals
	// the response's own items, or the number of a last page that may count from 0.
	AtLeast bool
}

// Reached reports whether n is all that there is.
func (c Count) Reached(n int) bool { return c.Found() && !c.AtLeast && c.N == n }

// A Response is what [ReadSigns] looks at.
type Response struct {
	Path   string // of its request
	Header http.Header
	Fields Fields
	In     string // the name of its list
	Items  int    // the length of its list
}

// ReadSigns returns the signs of a response. Of several alike, the outermost counts.
func ReadSigns(r Response) Signs {
	r.Path, _, _ = strings.Cut(r.Path, "?")
	noun := fold(cmp.Or(r.In[strings.LastIndex(r.In, ".")+1:], path.Base(r.Path)))
	s := reader{Response: r, noun: strings.TrimSuffix(noun, "s")}
	if link := route.NextLink(r.Header); link != "" {
		s.Link = Sign{"Link", true, link}
		s.Next, s.ownNext = s.Link, true
	}
	r.Fields.visit(s.read)
	s.header = true
	headerFields(r.Header).visit(s.read)
	s.Last = s.Last || s.foreignLast && !s.ownNext
	if !s.Total.Found() || s.Total.AtLeast {
		s.Total = higher(s.Total, s.foreignTotal)
	}
	if s.page.Found() && s.lastPage.Found() {
		s.flag(s.lastPage.Sign, s.page.N < s.lastPage.N)
	} else {
		s.Pages = higher(s.Pages, s.lastPage)
	}
	return s.Signs
}

// headerFields returns the headers that may be signs, as fields. One that holds JSON has fields of its own.
func headerFields(h http.Header) Fields {
	fields := Fields{}
	for name := range h {
		value := h.Get(name)
		if name == "Content-Range" && !strings.HasPrefix(value, "bytes") { // items 0-24/319
			value = fmt.Sprintf(`{"total":%q}`, value[strings.LastIndex(value, "/")+1:])
		}
		if !hasIdea(fold(name)) && !strings.HasPrefix(value, "{") {
			continue
		}
		if fields[name] = []byte(value); !json.Valid(fields[name]) {
			fields[name], _ = json.Marshal(value) // It is a string.
		}
	}
	return fields
}

// A reader gathers the signs of one response.
type reader struct {
	Response
	Signs
	noun           string // the list's own name, which is a paging word too, as in "total_links"
	header         bool
	page, lastPage Count
	// A foreign field may be about something else, so it cannot overrule the listing's own.
	foreignLast, ownNext bool
	foreignTotal         Count
}

// read notes what a field says, and reports whether to look into it.
func (s *reader) read(f field) bool {
	sign := Sign{f.name, s.header, text(f.value)}
	number, err := strconv.ParseFloat(strings.ReplaceAll(sign.Value, ",", ""), 64)
	count := Count{Sign: sign, N: int(min(number, math.MaxInt32))}
	isCount := err == nil && number >= 0 && number == math.Trunc(number)
	isFlag := sign.Value == "true" || sign.Value == "false"
	short := strings.Replace(f.key, s.noun, "item", 1)
	is := func(name pattern) bool {
		return name.matches(f.key) || short != f.key && name.matches(short)
	}
	switch {
	case is(budgetName) && !strings.Contains(fold(s.In), f.key):
	case is(moreName) || isFlag && is(nextName):
		if more := !isEmpty(f.value); f.foreign && !more {
			s.foreignLast = s.foreignLast || sign.Value != ""
		} else if more || sign.Value != "" {
			s.flag(sign, more)
			s.noteLink(f, sign)
		}
	case is(nextName) && isEmpty(f.value):
		s.NoNext = true
	case is(nextName):
		s.Next, s.ownNext = cmp.Or(s.Next, Sign{f.name, s.header, fmt.Sprint(f.value)}), s.ownNext || !f.foreign
		s.noteLink(f, sign)
	case is(cutName):
		if !isEmpty(f.value) {
			s.flag(sign, true)
		}
	case isFlag && is(lastName):
		if more := sign.Value == "false"; more || !f.foreign {
			s.flag(sign, more)
		}
	case (is(cursorName) || f.key == "offset" && err != nil) && !isEmpty(f.value):
		s.Cursor = cmp.Or(s.Cursor, sign)
		return true
	case !isCount:
		return true
	case is(pagesName) || f.parent == "pages" && (f.key == "total" || f.key == "count"):
		s.Pages = higher(s.Pages, count)
	case is(totalName) || f.parent == "total" && f.key == "value":
		count.AtLeast = count.N <= s.Items && !strings.Contains(f.parent+f.key, "total")
		if f.foreign {
			s.foreignTotal = higher(s.foreignTotal, count)
		} else {
			s.Total = higher(s.Total, count)
		}
	case is(lastName) && strings.Contains(f.parent+f.key, "page"):
		count.AtLeast = true
		s.lastPage = higher(s.lastPage, count)
	case is(pageName):
		s.page = cmp.Or(s.page, count)
	}
	return false
}

func (s *reader) flag(sign Sign, more bool) {
	if more {
		s.More = cmp.Or(s.More, sign)
	}
	s.Last = s.Last || !more
}

// noteLink takes the URL that a field about the next response holds, as text or in
// an object. One in a foreign field may be another list's, unless it has this one's path.
func (s *reader) noteLink(f field, sign Sign) {
	o, _ := f.value.(map[string]any)
	for _, name := range targetNames {
		if link, ok := o[name].(string); ok && sign.Value == "" {
			sign.Name, sign.Value = sign.Name+"."+name, link
		}
	}
	to, _, hasQuery := strings.Cut(sign.Value, "?")
	absolute := strings.HasPrefix(to, "https://") || strings.HasPrefix(to, "http://")
	relative := (hasQuery || strings.HasPrefix(to, "/")) && linkName.matches(f.key)
	if (absolute || relative) && (!f.foreign || strings.HasSuffix(to, s.Path) || strings.HasSuffix(s.Path, to)) {
		s.Link = cmp.Or(s.Link, sign)
	}
}

func higher(a, b Count) Count {
	if !a.Found() || b.N > a.N || b.N == a.N && a.AtLeast {
		return cmp.Or(b, a)
	}
	return a
}
