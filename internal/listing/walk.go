package listing

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

const (
	maxEmptyPages = 100 // in a row
	maxListed     = 1_000_000
)

// The remedies that a walk's error ends with, apart from [ErrChanged].
var (
	errCheckNames = errors.New("check the style of paging and its names")
	errNameStyle  = plain.Errorf("say how it is paged, with %s, or with %s, or use %s if one response is all",
		plain.Option("All and ByCursor, ByPage or ByOffset"), plain.Option("ByLastID"), plain.Option("Unpaged"))
)

// A Walk is one pass over a listing. Its caller repeats these steps until Advance reports false:
//
//	Aim a request -> fetch it -> Admit its items -> Advance
//
// One rule decides the end: a listing that has shown a sign of paging is whole only if it
// also shows that it has ended. An error gives the reason for doubt, and then a remedy.
type Walk struct {
	Paging
	baseURL string

	// Of the next request:
	position string // the value of Param, or the link
	overlap  bool   // its response must begin with the last item read
	onTrial  bool   // position is a cursor such as "null", which may only mean that there is none

	// Of the latest response:
	sent     string // its request's path
	page     []Item
	fields   record.Fields
	signs    Signs
	sameNext bool // it gives the same next position as the one before

	// Of all the responses so far:
	seen         seen
	visited      map[string]bool // the cursors and links
	first        []Item          // the first response's
	responses    int
	pages, items int   // that have been read
	empty        int   // pages in a row
	total        Count // the last that was about the whole listing
	changed      bool  // the total or the count of pages has moved
	numbered     bool  // as in Report
}

// NewWalk returns a walk that is about to ask for the first response. Next links are
// resolved against baseURL, which may be empty.
func NewWalk(p Paging, baseURL string) *Walk {
	w := &Walk{Paging: p, baseURL: baseURL, seen: newSeen(), visited: map[string]bool{}}
	if p.Style == ByOffset {
		w.position = "0"
	}
	return w
}

// Count returns how many items have been admitted.
func (w *Walk) Count() int { return w.items }

// A Recovery is the way on from a request that was refused.
type Recovery int

// The recoveries.
const (
	GiveUp      Recovery = iota // the refusal is the listing's error
	AskAgain                    // the walk has moved to another position
	TakeAsEmpty                 // the refusal stands for a page with no items
)

// Recover says how to go on from a response with an error's status.
func (w *Walk) Recover(status int) Recovery {
	switch {
	case status != http.StatusBadRequest && status != http.StatusNotFound && status != http.StatusUnprocessableEntity:
		return GiveUp
	case w.onTrial:
		return TakeAsEmpty
	case w.Style == ByPage && w.responses == 0 && w.position == "": // The server may insist on a page.
		w.position = "0"
		return AskAgain
	case w.Style == ByPage && w.responses == 0 && w.position == "0":
		w.position = "1"
		return AskAgain
	case w.hasOnlyEmptyFirstPage() && status == http.StatusNotFound && !w.signs.More.Found(): // It counts from 0, and has no items.
		return TakeAsEmpty
	}
	return GiveUp
}

// FollowsLink reports whether the next request goes to a link that the server gave.
func (w *Walk) FollowsLink() bool { return w.Style == ByLink && w.position != "" }

// BadLink is the error of a walk whose link the client has refused to follow.
func BadLink(refusal error) error {
	return doubt(errNameStyle, "its next link cannot be followed (%v)", refusal)
}

// Admit returns the indexes of the new items in a response's list, unless the response
// shows that some were missed.
func (w *Walk) Admit(list json.RawMessage, fields record.Fields, header http.Header) ([]int, error) {
	page := Items(list, w.IDField)
	if w.onTrial && w.startsOver(page) { // The cursor did mean that there is no more.
		return w.admit(nil, nil, nil)
	}
	return w.admit(page, fields, header)
}

func (w *Walk) admit(page []Item, fields record.Fields, header http.Header) ([]int, error) {
	before := w.signs
	w.note(page, fields, header)
	if err := w.noteTotal(); err != nil {
		return nil, err
	}

	var fresh []int
	var err error
	if w.isPageOneAfterFirst() {
		fresh, err = w.addPageOne(before)
	} else {
		fresh, err = w.addPage()
	}
	if err != nil {
		return nil, doubt(ErrChanged, "%v", err)
	}
	if w.items+len(fresh) > maxListed {
		return nil, doubt(errCheckNames, "it has more than %d", maxListed)
	}

	w.items += len(fresh)
	if len(page) == 0 || w.overlap && len(fresh) == 0 {
		w.empty++
	} else {
		w.empty = 0
	}
	return fresh, nil
}

// note makes a response the latest.
func (w *Walk) note(page []Item, fields record.Fields, header http.Header) {
	var signs Signs
	if w.Style != Unpaged {
		signs = ReadSigns(Response{Path: w.sent, Header: header, Fields: w.withoutFalseCursor(fields), In: w.In, Items: len(page)})
	}
	if w.signs.Pages.Found() && signs.Pages.N != w.signs.Pages.N {
		w.changed = true
	}
	if w.responses == 0 {
		w.first = page
	}
	w.responses++
	w.sameNext = signs.Next == w.signs.Next
	w.page = page
	w.fields = fields
	w.signs = signs
}

// withoutFalseCursor leaves out a cursor that is the string "false", which would be read as a sign of the end.
func (w *Walk) withoutFalseCursor(fields record.Fields) record.Fields {
	if w.Style != ByCursor {
		return fields
	}
	cursor, rest := cut(fields, w.Field)
	if string(cursor) == `"false"` {
		return rest
	}
	return fields
}

// noteTotal keeps the latest response's total, unless that may count only its own page. It fails
// if the total has fallen, because a deleted item shifts another onto a page that has been read.
func (w *Walk) noteTotal() error {
	total := w.signs.Total
	aboutWhole := total.N > len(w.page) || w.responses == 1 && total.Reached(len(w.page)) // Any other may count only this page.
	if !aboutWhole {
		return nil
	}
	if total.N < w.total.N {
		return doubt(ErrChanged, "%v fell from %d to %d", total, w.total.N, total.N)
	}
	if w.total.Found() && total.N != w.total.N {
		w.changed = true
	}
	w.total = total
	return nil
}

// addPage returns the indexes of the latest page's new items.
func (w *Walk) addPage() ([]int, error) {
	if w.overlap {
		w.seen.expectOverlap()
	}
	w.pages++
	return w.seen.add(w.page, w.changed)
}

// isPageOneAfterFirst reports whether the latest response is page 1, and followed a first one that had no number, or 0.
func (w *Walk) isPageOneAfterFirst() bool {
	return w.Style == ByPage && w.position == "1" && w.responses == 2
}

// addPageOne is addPage for that page 1. A server that counts from 1 brings the first
// response's items again, and one that counts from 0 brings the next.
func (w *Walk) addPageOne(before Signs) ([]int, error) {
	w.seen.allowRepeat(w.page)
	fresh, err := w.seen.add(w.page, true)
	if err != nil {
		return nil, err
	}
	nothingNew := len(w.page) > 0 && len(fresh) == 0
	if nothingNew && before.GoesOn() && !w.signs.GoesOn() {
		return nil, errors.New("the last page brought nothing new")
	}
	if len(fresh) == len(w.page) && w.items > 0 { // Otherwise the two responses are one page.
		w.pages++
	}
	return fresh, nil
}

// startsOver reports whether a page is what a server gives for a cursor that it cannot
// read: the listing's start, or only items that have come before.
func (w *Walk) startsOver(page []Item) bool {
	isFirst := func(item Item) bool { return len(w.first) > 0 && item.Key == w.first[0].Key }
	return slices.ContainsFunc(page, isFirst) || w.seen.hasAll(page)
}

// hasOnlyEmptyFirstPage reports whether the only response so far is the first of [ByPage], and is empty.
func (w *Walk) hasOnlyEmptyFirstPage() bool {
	return w.Style == ByPage && w.responses == 1 && len(w.page) == 0
}

// Advance moves past the latest response, and reports whether to fetch another.
func (w *Walk) Advance() (more bool, err error) {
	proof := w.proofOfMore()
	// A server that counts from 1 may give an empty last page when it is asked for none.
	tryPageOne := w.hasOnlyEmptyFirstPage() && w.position != "1" && !w.total.Reached(0)
	if w.signs.Last && !w.signs.More.Found() && !tryPageOne {
		return false, w.checkEnd(proof)
	}

	next, err := w.next(proof.Found() || tryPageOne)
	switch {
	case err != nil:
		return false, doubt(errCheckNames, "%v", err)
	case next == "", next == w.position && w.empty > 0:
		return false, w.checkEnd(proof)
	case w.empty >= maxEmptyPages:
		return false, doubt(errCheckNames, "%d pages in a row were empty", w.empty)
	case w.visited[next]:
		return false, doubt(errCheckNames, "a cursor or link came a second time")
	}
	w.position = next
	w.visited[next] = w.Style != ByPage && w.Style != ByOffset
	w.numbered = w.numbered || w.positionCounts()
	return true, nil
}

// proofOfMore returns a sign in the latest response that leaves no doubt that there is more, if it has one.
func (w *Walk) proofOfMore() Sign {
	if !w.signs.More.Found() && w.signs.Pages.N > w.pages {
		return w.signs.Pages.Sign
	}
	return w.signs.More
}

// showsEnd reports whether the latest response shows that the listing has ended.
func (w *Walk) showsEnd() bool {
	return w.signs.Last || w.signs.NoNext || w.total.Reached(w.items) || w.signs.Pages.Reached(w.pages)
}

// checkEnd fails if there is no next position, although there may be more.
func (w *Walk) checkEnd(proof Sign) error {
	remedy := errCheckNames
	if w.changed {
		remedy = ErrChanged
	} else if w.Style == ByLink && w.responses == 1 {
		remedy = errNameStyle
	}

	s := w.signs
	standsStill := w.empty > 0 && w.sameNext // Some servers end with an empty page that repeats its own cursor.
	// A cursor, a link to the last page and a full page are weak signs, as the last of several
	// pages may have them too. So they count only if this was the only response.
	unexplained := w.responses == 1 && !w.showsEnd()
	switch {
	case w.total.N > w.items:
		return doubt(remedy, "%v says that there are %d", w.total, w.total.N)
	case proof.Found():
		return doubt(remedy, "%v shows that there is more", proof)
	case s.Next.Found() && !s.Last && !standsStill:
		return doubt(remedy, "%v shows that there is more", s.Next)
	case unexplained && (s.Cursor.Found() || s.LastLink.Found()):
		return doubt(remedy, "%v shows that there is more", cmp.Or(s.Cursor, s.LastLink))
	case unexplained && s.Full.Found() && w.Style == ByLink:
		return doubt(remedy, "%v shows a full page, so there may be more", s.Full)
	}
	return nil
}

// Report describes a walk that has ended.
func (w *Walk) Report() Report {
	r := Report{Responses: w.responses, Numbered: w.numbered}
	if w.Style == ByLink && w.responses == 1 && !w.showsEnd() {
		r.Unmarked = &Unmarked{In: w.In, IDField: w.IDField, Items: w.first}
	}
	return r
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
	raw, _ := cut(w.fields, w.Field)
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

func doubt(remedy error, format string, args ...any) error {
	return fmt.Errorf("%s; %w", fmt.Sprintf(format, args...), remedy)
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
