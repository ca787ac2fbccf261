package scenes_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// A shape is a made-up server of one listing, whose records are known by number.
type shape struct {
	style        string // link, cursor, page or offset
	size, base   int
	needsPage    bool   // a request without the parameter gets a 400
	pastEnd      string // what a page past the last gives: empty, last or 404
	list, nest   string // where the list and the signs are; "X-" puts the signs in headers
	id           string // the field that has a record's number
	quoted       bool
	staleCursor  bool // the last page has a cursor too
	none         any  // otherwise it has this
	change       string
	changeBefore int // which request

	more, total, pages, next string // the signs' names, or "" for those it lacks

	records, stable []int // stable are those that are there throughout
	requests        int
}

func newShape(r *rand.Rand) *shape {
	s := &shape{
		style: pick(r, "link", "cursor", "page", "offset"), size: 1 + r.IntN(4), base: r.IntN(2), pastEnd: "empty",
		list:   pick(r, "items", "items", "data", "result.rows", ""),
		nest:   pick(r, "", "", "meta.", "pagination.", "_meta.page_info.", "extra.deep.", "X-"),
		id:     pick(r, "id", "id", "_id", "uuid"),
		quoted: r.IntN(3) == 0, none: pick[any](r, nil, "", 0, false),
		change: pick(r, "", "", "", "", "insert", "append", "delete", "move"), changeBefore: 2 + r.IntN(3),
	}
	if s.list == "" {
		s.nest = "X-"
	}
	spell := func(needed bool, names ...string) string {
		if !needed && r.IntN(2) == 0 {
			return ""
		}
		name, joint := pick(r, names...), pick(r, "_", "-", "")
		if s.nest == "X-" {
			joint = "-"
		}
		return pick(r, strings.ToLower, strings.ToUpper, strings.Clone)(strings.ReplaceAll(name, " ", joint))
	}
	s.more = spell(false, "has More", "more", "has Next", "has Next Page", "more Available", "has More Results")
	s.total = spell(false, "total", "total Count", "count", "total Items", "num Results", "total Elements", "record Count")
	s.pages = spell(false, "total Pages", "page Count", "pages", "num Pages")
	switch s.style {
	case "link":
		s.next = spell(true, "next", "next Link", "next Page Url", "next Href")
	case "cursor":
		if s.nest == "X-" { // ByCursor reads the body.
			s.list = "items"
			s.nest = ""
		}
		s.next = spell(true, "next Cursor", "next Page Token", "continuation Token", "cursor", "end Cursor", "next Marker")
		s.staleCursor = s.more != "" && r.IntN(2) == 0
	case "page":
		s.next = spell(false, "next Page", "next")
		s.needsPage = r.IntN(4) == 0
		if s.change == "" && s.more+s.pages+s.next != "" {
			s.pastEnd = pick(r, "empty", "last", "404")
		}
	case "offset":
		s.next = spell(false, "next Offset", "next Start")
	}
	for n := range r.IntN(11) {
		s.records = append(s.records, 10+n)
	}
	s.stable = slices.Clone(s.records)
	return s
}

// edit makes the shape's change, as someone else would between two requests.
func (s *shape) edit() {
	last := len(s.records) - 1
	switch {
	case s.change == "insert":
		s.records = slices.Insert(s.records, 0, 1)
	case s.change == "append":
		s.records = append(s.records, 99)
	case s.change == "delete" && last >= 0:
		s.records = s.records[1:]
		s.stable = s.stable[1:]
	case s.change == "move" && last >= 0 && s.style != "cursor":
		s.records = slices.Insert(s.records[:last], 0, s.records[last])
	}
}

func (s *shape) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests++
	if s.requests == s.changeBefore {
		s.edit()
	}
	at, _ := strconv.Atoi(r.FormValue("at"))
	start, pages := at, (len(s.records)+s.size-1)/s.size
	switch s.style {
	case "cursor":
		start, _ = slices.BinarySearch(s.records, at+1)
	case "page":
		page := max(0, at-s.base)
		past := page >= max(1, pages)
		switch {
		case s.needsPage && (r.FormValue("at") == "" || at < s.base):
			w.WriteHeader(http.StatusBadRequest)
			return
		case past && s.pastEnd == "404":
			w.WriteHeader(http.StatusNotFound)
			return
		case past && s.pastEnd == "last":
			page = max(0, pages-1)
		}
		start = page * s.size
		at = page + s.base
	}
	start = min(start, len(s.records))
	end := min(start+s.size, len(s.records))
	more, next := end < len(s.records), s.none
	switch {
	case s.style == "cursor" && (more || s.staleCursor && end > 0):
		next = s.records[end-1]
	case !more:
	case s.style == "link":
		next = fmt.Sprint("/l?at=", end)
	case s.style == "page":
		next = at + 1
	default:
		next = end
	}

	items := []map[string]int{}
	for _, n := range s.records[start:end] {
		items = append(items, map[string]int{s.id: n, "n": n, "views": s.requests, "total": 500})
	}
	body := map[string]any{"total_clicks": 900, "next_invoice": "May", "previous": "/l", "per_page": 50}
	for name, value := range map[string]any{s.more: more, s.total: len(s.records), s.pages: pages, s.next: next} {
		if value != nil && (s.quoted || s.nest == "X-") {
			value = fmt.Sprint(value)
		}
		if text, _ := value.(string); name != "" && s.nest == "X-" {
			w.Header().Set(s.nest+name, text)
		} else if name != "" {
			put(body, s.nest+name, value)
		}
	}
	put(body, s.list, items)
	if s.list == "" {
		_ = json.NewEncoder(w).Encode(items)
	} else {
		_ = json.NewEncoder(w).Encode(body)
	}
}

// put sets a dotted field.
func put(object map[string]any, name string, value any) {
	if outer, inner, dotted := strings.Cut(name, "."); dotted {
		if object[outer] == nil {
			object[outer] = map[string]any{}
		}
		put(object[outer].(map[string]any), inner, value)
	} else {
		object[name] = value
	}
}

func (s *shape) paging() harborkit.Paging {
	return map[string]harborkit.Paging{
		"cursor": harborkit.ByCursor(s.nest+s.next, "at"), "page": harborkit.ByPage("at"), "offset": harborkit.ByOffset("at"),
	}[s.style]
}

// hidesALoss reports whether the responses would be the same had no record been missed.
func (s *shape) hidesALoss(rightPaging bool) bool {
	overlaps := s.style == "offset" && s.size > 1
	return !rightPaging && s.more+s.total+s.pages+s.next == "" ||
		s.change == "delete" && s.total == "" && s.style != "cursor" && (!overlaps || !rightPaging) ||
		// Page 1 then looks like page 0 over again, as at a server that counts from 1.
		s.change == "move" && s.style == "page" && s.size == 1 && s.base == 0 && s.total == ""
}

func TestAListingOfAnyShapeIsWholeOrRefused(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var s *shape
		client, server := harbortest.LinkHarbor(t)
		server.Handle("GET /l", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.ServeHTTP(w, r) }))
		whole, refused := 0, 0
		for seed := range uint64(1000) {
			r := rand.New(rand.NewPCG(seed, 16))
			s = newShape(r)
			paging, right := s.paging(), s.needsPage || r.IntN(3) > 0
			if !right {
				paging = pick(r, harborkit.Paging{}, harborkit.ByCursor("mistyped", "at"), harborkit.ByPage("mistyped"), harborkit.ByOffset("mistyped"))
			}
			// One response that says it is the last needs no Paging.
			plain := s.change == "" && (right || len(s.records) <= s.size && s.more != "")

			items, err := rig.Drain(harborkit.All[struct{ N int }](t.Context(), client, "/l", paging.In(s.list)))
			var got []int
			for _, item := range items {
				got = append(got, item.N)
			}
			fail := func(what string) {
				t.Fatalf("seed %d: %s: got %v, %v\nwith %+v\nfrom %+v", seed, what, got, err, paging, *s)
			}
			switch {
			case len(slices.Compact(slices.Sorted(slices.Values(got)))) < len(got):
				fail("a record came twice")
			case plain && (err != nil || !slices.Equal(got, s.records)):
				fail("a plain listing was not read")
			case err != nil && !errors.Is(err, harborkit.ErrTruncated):
				fail("the error is of another kind")
			case err != nil:
				refused++
			case !s.hidesALoss(right) && slices.ContainsFunc(s.stable, func(n int) bool { return !slices.Contains(got, n) }):
				fail("a record was lost")
			default:
				whole++
			}
		}
		if whole < 400 || refused < 100 {
			t.Errorf("%d were whole and %d refused; the shapes should give plenty of each", whole, refused)
		}
	})
}
