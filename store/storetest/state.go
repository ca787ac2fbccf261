package storetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/harborkit/harborkit/store"
)

// CheckState puts state through the contract of [store.State], and returns an error with
// a line for each rule that it breaks. Peers are further handles on the same state, as in [Check].
//
// It writes about 6 MB, under a few dozen names that begin with "storetest-" and a random
// word. A State has no way to remove them, so use one that you can throw away.
//
// CheckState cannot kill a run. Test for yourself that a dead run's turn becomes free, that
// it can no longer write, and that [store.Turn.Abandoned] tells its successor.
func CheckState(ctx context.Context, state store.State, peers ...store.State) error {
	states := append([]store.State{state}, peers...)
	var errs []error
	for _, r := range stateRules {
		if err := ctx.Err(); err != nil {
			return errors.Join(append(errs, err)...)
		}
		ctx, cancel := context.WithTimeout(ctx, ruleTimeout)
		s := &stateSubject{states: states, prefix: "storetest-" + rand.Text() + "-"}
		err := r.check(ctx, s)
		cancel()
		s.unlockAll()
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", r.name, err))
		}
	}
	return errors.Join(errs...)
}

// A stateSubject is the state as one rule sees it: under names of its own, and through each handle in turn.
type stateSubject struct {
	states []store.State
	prefix string
	calls  atomic.Int64

	mu    sync.Mutex
	turns []store.Turn
}

func (s *stateSubject) next() store.State { return s.states[s.calls.Add(1)%int64(len(s.states))] }

// lock takes a turn, which ends with the rule at the latest.
func (s *stateSubject) lock(ctx context.Context, name, scope string) (store.Turn, error) {
	turn, err := s.next().Lock(ctx, s.prefix+name, scope)
	if err != nil {
		return nil, fmt.Errorf("locking %.40q with the scope %.40q: %w", name, scope, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turns = append(s.turns, turn)
	return turn, nil
}

func (s *stateSubject) unlockAll() {
	for _, turn := range s.turns {
		turn.Unlock()
	}
}

func (s *stateSubject) read(ctx context.Context, name string, offset int64) ([]byte, error) {
	r, err := s.next().Read(ctx, s.prefix+name, offset)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(r)
	return data, errors.Join(err, r.Close())
}

// expect reads through every handle.
func (s *stateSubject) expect(ctx context.Context, name string, offset int64, want []byte) error {
	for range s.states {
		got, err := s.read(ctx, name, offset)
		if err != nil {
			return err
		}
		if !bytes.Equal(got, want) {
			return fmt.Errorf("%.40q holds %s from offset %d, want %s", name, describe(got), offset, describe(want))
		}
	}
	return nil
}

func (s *stateSubject) expectMissing(ctx context.Context, name string) error {
	_, err := s.read(ctx, name, 0)
	return matches("reading", err, fs.ErrNotExist)
}

// add appends data, which must land at the offset want.
func (s *stateSubject) add(ctx context.Context, turn store.Turn, name string, data []byte, want int64) error {
	got, err := turn.Append(ctx, s.prefix+name, data)
	if err == nil && got != want {
		return fmt.Errorf("appending to %.40q gave the offset %d, want %d", name, got, want)
	}
	return err
}

// swap makes a swap under the name "k", which must succeed, or must not.
func (s *stateSubject) swap(ctx context.Context, turn store.Turn, old, data []byte, want bool) error {
	got, err := turn.Swap(ctx, s.prefix+"k", old, data)
	if err == nil && got != want {
		return fmt.Errorf("swapping %s for %s gave %v, want %v", describe(old), describe(data), got, want)
	}
	return err
}

// matches fails unless what gave an error that matches want.
func matches(what string, got, want error) error {
	if !errors.Is(got, want) {
		return fmt.Errorf("%s gave %q, want an error that matches %q", what, fmt.Sprint(got), want.Error())
	}
	return nil
}

// inParallel runs work on n goroutines, and returns their errors.
func inParallel(n int, work func(worker int) error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for worker := range n {
		wg.Go(func() { errs[worker] = work(worker) })
	}
	wg.Wait()
	return errors.Join(errs...)
}
