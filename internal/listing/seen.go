package listing

import (
	"bytes"
	"errors"
	"hash/maphash"
	"slices"
)

// Why a page does not follow from those before it.
var (
	errRepeated = errors.New("a page brought items that had come before")
	errShifted  = errors.New("the items shifted between two pages")
)

// Seen holds the pages of one pass over a listing. The zero value has none.
type Seen struct {
	items    map[uint64]bool // by Key
	digests  map[uint64]bool
	previous []Item
	expected []Item // those that must come again, in order, before any that is new
	loose    bool   // keys alone told apart the items of the last page that had new ones
}

// A Join says how a page may meet the previous one.
type Join struct {
	// Overlap means that it was asked to begin with that page's last item.
	Overlap bool
	// AfterProbe means that it may be the first page, and so bring that page's items again.
	AfterProbe bool
	// Changed means that the listing is known to have changed during this pass.
	Changed bool
}

// Add returns the indexes of a page's new items. It fails if the page shows that
// an item may have been missed.
//
// Two items without ids may be alike and yet both belong, so such an item counts
// as a repeat only where there is reason to expect one.
func (s *Seen) Add(page []Item, j Join) (fresh []int, err error) {
	if s.items == nil {
		s.items, s.digests = map[uint64]bool{}, map[uint64]bool{}
	}
	switch {
	case j.Overlap:
		s.expected = s.previous[len(s.previous)-1:]
	case j.AfterProbe && len(page) > 0 && len(s.previous) > 0 && s.same(page[0], s.previous[0]):
		s.expected = s.previous
	}
	again := min(len(page), len(s.expected))
	if again == 0 && len(s.expected) > 0 || !slices.EqualFunc(page[:again], s.expected[:again], s.same) {
		return nil, errShifted
	}
	if s.previous, s.expected = page, s.expected[again:]; again == len(page) {
		return nil, nil
	}

	byKey := map[uint64][]byte{}
	for i, item := range page {
		if i >= again && (!item.HasID || !bytes.Equal(item.JSON, byKey[item.Key])) {
			fresh = append(fresh, i)
		}
		byKey[item.Key] = item.JSON
	}
	s.loose = len(byKey) == len(page) && len(page) > 1
	digest := s.digest(page)
	repeats := func(item Item) bool {
		return s.items[item.Key] && (item.HasID || s.loose && (j.Changed || j.AfterProbe))
	}
	if s.digests[digest] || slices.ContainsFunc(page[again:], repeats) {
		return nil, errRepeated
	}
	s.digests[digest] = true
	for key := range byKey {
		s.items[key] = true
	}
	return fresh, nil
}

func (s *Seen) same(a, b Item) bool {
	return a.Key == b.Key && (a.HasID || s.loose || bytes.Equal(a.JSON, b.JSON))
}

// digest returns a hash to know a page again by.
func (s *Seen) digest(page []Item) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	for _, item := range page {
		if maphash.WriteComparable(&h, item.Key); !s.loose {
			maphash.WriteComparable(&h, maphash.Bytes(seed, item.JSON))
		}
	}
	return h.Sum64()
}
