package harborkit

import (
	"errors"
	"testing"

	"github.com/harborkit/harborkit/internal/listing"
)

func TestAListingHasAMillionItemsAtMost(t *testing.T) {
	w := newWalk(nil, "/l", Paging{}, nil)
	w.items = 999_999
	if _, err := w.admit(listing.Items([]byte("[1]"), ""), nil); err != nil {
		t.Errorf("the millionth item gave %v", err)
	}
	if _, err := w.admit(listing.Items([]byte("[2]"), ""), nil); !errors.Is(err, ErrTruncated) {
		t.Errorf("one more gave %v", err)
	}
}
