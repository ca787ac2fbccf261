// Package storetest checks that a [harborkit.Store] or a [github.com/harborkit/harborkit/store.State]
// keeps its contract. Call [Check] or [CheckState] from a test of your own.
package storetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit"
)

const (
	longTTL     = time.Minute
	ruleTimeout = time.Minute
)

// Check puts store through the contract of [harborkit.Store], and returns an
// error with a line for each rule that it breaks. Peers are further handles on
// the same values, each opened as another process would open it; with one or
// more, Check also catches a store that locks or caches only within a handle.
//
// It writes a few dozen keys that begin with "storetest-" and a random word, and
// expire within a minute. It waits for expiry, which takes under a second with a
// precise store, and no time in a [testing/synctest] bubble.
//
// Check cannot stall your backend. Test for yourself that Update returns when its
// context ends while the backend does not respond.
func Check(ctx context.Context, store harborkit.Store, peers ...harborkit.Store) error {
	stores := append([]harborkit.Store{store}, peers...)
	var errs []error
	for _, r := range rules {
		if err := ctx.Err(); err != nil {
			return errors.Join(append(errs, err)...)
		}
		ctx, cancel := context.WithTimeout(ctx, ruleTimeout)
		s := &subject{stores: stores, prefix: "storetest-" + rand.Text() + "-"}
		err := r.check(ctx, s)
		cancel()
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", r.name, err))
		}
		if s.overlapped.Load() {
			errs = append(errs, fmt.Errorf("%s: change ran concurrently with itself", r.name))
		}
		if s.late.Load() {
			errs = append(errs, fmt.Errorf("%s: change ran after Update had returned", r.name))
		}
	}
	return errors.Join(errs...)
}

// A subject is the store as one rule sees it: under keys of its own, through
// each handle in turn, and with a watch on when change runs.
type subject struct {
	stores           []harborkit.Store
	prefix           string
	updates          atomic.Int64
	overlapped, late atomic.Bool
}

func (s *subject) update(ctx context.Context, key string, ttl time.Duration, change func([]byte) ([]byte, error)) error {
	var running atomic.Int32
	var returned atomic.Bool
	store := s.stores[s.updates.Add(1)%int64(len(s.stores))]
	err := store.Update(ctx, s.prefix+key, ttl, func(old []byte) ([]byte, error) {
		if returned.Load() {
			s.late.Store(true)
			return nil, errDeclined
		}
		if running.Add(1) > 1 {
			s.overlapped.Store(true)
		}
		defer running.Add(-1)
		return change(old)
	})
	returned.Store(true)
	if running.Load() > 0 {
		s.late.Store(true)
	}
	return err
}

var errDeclined = errors.New("storetest: change declined to write")

func (s *subject) put(ctx context.Context, key string, ttl time.Duration, value []byte) error {
	return s.update(ctx, key, ttl, func([]byte) ([]byte, error) { return value, nil })
}

// get reads as a client does, by declining to write.
func (s *subject) get(ctx context.Context, key string) ([]byte, error) {
	var seen atomic.Pointer[[]byte] // A faulty store may still be running change.
	err := s.update(ctx, key, longTTL, func(old []byte) ([]byte, error) {
		value := bytes.Clone(old)
		seen.Store(&value)
		return nil, errDeclined
	})
	if value := seen.Load(); value != nil && errors.Is(err, errDeclined) {
		return *value, nil
	}
	if err == nil {
		return nil, errors.New("change failed, but Update returned nil")
	}
	return nil, fmt.Errorf("Update did not return change's error, but: %w", err) //nolint:staticcheck // It begins with a name.
}

// expect reads through every handle, and tells nil from empty.
func (s *subject) expect(ctx context.Context, key string, want []byte) error {
	for range s.stores {
		got, err := s.get(ctx, key)
		if err != nil {
			return err
		}
		if string(got) != string(want) || (got == nil) != (want == nil) {
			return fmt.Errorf("under %.40q, old is %s, want %s", key, describe(got), describe(want))
		}
	}
	return nil
}

func describe(value []byte) string {
	if value == nil {
		return "nil"
	}
	return fmt.Sprintf("%.20q (%d bytes)", value, len(value))
}
