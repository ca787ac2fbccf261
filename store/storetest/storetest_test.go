package storetest_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/store/storetest"
)

func ExampleCheck() {
	store := harborkit.NewMemoryStore() // Yours goes here.
	fmt.Println(storetest.Check(context.Background(), store))
	// Output: <nil>
}

// A call is the arguments of Update, on their way to a sound store.
type call struct {
	sound  harborkit.Store
	ctx    context.Context
	key    string
	ttl    time.Duration
	change func([]byte) ([]byte, error)
}

func (c call) do() error { return c.sound.Update(c.ctx, c.key, c.ttl, c.change) }

// showing passes the old value through edit.
func (c call) showing(edit func([]byte) []byte) call {
	change := c.change
	c.change = func(old []byte) ([]byte, error) { return change(edit(old)) }
	return c
}

func (c call) read() (value []byte, err error) {
	skip := errors.New("skip")
	c.change = func(old []byte) ([]byte, error) { value = old; return nil, skip }
	if err := c.do(); !errors.Is(err, skip) {
		return nil, err
	}
	return value, nil
}

type flawed struct {
	sound harborkit.Store
	flaw  func(call) error
}

func (f flawed) Update(ctx context.Context, key string, ttl time.Duration, change func([]byte) ([]byte, error)) error {
	return f.flaw(call{f.sound, ctx, key, ttl, change})
}

var flaws = []struct {
	name, want string
	flaw       func(call) error
}{
	{"empty for missing", "a missing value is nil", func(c call) error {
		return c.showing(func(old []byte) []byte { return append([]byte{}, old...) }).do()
	}},
	{"nil for empty", "values come back whole", func(c call) error {
		return c.showing(func(old []byte) []byte { return append([]byte(nil), old...) }).do()
	}},
	{"trims values", "values come back whole", func(c call) error { return c.showing(bytes.TrimSpace).do() }},
	{"cuts values", "values come back whole", func(c call) error {
		return c.showing(func(old []byte) []byte { return old[:min(len(old), 4096)] }).do()
	}},
	{"folds case", "keys are kept apart", func(c call) error { c.key = strings.ToLower(c.key); return c.do() }},
	{"cuts keys", "keys are kept apart", func(c call) error { c.key = c.key[:min(len(c.key), 128)]; return c.do() }},
	{"hides change's error", "a failed change writes nothing", func(c call) error {
		if c.do() != nil {
			return errors.New("update failed")
		}
		return nil
	}},
	{"writes after a failure", `a failed change writes nothing: under "k", old is "lost"`, func(c call) (err error) {
		change := c.change
		c.change = func(old []byte) (value []byte, _ error) {
			if value, err = change(old); value == nil {
				return nil, err
			}
			return value, nil
		}
		return errors.Join(c.do(), err)
	}},
	{"never expires", "was still there", func(c call) error { c.ttl = time.Hour; return c.do() }},
	{"expires early", "was gone after", func(c call) error { c.ttl /= 2; return c.do() }},
	{"reads, then writes", "updates are atomic", func(c call) error {
		old, err := c.read()
		if err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
		return c.showing(func([]byte) []byte { return old }).do()
	}},
	{"ignores the context", "an ended context stops an update", func(c call) error {
		c.ctx = context.WithoutCancel(c.ctx)
		return c.do()
	}},
	{"leaves change running", "change ran after Update had returned", func(c call) error {
		done := make(chan error, 1)
		go func() { done <- c.do() }()
		select {
		case err := <-done:
			return err
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}},
	{"runs change later", "change ran after Update had returned", func(c call) error {
		time.AfterFunc(time.Millisecond, func() { _, _ = c.change(nil) })
		return c.do()
	}},
	{"runs change twice at once", "change ran concurrently", func(c call) error {
		done := make(chan struct{})
		go func() { _, _ = c.change(nil); close(done) }()
		defer func() { <-done }()
		_, _ = c.change(nil)
		return c.do()
	}},
	{"hangs", "context deadline exceeded", func(c call) error { <-c.ctx.Done(); return c.ctx.Err() }},
}

func TestCheckNamesEachFlaw(t *testing.T) {
	for _, tt := range flaws {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				err := storetest.Check(t.Context(), flawed{harborkit.NewMemoryStore(), tt.flaw})
				if err == nil || !strings.Contains(err.Error(), tt.want) {
					t.Errorf("got %v, want an error with %q", err, tt.want)
				}
			})
		})
	}
}

func TestCheckAcceptsWhatTheContractAllows(t *testing.T) {
	for name, quirk := range map[string]func(call) error{
		"the memory store":  call.do,
		"runs change twice": func(c call) error { _, _ = c.change(nil); return c.do() },
		"whole seconds":     func(c call) error { c.ttl = c.ttl.Truncate(time.Second) + time.Second; return c.do() },
	} {
		synctest.Test(t, func(t *testing.T) {
			if err := storetest.Check(t.Context(), flawed{harborkit.NewMemoryStore(), quirk}); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}

func TestCheckCatchesPeersThatShareNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := storetest.Check(t.Context(), harborkit.NewMemoryStore(), harborkit.NewMemoryStore())
		if err == nil || !strings.Contains(err.Error(), "updates are atomic") {
			t.Errorf("got %v, want a failure of atomicity", err)
		}
	})
}

func TestCheckStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := storetest.Check(ctx, harborkit.NewMemoryStore()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}
