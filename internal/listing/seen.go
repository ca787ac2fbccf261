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

// seen holds the pages of one pass over a listing.
type seen struct {
	items      map[uint64]bool // by Key
	digests    map[uint64]bool // of whole pages
	previous   []Item
	expected   []Item // those that must come again, in order, before any that is new
	keysDiffer bool   // keys alone told apart the items of the last page that had new ones
}

func newSeen() seen { return seen{items: map[uint64]bool{}, digests: map[uint64]bool{}} }

// expectOverlap says that the next page was asked to begin with the last item read.
func (s *seen) expectOverlap() { s.expected = s.previous[len(s.previous)-1:] }

// allowRepeat says that page may bring the previous one's items again, all or none.
func (s *seen) allowRepeat(page []Item) {
	if len(page) > 0 && len(s.previous) > 0 && s.same(page[0], s.previous[0]) {
		s.expected = s.previous
	}
}

// hasAll reports whether every item of a page has come before.
func (s *seen) hasAll(page []Item) bool {
	return !slices.ContainsFunc(page, func(item Item) bool { return !s.items[item.Key] })
}

// add returns the indexes of a page's new items. It fails if the page shows that an
// item may have been missed.
//
// Two items without ids may be alike and yet both belong. So such an item counts as a
// repeat only with mayShift, which says that there is reason to expect one.
func (s *seen) add(page []Item, mayShift bool) (fresh []int, err error) {
	again, err := s.takeExpected(page)
	if err != nil {
		return nil, err
	}
	s.previous = page
	if again == len(page) {
		return nil, nil
	}

	byKey := map[uint64][]byte{}
	for i, item := range page {
		twiceInPage := item.hasID() && bytes.Equal(item.JSON, byKey[item.Key])
		if i >= again && !twiceInPage {
			fresh = append(fresh, i)
		}
		byKey[item.Key] = item.JSON
	}
	s.keysDiffer = len(byKey) == len(page) && len(page) > 1

	digest := s.digest(page)
	repeats := func(item Item) bool { return s.items[item.Key] && (item.hasID() || s.keysDiffer && mayShift) }
	if s.digests[digest] || slices.ContainsFunc(page[again:], repeats) {
		return nil, errRepeated
	}
	s.digests[digest] = true
	for key := range byKey {
		s.items[key] = true
	}
	return fresh, nil
}

// takeExpected returns how many of the expected items a page begins with. It fails if the page begins otherwise.
func (s *seen) takeExpected(page []Item) (int, error) {
	if len(page) == 0 && len(s.expected) > 0 {
		return 0, errShifted
	}
	n := min(len(page), len(s.expected))
	if !slices.EqualFunc(page[:n], s.expected[:n], s.same) {
		return 0, errShifted
	}
	s.expected = s.expected[n:]
	return n, nil
}

func (s *seen) same(a, b Item) bool {
	return a.Key == b.Key && (a.hasID() || s.keysDiffer || bytes.Equal(a.JSON, b.JSON))
}

// digest returns a hash to know a page again by.
func (s *seen) digest(page []Item) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	for _, item := range page {
		maphash.WriteComparable(&h, item.Key)
		if !s.keysDiffer {
			maphash.WriteComparable(&h, maphash.Bytes(seed, item.JSON))
		}
	}
	return h.Sum64()
}
