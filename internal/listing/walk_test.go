package listing

import (
	"strings"
	"testing"
)

func TestAListingHasAMillionItemsAtMost(t *testing.T) {
	w := NewWalk(Paging{}, "")
	w.items = 999_999
	if _, err := w.Admit([]byte("[1]"), nil, nil); err != nil {
		t.Errorf("the millionth item gave %v", err)
	}
	if _, err := w.Admit([]byte("[2]"), nil, nil); err == nil || !strings.Contains(err.Error(), "more than 1000000") {
		t.Errorf("one more gave %v", err)
	}
}
