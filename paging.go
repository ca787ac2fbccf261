package harborkit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
)

// Paging tells [All] how to ask for a listing's next answer. The vendor documents
// no paging, so the names are yours to give. The zero value follows a Link header
// with rel="next" on the same origin, and otherwise expects one answer.
type Paging struct {
	style        pagingStyle
	field, param string
}

type pagingStyle int

const (
	byLink pagingStyle = iota
	byCursor
	byPage
	byOffset
)

// ByCursor sends each answer's field, a string or a number, back in the query
// parameter param, until it is missing, null or empty. The field may be dotted,
// as in "meta.next".
func ByCursor(field, param string) Paging { return Paging{byCursor, field, param} }

// ByPage counts from 1 in the query parameter param. It ends at an empty page, or
// at one that says there is no more: by "has_more": false or, with none of the
// signs in [All], by a "total" that has been reached or an empty "next" field.
func ByPage(param string) Paging { return Paging{style: byPage, param: param} }

// ByOffset sends the number of items read so far, from 0, in the query parameter
// param. It ends as [ByPage] does.
func ByOffset(param string) Paging { return Paging{style: byOffset, param: param} }

// A walk is one pass over a listing.
type walk struct {
	Paging
	client Doer
	path   string
	opts   []CallOption

	position    string // the value of param, or the link, that gives the next answer
	pages, read int
	seen        map[string]bool // the positions and the pages' digests

	sent     string // the latest request's path, as the options left it
	response Response
}

func newWalk(c Doer, path string, p Paging, opts []CallOption) (*walk, error) {
	if p.style != byLink && p.param == "" || p.style == byCursor && p.field == "" {
		return nil, fmt.Errorf("%w: a name in the Paging is empty", ErrInvalidRequest)
	}
	w := &walk{Paging: p, client: c, path: path, opts: opts, seen: map[string]bool{}}
	w.position = w.count()
	return w, nil
}

// count returns the next position of a listing that is paged by counting, or "".
func (w *walk) count() string {
	switch w.style {
	case byPage:
		return strconv.Itoa(w.pages + 1)
	case byOffset:
		return strconv.Itoa(w.read)
	}
	return ""
}

// fetch decodes the answer at the walk's position into out.
func (w *walk) fetch(ctx context.Context, out json.Unmarshaler) error {
	var theirs *Response
	last := func(c *callConfig) error {
		theirs, c.capture = c.capture, &w.response
		w.aim(&c.req)
		w.sent = c.req.Path
		return nil
	}
	w.response = Response{}
	err := w.client.Do(ctx, http.MethodGet, w.path, nil, out, append(slices.Clip(w.opts), last)...)
	if theirs != nil {
		*theirs = w.response
	}
	if w.style == byLink && w.position != "" && errors.Is(err, ErrInvalidRequest) {
		return w.truncated("its next link cannot be followed (%v); check the base URL, or page with ByCursor, ByPage or ByOffset", err)
	}
	return err
}

// aim points req at the walk's position. The caller's query goes with it, less
// the parameters that the position sets.
func (w *walk) aim(req *Request) {
	switch {
	case w.position == "":
	case w.style == byLink:
		req.Path = w.position
		_, query, _ := strings.Cut(w.position, "?")
		given, _ := url.ParseQuery(query) // What does not parse is sent all the same.
		for name := range given {
			req.Query.Del(name)
		}
	default:
		req.Path = route.WithoutParam(req.Path, w.param)
		if req.Query == nil {
			req.Query = url.Values{}
		}
		req.Query.Set(w.param, w.position)
	}
}

// advance moves past an answer of n items, and reports whether to fetch another.
func (w *walk) advance(n int, fields map[string]json.RawMessage) (more bool, err error) {
	w.pages, w.read = w.pages+1, w.read+n
	link := route.NextLink(w.response.Header)
	sign, ended := readSigns(fields, link, w.read)

	w.position = ""
	switch {
	case w.style == byCursor:
		w.position, err = cursorIn(fields, w.field)
	case w.style == byLink && link != "":
		w.position, err = w.resolve(link)
	case n > 0 && !ended:
		w.position = w.count()
	}
	switch {
	case err != nil:
		return false, w.truncated("%v", err)
	case w.position == "" && sign != "" && w.style == byLink:
		return false, w.truncated("its last answer has %s; say how it is paged, with ByCursor, ByPage or ByOffset", sign)
	case w.position == "" && sign != "":
		return false, w.truncated("its last answer has %s; check the style of paging and its names, or try again if the listing was changing", sign)
	case w.position != "" && !w.firstSight(w.position):
		return false, w.repeated("a cursor or link")
	}
	return w.position != "", nil
}

// resolve makes a link absolute, as far as the Doer tells where it sends requests.
func (w *walk) resolve(link string) (string, error) {
	var base string
	if c, ok := w.client.(interface{ BaseURL() string }); ok {
		base = c.BaseURL()
	}
	return route.Follow(base, w.sent, link)
}

func (w *walk) firstSight(key string) bool {
	seen := w.seen[key]
	w.seen[key] = true
	return !seen
}

func (w *walk) repeated(what string) error {
	return w.truncated("%s came a second time; check that the server knows the style of paging and its names", what)
}

func (w *walk) truncated(format string, args ...any) error {
	path, _, _ := strings.Cut(w.path, "?") // A query may be private.
	return fmt.Errorf("GET %s: %w after %d items: %s", plain.Short(path, 300), ErrTruncated, w.read, fmt.Sprintf(format, args...))
}

// readSigns returns the first sign that a listing goes on after an answer, if it
// has one, and whether the answer says that the listing has ended. Assumption: the
// fields mean what they do in most APIs, as the vendor documents none of them.
func readSigns(fields map[string]json.RawMessage, link string, read int) (sign string, ended bool) {
	if link != "" {
		sign = `a Link header with rel="next"`
	}
	hasMore := string(fields["has_more"])
	if hasMore == "true" {
		sign = cmp.Or(sign, `"has_more": true`)
	}
	for _, name := range []string{"next", "next_cursor", "next_page", "next_page_token"} {
		switch strings.Join(strings.Fields(string(fields[name])), "") {
		case "":
		case "null", `""`, "false", "0", "{}", "[]":
			ended = true
		default:
			sign = cmp.Or(sign, fmt.Sprintf("a %q", name))
		}
	}
	if total, err := strconv.ParseFloat(string(fields["total"]), 64); err == nil && total == math.Trunc(total) {
		if total > float64(read) {
			sign = cmp.Or(sign, fmt.Sprintf(`"total": %.0f`, total))
		}
		ended = ended || total == float64(read)
	}
	return sign, hasMore == "false" || ended && sign == ""
}

// cursorIn returns the text of a dotted field, or "" if it is missing or null.
func cursorIn(fields map[string]json.RawMessage, field string) (string, error) {
	value, ok := fields[field]
	if outer, inner, dotted := strings.Cut(field, "."); !ok && dotted {
		var nested map[string]json.RawMessage
		_ = json.Unmarshal(fields[outer], &nested) // What is not an object has no fields.
		return cursorIn(nested, inner)
	}
	var text string
	if !ok || json.Unmarshal(value, &text) == nil {
		return text, nil
	}
	if json.Unmarshal(value, new(json.Number)) != nil {
		return "", fmt.Errorf("the cursor %q is not a string or a number; name the field that holds one", field)
	}
	return string(value), nil
}
