package record_test

import (
	"testing"
	"time"

	"github.com/harborkit/harborkit/internal/record"
)

func TestOnlyTheServicesOwn5xxEndsAWriteAtOnce(t *testing.T) {
	for _, tc := range []struct {
		status int
		code   string
		want   time.Duration
	}{
		{500, "oops", 5 * time.Second},
		{503, "oops", 5 * time.Second},
		{500, "", 30 * time.Second},
		{502, "oops", 30 * time.Second},
		{504, "oops", 30 * time.Second},
		{524, "oops", 30 * time.Second},
		{303, "moved", 30 * time.Second},
		{0, "", 30 * time.Second},
	} {
		if got := record.StillRuns(tc.status, tc.code); got != tc.want {
			t.Errorf("after %d %q: got %v, want %v", tc.status, tc.code, got, tc.want)
		}
	}
}
