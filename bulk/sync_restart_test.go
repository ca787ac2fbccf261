package bulk_test

import (
	"context"
	"errors"
	"testing"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/listing"
)

func TestSyncReadsAChangedListingAgain(t *testing.T) {
	syncer := bulk.Syncer[string]{
		Key:    func(s string) string { return s },
		Equal:  func(a, b string) bool { return a == b },
		Create: func(context.Context, string) error { return nil },
		Update: func(context.Context, string, string) error { return nil },
	}
	// Each letter is one pass: c changes in mid-walk, w is whole, and e yields nothing.
	for passes, whole := range map[string]bool{"ccw": true, "ccc": false, "cee": false} {
		n := 0
		existing := func(yield func(string, error) bool) {
			if n++; passes[n-1] != 'e' && yield("a", nil) && passes[n-1] == 'c' {
				yield("", listing.ErrChanged)
			}
		}
		plan, err := bulk.Sync(t.Context(), existing, bulk.Values([]string{"a"}), syncer)
		if n != 3 || whole && (err != nil || plan.Unchanged != 1) || !whole && !errors.Is(err, listing.ErrChanged) {
			t.Errorf("%s gave %v, %v after %d passes", passes, plan, err, n)
		}
	}
}
