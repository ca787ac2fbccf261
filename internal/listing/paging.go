package listing

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/harborkit/harborkit/internal/route"
)

// Paging is what a harborkit.Paging holds.
type Paging struct {
	Style       Style
	Field       string // that holds the cursor
	Param       string // of the query, that takes the position
	In, IDField string
}

// A Style is a way to ask for the next response. The functions of package harborkit with these names describe them.
type Style int

// The styles.
const (
	ByLink Style = iota
	ByCursor
	ByPage
	ByOffset
	ByLastID
	Unpaged
)

// LacksName reports whether a name that the style needs is empty.
func (p Paging) LacksName() bool {
	needsParam := p.Style != ByLink && p.Style != Unpaged
	return needsParam && p.Param == "" || p.Style == ByCursor && p.Field == ""
}

// Aim returns the path and the query of the next request, given the caller's. It may change query.
func (w *Walk) Aim(path string, query url.Values) (string, url.Values) {
	switch {
	case w.FollowsLink(): // A link is complete.
		path = w.position
		query = nil
	case w.Style == ByPage || w.position != "":
		path = route.WithoutParam(path, w.Param)
		query = withParam(query, w.Param, w.position)
	}
	w.sent = path
	return path, query
}

// withParam sets a parameter, or removes it if value is empty.
func withParam(query url.Values, name, value string) url.Values {
	if query == nil {
		query = url.Values{}
	}
	query.Del(name)
	if value != "" {
		query.Set(name, value)
	}
	return query
}

// next returns the position after the latest response, or "" if there is none. With
// mustGoOn, there is known to be more.
func (w *Walk) next(mustGoOn bool) (string, error) {
	w.onTrial = false
	switch w.Style {
	case ByLink:
		return w.nextLink()
	case ByCursor:
		return w.nextCursor(mustGoOn)
	case Unpaged:
		return "", nil
	}

	// In the other styles the client works out the position, so it can always ask for more.
	if !mustGoOn && !w.mayGoOn() {
		return "", nil
	}
	switch w.Style {
	case ByPage:
		return w.nextPage(), nil
	case ByOffset:
		return w.nextOffset(), nil
	default:
		return w.lastID()
	}
}

// mayGoOn reports whether the listing has yet to show its end.
func (w *Walk) mayGoOn() bool {
	s := w.signs
	switch {
	case w.empty > 0:
		return s.Next.Found() && !w.sameNext
	case s.Next.Found() || w.total.N > w.items:
		return true
	case s.NoNext || w.total.Reached(w.items):
		return false
	}
	// A count of pages does not hold for pages that overlap, or once it has moved.
	return w.Style == ByOffset || w.changed || !s.Pages.Reached(w.pages)
}

func (w *Walk) nextLink() (string, error) {
	if !w.signs.Link.Found() {
		return "", nil
	}
	return route.Follow(w.baseURL, w.sent, w.signs.Link.Value)
}

// nextCursor takes any string for a cursor. Some servers write "0" or "null" at the end,
// and to others that is a position, so the response to such a cursor decides.
func (w *Walk) nextCursor(mustGoOn bool) (string, error) {
	raw, _ := w.fields.cut(w.Field)
	value := decode(raw)
	cursor := text(value)
	_, isString := value.(string)
	switch {
	case !isEmpty(value) && cursor == "":
		return "", fmt.Errorf("the cursor %q is not a string or a number", w.Field)
	case !isEmpty(value), mustGoOn && cursor == "0":
		return cursor, nil
	case w.signs.Link.Found():
		w.Style = ByLink
		return w.nextLink()
	case isString:
		w.onTrial = !mustGoOn
		return cursor, nil
	}
	return "", nil
}

func (w *Walk) nextPage() string {
	page, _ := strconv.Atoi(w.position) // A first request with no number is followed by page 1.
	return strconv.Itoa(page + 1)
}

func (w *Walk) nextOffset() string {
	w.overlap = len(w.page) > 1 // Pages of one item cannot overlap.
	if w.overlap {
		return strconv.Itoa(w.items - 1)
	}
	return strconv.Itoa(w.items)
}

func (w *Walk) lastID() (string, error) {
	if len(w.page) == 0 {
		return "", nil
	}
	id := text(decode(w.page[len(w.page)-1].ID))
	if id == "" {
		return "", errors.New("the last item has no id to go on from")
	}
	return id, nil
}

// positionCounts reports whether the position counts pages or items, with no overlap.
func (w *Walk) positionCounts() bool {
	var n int
	var counts bool
	switch w.Style {
	case ByPage, ByOffset:
		return !w.overlap
	case ByLink:
		n, counts = countIn(w.position)
	case ByCursor:
		n, counts = countOf(w.Param, w.position)
	}
	return counts && n <= w.items+1 // A larger number is an id.
}
