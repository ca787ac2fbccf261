package storetest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

var rules = []struct {
	name  string
	check func(context.Context, *subject) error
}{
	{"a missing value is nil", checkMissing},
	{"values come back whole", checkValues},
	{"keys are kept apart", checkKeys},
	{"a failed change writes nothing", checkFailedChange},
	{"values expire", checkExpiry},
	{"updates are atomic", checkAtomic},
	{"an ended context stops an update", checkEnded},
	{"change ends before Update does", checkCancelled},
}

// Where a rule passes its steps to cmp.Or, all of them run, in order, and the first failure is reported.

func checkMissing(ctx context.Context, s *subject) error {
	return cmp.Or(s.expect(ctx, "k", nil), s.expect(ctx, "k", nil)) // Reading must not create it.
}

func checkValues(ctx context.Context, s *subject) error {
	large := make([]byte, 64<<10)
	for i := range large {
		large[i] = byte(i % 257)
	}
	for _, value := range [][]byte{[]byte(`{"v":1}`), large, []byte(" \r\n\x00\xff\n"), {}, []byte("last")} {
		if err := cmp.Or(s.put(ctx, "k", longTTL, bytes.Clone(value)), s.expect(ctx, "k", value)); err != nil {
			return err
		}
	}
	return nil
}

func checkKeys(ctx context.Context, s *subject) error {
	long := strings.Repeat("k", 160)
	keys := []string{"", "k", "K", "k ", "k.", "a/b", `a\b`, "a_b", "a%2Fb", "a:b", "{k}*?", "é", long + "1", long + "2"}
	for i, key := range keys {
		if err := s.put(ctx, key, longTTL, number(i)); err != nil {
			return fmt.Errorf("under %.40q: %w", key, err)
		}
	}
	for i, key := range keys {
		if err := s.expect(ctx, key, number(i)); err != nil {
			return err
		}
	}
	return nil
}

func checkFailedChange(ctx context.Context, s *subject) error {
	if err := s.put(ctx, "k", longTTL, []byte("kept")); err != nil {
		return err
	}
	err := s.update(ctx, "k", longTTL, func(old []byte) ([]byte, error) {
		return append(old[:0], "lost"...), errDeclined // old is change's to modify.
	})
	if !errors.Is(err, errDeclined) {
		return fmt.Errorf("want an error that wraps change's, got %q", fmt.Sprint(err))
	}
	return s.expect(ctx, "k", []byte("kept"))
}

func checkExpiry(ctx context.Context, s *subject) error {
	const (
		ttl   = 300 * time.Millisecond
		slack = 5 * time.Second // for a store that counts whole seconds, on a busy machine
	)
	value := []byte("v")
	err := cmp.Or(s.put(ctx, "renewed", ttl, value), s.put(ctx, "renewed", longTTL, value), s.put(ctx, "brief", longTTL, value))
	before := time.Now()
	if err = cmp.Or(err, s.put(ctx, "brief", ttl, value)); err != nil {
		return err
	}
	for after := time.Now(); ; time.Sleep(ttl / 10) {
		age := time.Since(after)
		got, err := s.get(ctx, "brief")
		switch {
		case err != nil:
			return err
		case got == nil && time.Since(before) < ttl*9/10:
			return fmt.Errorf("a value with a ttl of %v was gone after %v", ttl, time.Since(before))
		case got == nil:
			return s.expect(ctx, "renewed", value)
		case age > ttl+slack:
			return fmt.Errorf("a value with a ttl of %v was still there after %v", ttl, age)
		}
	}
}

func checkAtomic(ctx context.Context, s *subject) error {
	const writers, each = 8, 20
	errs := make([]error, writers)
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for i := 0; i < each && errs[w] == nil; i++ {
				errs[w] = s.update(ctx, "count", longTTL, increment)
			}
		})
	}
	wg.Wait()
	return cmp.Or(cmp.Or(errs...), s.expect(ctx, "count", number(writers*each)))
}

func increment(old []byte) ([]byte, error) {
	n, _ := strconv.Atoi(string(old)) // 0 at first; any other failure shows in the total.
	dawdle()
	return number(n + 1), nil
}

// dawdle lets other goroutines run. It must not sleep: while a store holds a
// mutex, a bubble's clock stands still.
func dawdle() {
	for range 20 {
		runtime.Gosched()
	}
}

func number(n int) []byte { return []byte(strconv.Itoa(n)) }

func checkEnded(ctx context.Context, s *subject) error {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	if err := s.put(ended, "k", longTTL, []byte("v")); !errors.Is(err, context.Canceled) {
		return fmt.Errorf("want an error that wraps the context's, got %q", fmt.Sprint(err))
	}
	return s.expect(ctx, "k", nil)
}

// checkCancelled ends the context in the middle of change. The write may then go either way.
func checkCancelled(ctx context.Context, s *subject) error {
	const linger = 50 * time.Millisecond
	ending, cancel := context.WithCancel(ctx)
	defer cancel()
	err := s.update(ending, "k", longTTL, func([]byte) ([]byte, error) {
		cancel()
		time.Sleep(linger)
		return []byte("v"), nil
	})
	time.Sleep(2 * linger) // for a change that was left running to show itself
	if err == nil {
		return s.expect(ctx, "k", []byte("v"))
	}
	return s.put(ctx, "k", longTTL, []byte("v")) // No lock is left behind.
}
