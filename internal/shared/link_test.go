package shared

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// A racedStore makes each update take five tries of 30 ms.
type racedStore struct {
	value int
	rival int // what another client adds between tries
}

func (s *racedStore) Update(_ context.Context, _ string, _ time.Duration, change func([]byte) ([]byte, error)) error {
	for range 5 {
		time.Sleep(30 * time.Millisecond)
		s.value += s.rival
		old, err := encode(&s.value)
		if err == nil {
			_, err = change(old)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func TestABusyStoreIsNotTakenForSlow(t *testing.T) {
	for name, tc := range map[string]struct{ rival, warnings int }{
		"others write meanwhile": {rival: 1, warnings: 0},
		"nobody else writes":     {rival: 0, warnings: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				link := NewLink(&racedStore{rival: tc.rival})
				value := NewValue(link, "key", func(_, _ *int) {})
				for range 100 {
					value.Write(t.Context(), func(n *int) { *n++ })
				}
				if got := link.Changes(); len(got) != tc.warnings {
					t.Errorf("warnings = %v, want %d", got, tc.warnings)
				}
			})
		})
	}
}
