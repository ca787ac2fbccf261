package listing

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// Signs are what a response says about the rest of its listing.
type Signs struct {
	More   Sign // says that there is more, as "has_more": true does
	Next   Sign // gives the next position, such as a token, a number or a link
	Link   Sign // gives the next response's URL, perhaps a relative one
	Cursor Sign // gives a position, which the last response may do too

	// These show that the response is a page, and that there may be another.
	Full     Sign // a page size that its items fill, as "per_page": 20 does beside 20 items
	LastLink Sign // a link to a last page that is not the first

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
	Fields record.Fields
	In     string // the name of its list
	Items  int    // the length of its list
}

// ReadSigns returns the signs of a response. Of several alike, the outermost counts.
func ReadSigns(r Response) Signs {
	r.Path = route.WithoutQuery(r.Path)
	listName := r.In[strings.LastIndex(r.In, ".")+1:]
	noun := fold(cmp.Or(listName, path.Base(r.Path)))
	s := reader{Response: r, noun: strings.TrimSuffix(noun, "s")}
	s.readLinkHeader()
	visit(r.Fields, s.read)
	s.inHeaders = true
	visit(headerFields(r.Header), s.read)
	return s.finish()
}

// headerFields returns the headers as fields. One that holds a JSON object has fields of its own.
func headerFields(h http.Header) record.Fields {
	fields := record.Fields{}
	for name := range h {
		value := h.Get(name)
		if name == "Content-Range" && !strings.HasPrefix(value, "bytes") { // items 0-24/319
			value = fmt.Sprintf(`{"total":%q}`, value[strings.LastIndex(value, "/")+1:])
		}
		if json.Valid([]byte(value)) {
			fields[name] = []byte(value)
		} else {
			fields[name], _ = json.Marshal(value) // It is a string.
		}
	}
	return fields
}

// A reader gathers the signs of one response.
type reader struct {
	Response
	Signs
	noun      string // the list's own name, in the singular
	inHeaders bool   // the fields that it is now given are headers

	page, lastPage Count
	size           Count  // a field named only "size", which is a page size beside a page number
	firstLink      string // to the first page
	lastLink       Sign

	// A foreign field may be about something else, so it cannot overrule the listing's own.
	foreignLast  bool
	foreignTotal Count
	ownNext      bool
}

func (s *reader) readLinkHeader() {
	if link := route.Link(s.Header, "next"); link != "" {
		s.Link = Sign{"Link", true, link}
		s.Next = s.Link
		s.ownNext = true
	}
	if link := route.Link(s.Header, "last"); link != "" {
		s.lastLink = Sign{"Link", true, link}
	}
	s.firstLink = route.Link(s.Header, "first")
}

// read notes what a field says, and reports whether to look into it.
func (s *reader) read(f field) bool {
	sign := Sign{f.name, s.inHeaders, text(f.value)}
	m := meaningOf(f, s.noun)
	switch m {
	case otherTopic:
		return strings.Contains(fold(s.In), f.key) // Unless the list itself is in it.
	case hasMore:
		s.noteHasMore(f, sign)
	case isCut:
		if !f.isDenial() {
			s.flag(sign, true)
		}
	case isLast:
		if more := f.isDenial(); more || !f.foreign {
			s.flag(sign, more)
		}
	case nextPlace:
		s.noteNext(f, sign)
	case cursor:
		s.Cursor = cmp.Or(s.Cursor, sign)
		return true
	case noMeaning:
		s.noteUnlisted(f, sign)
		return true
	default:
		s.noteCount(f, Count{Sign: sign, N: f.count()}, m)
	}
	return false
}

func (s *reader) flag(sign Sign, more bool) {
	if more {
		s.More = cmp.Or(s.More, sign)
	} else {
		s.Last = true
	}
}

func (s *reader) noteHasMore(f field, sign Sign) {
	switch {
	case !f.isDenial():
		s.flag(sign, true)
		s.noteLink(f, sign)
	case sign.Value == "": // Null says nothing.
	case f.foreign:
		s.foreignLast = true
	default:
		s.flag(sign, false)
	}
}

func (s *reader) noteNext(f field, sign Sign) {
	if !f.isFilled() {
		s.NoNext = true
		return
	}
	s.Next = cmp.Or(s.Next, Sign{f.name, s.inHeaders, fmt.Sprint(f.value)})
	s.ownNext = s.ownNext || !f.foreign
	s.noteLink(f, sign)
}

// noteLink takes the URL that a field about the next response holds. One in a foreign
// field may be another list's, unless it has this one's path.
func (s *reader) noteLink(f field, sign Sign) {
	sign = linkIn(f, sign)
	to, _, hasQuery := strings.Cut(sign.Value, "?")
	absolute := strings.HasPrefix(to, "https://") || strings.HasPrefix(to, "http://")
	relative := (hasQuery || strings.HasPrefix(to, "/")) && linkNames.match(f.key)
	samePath := strings.HasSuffix(to, s.Path) || strings.HasSuffix(s.Path, to)
	if (absolute || relative) && (!f.foreign || samePath) {
		s.Link = cmp.Or(s.Link, sign)
	}
}

// linkIn returns the sign of a field that is a link, or of the URL in it if it is an object.
func linkIn(f field, sign Sign) Sign {
	object, _ := f.value.(map[string]any)
	for _, name := range targetNames {
		if link, ok := object[name].(string); ok && link != "" {
			return Sign{sign.Name + "." + name, sign.Header, link}
		}
	}
	return sign
}

// noteUnlisted keeps the few fields that mean something only beside another.
func (s *reader) noteUnlisted(f field, sign Sign) {
	if f.foreign {
		return
	}
	link := linkIn(f, sign)
	switch {
	case f.key == "size" && f.isCount():
		s.size = Count{Sign: sign, N: f.count()}
	case f.key == "first":
		s.firstLink = cmp.Or(s.firstLink, link.Value)
	case f.key == "last" && strings.Contains(link.Value, "?"):
		s.lastLink = cmp.Or(s.lastLink, link)
	}
}

func (s *reader) noteCount(f field, count Count, m meaning) {
	switch m {
	case pageCount:
		s.Pages = higher(s.Pages, count)
	case itemCount:
		count.AtLeast = count.N <= s.Items && !strings.Contains(f.parent+f.key, "total")
		if f.foreign {
			s.foreignTotal = higher(s.foreignTotal, count)
		} else {
			s.Total = higher(s.Total, count)
		}
	case lastPage:
		count.AtLeast = true
		s.lastPage = higher(s.lastPage, count)
	case pageNumber:
		s.page = cmp.Or(s.page, count)
	case pageSize:
		if !f.foreign {
			s.notePageSize(count)
		}
	}
}

func (s *reader) notePageSize(size Count) {
	if size.N == s.Items && s.Items > 0 {
		s.Full = cmp.Or(s.Full, size.Sign)
	}
}

// finish adds the signs that take more than one field.
func (s *reader) finish() Signs {
	if s.foreignLast && !s.ownNext {
		s.Last = true
	}
	if !s.Total.Found() || s.Total.AtLeast {
		s.Total = higher(s.Total, s.foreignTotal)
	}
	if s.page.Found() && s.lastPage.Found() {
		s.flag(s.lastPage.Sign, s.page.N < s.lastPage.N)
	} else {
		s.Pages = higher(s.Pages, s.lastPage)
	}
	if s.page.Found() {
		s.notePageSize(s.size)
	}
	if s.lastLink.Found() && !isFirstPage(s.lastLink.Value, s.firstLink) {
		s.LastLink = s.lastLink
	}
	return s.Signs
}

// isFirstPage reports whether a link leads to the first page, given the link to that, if any.
func isFirstPage(link, first string) bool {
	n, counts := countIn(link)
	if !counts {
		return link == first || first == "" && !strings.Contains(link, "?")
	}
	start, known := countIn(first)
	if !known {
		start = 1
	}
	return n <= start
}

func higher(a, b Count) Count {
	if !a.Found() || b.N > a.N || b.N == a.N && a.AtLeast {
		return cmp.Or(b, a)
	}
	return a
}
