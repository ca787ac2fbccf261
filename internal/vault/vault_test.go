package vault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit/internal/shared"
)

const lifetime = 15 * time.Minute

// A world is a store in virtual time, and the vaults that processes open on it.
type world struct {
	*testing.T
	mu     sync.Mutex
	values map[string][]byte
	down   bool
	offset map[string]time.Duration // of each machine's wall clock
}

func inWorld(t *testing.T, name string, f func(*world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f(&world{T: t, values: map[string][]byte{}, offset: map[string]time.Duration{}})
		})
	})
}

func (w *world) Update(_ context.Context, key string, _ time.Duration, change func([]byte) ([]byte, error)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.down {
		return errors.New("the store is down")
	}
	_, _ = change(w.values[key]) // As after a lost race.
	value, err := change(w.values[key])
	if err == nil {
		w.values[key] = value
	}
	return err
}

func (w *world) open(host, secret string) *Vault {
	v, err := New(shared.NewLink(w), shared.Clock{
		Host: func() string { return host },
		Now:  func() time.Time { return time.Now().UTC().Add(w.offset[host]) },
	}, "identity", secret)
	if err != nil {
		w.Fatal(err)
	}
	return v
}

// process opens a vault of the usual key, on the usual machine.
func (w *world) process() *Vault { return w.open("here", "secret") }

func (w *world) lease(v *Vault) *Lease {
	w.Helper()
	lease, err := v.Acquire(w.Context(), v.Current())
	if lease == nil {
		w.Fatalf("no lease: %v", err)
	}
	return lease
}

func (w *world) fetch(v *Vault, value string) *Token {
	w.Helper()
	return w.lease(v).Store(w.Context(), value, lifetime)
}

// adopt returns the token that v finds in the store.
func (w *world) adopt(v *Vault) *Token {
	w.Helper()
	if lease, err := v.Acquire(w.Context(), v.Current()); lease != nil || err != nil {
		w.Fatalf("got the lease %v and the error %v, want the stored token", lease, err)
	}
	return v.Current()
}

func (w *world) lockout(v *Vault) LockoutError {
	w.Helper()
	_, err := v.Acquire(w.Context(), v.Current())
	locked, ok := errors.AsType[*LockoutError](err)
	if !ok {
		w.Fatalf("got %v, want a lockout", err)
	}
	return *locked
}

func equal[T comparable](w *world, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Errorf("%s = %v, want %v", what, got, want)
	}
}

func TestTokens(t *testing.T) {
	inWorld(t, "one is shared, and only its fetcher knows it for its own", func(w *world) {
		a := w.process()
		equal(w, "at first", a.Current(), nil)
		w.fetch(a, "one")
		adopted := w.adopt(w.process())
		equal(w, "value", adopted.Value(), "one")
		equal(w, "fetched by the first", a.Current().Fetched, true)
		equal(w, "fetched by the second", adopted.Fetched, false)
	})
	inWorld(t, "it is neither stored nor printed in the clear", func(w *world) {
		token := w.fetch(w.process(), "bearer-value")
		text := fmt.Appendf(nil, "%s %v %+v %#v", w.values, token, *token, *token)
		equal(w, "shown", bytes.Contains(text, []byte("bearer-value")) || bytes.Contains(text, []byte("YmVhcmVyLXZhbHVl")), false)
	})
	inWorld(t, "another secret neither gets it nor locks it out", func(w *world) {
		w.fetch(w.process(), "one")
		wrong := w.open("here", "wrong")
		w.lease(wrong)
		wrong.LockOut(w.Context(), Refusal{Status: 401}, 0, Doubling)
		right := w.process()
		w.adopt(right)
		w.lease(right)
	})
	inWorld(t, "a late rejection spares the successor, even one of the same value", func(w *world) {
		v := w.process()
		first := w.fetch(v, "same")
		v.Reject(first)
		equal(w, "after its rejection", v.Current(), nil)
		second := w.fetch(v, "same")
		v.Reject(first)
		equal(w, "after a late rejection", v.Current(), second)
		v.Reject(second)
		v.Reject(first)
		equal(w, "after both", v.Current(), nil)
	})
	inWorld(t, "a stale one is so for all, after an outage too, but its successor is not", func(w *world) {
		v := w.process()
		first := w.fetch(v, "one")
		w.down = true
		v.MarkStale(w.Context(), first)
		equal(w, "stale for its fetcher at once", v.Current().Stale(), false)
		time.Sleep(time.Minute + time.Second)
		equal(w, "stale for its fetcher after a minute", v.Current().Stale(), true)
		w.down = false
		w.lease(v).Release(w.Context())
		equal(w, "stale elsewhere", w.adopt(w.process()).Stale(), true)
		w.fetch(v, "two")
		v.MarkStale(w.Context(), first)
		equal(w, "its successor is stale", w.adopt(w.process()).Stale(), false)
	})
	inWorld(t, "new processes replace three stale ones at once, and then one every 10 s", func(w *world) {
		fetchAndMark := func() *Token {
			v := w.process()
			v.MarkStale(w.Context(), v.Seize(w.Context()).Store(w.Context(), "one", lifetime))
			return w.adopt(w.process())
		}
		for i := range 3 {
			equal(w, fmt.Sprint("stale at once ", i), fetchAndMark().Stale(), true)
		}
		fourth := fetchAndMark()
		time.Sleep(9 * time.Second)
		equal(w, "the fourth after 9 s", fourth.Stale(), false)
		time.Sleep(time.Second)
		equal(w, "the fourth after 10 s", fourth.Stale(), true)
		time.Sleep(time.Minute)
		equal(w, "stale at once after a quiet minute", fetchAndMark().Stale(), true)
	})
	inWorld(t, "its age counts from the request, by the older of two clocks", func(w *world) {
		lease := w.lease(w.process())
		time.Sleep(5 * time.Second)
		lease.Renew(w.Context())
		time.Sleep(time.Minute)
		token := lease.Store(w.Context(), "one", lifetime)
		for offset, want := range map[time.Duration]time.Duration{0: 14 * time.Minute, -time.Hour: 14 * time.Minute, 10 * time.Minute: 4 * time.Minute} {
			w.offset["here"] = offset
			equal(w, fmt.Sprint("left with the clock moved by ", offset), token.Left(), want)
		}
	})
	inWorld(t, "another machine's is as old as it could be", func(w *world) {
		w.fetch(w.process(), "one")
		time.Sleep(time.Minute)
		equal(w, "left here", w.adopt(w.process()).Left(), 14*time.Minute)
		equal(w, "left there", w.adopt(w.open("there", "secret")).Left(), 14*time.Minute-shared.MaxSkew)
	})
	inWorld(t, "what happened during an outage reaches the store", func(w *world) {
		v := w.process()
		w.fetch(v, "one")
		time.Sleep(time.Second)
		w.down = true
		w.fetch(v, "two")
		v.LockOut(w.Context(), Refusal{}, time.Hour, AsTold)
		w.down = false
		time.Sleep(time.Minute)
		w.lockout(v)
		other := w.process()
		equal(w, "token", w.adopt(other).Value(), "two")
		equal(w, "lockout", w.lockout(other).Left, 59*time.Minute)
	})
	inWorld(t, "but does not replace a newer token", func(w *world) {
		v := w.process()
		w.down = true
		w.fetch(v, "one")
		w.down = false
		time.Sleep(time.Minute)
		w.fetch(w.process(), "two")
		equal(w, "token", w.adopt(v).Value(), "two")
	})
}

func TestLease(t *testing.T) {
	for name, tc := range map[string]struct {
		holder func(context.Context, *Lease) // runs after 3 s
		waits  time.Duration
		gets   bool
	}{
		"a waiter takes the holder's token": {func(ctx context.Context, l *Lease) { l.Store(ctx, "one", lifetime) }, 3 * time.Second, false},
		"or the lease that it releases":     {func(ctx context.Context, l *Lease) { l.Release(ctx) }, 3 * time.Second, true},
		"or the lease of one that died":     {func(context.Context, *Lease) {}, 10 * time.Second, true},
		"counting from its last renewal":    {func(ctx context.Context, l *Lease) { l.Renew(ctx) }, 13 * time.Second, true},
	} {
		inWorld(t, name, func(w *world) {
			w.offset["ahead"] = time.Hour
			held := w.lease(w.open("ahead", "secret"))
			start := time.Now()
			time.AfterFunc(3*time.Second-1, func() { tc.holder(w.Context(), held) })
			lease, err := w.process().Acquire(w.Context(), nil)
			equal(w, "error", err, nil)
			equal(w, "got the lease", lease != nil, tc.gets)
			equal(w, "waited", time.Since(start), tc.waits)
		})
	}
	inWorld(t, "one that was taken over is neither renewed nor released", func(w *world) {
		old := w.lease(w.process())
		time.Sleep(10 * time.Second)
		start := time.Now()
		next := w.lease(w.process())
		equal(w, "waited", time.Since(start), 0)
		equal(w, "the old is held", old.Renew(w.Context()), false)
		old.Release(w.Context())
		equal(w, "the new is held", next.Renew(w.Context()), true)
	})
	inWorld(t, "waiting ends with the context", func(w *world) {
		w.lease(w.process())
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		_, err := w.process().Acquire(ctx, nil)
		equal(w, "error", err, context.DeadlineExceeded)
	})
}

func TestLockout(t *testing.T) {
	refusal := Refusal{401, "code", "message"}
	inWorld(t, "cooldowns double for all processes up to an hour, until a token comes", func(w *world) {
		for _, minutes := range []int{1, 2, 4, 8, 16, 32, 60, 60} {
			w.process().LockOut(w.Context(), refusal, 0, Doubling)
			w.process().LockOut(w.Context(), refusal, 0, Doubling) // Refused together, they count as one.
			locked := w.lockout(w.process())
			equal(w, "lockout", locked, LockoutError{refusal, time.Duration(minutes) * time.Minute})
			time.Sleep(locked.Left)
		}
		v := w.process()
		w.fetch(v, "one")
		v.LockOut(w.Context(), refusal, 0, Doubling)
		equal(w, "cooldown after a token", w.lockout(v).Left, time.Minute)
	})
	inWorld(t, "a wait that the server named is kept", func(w *world) {
		v := w.process()
		v.LockOut(w.Context(), refusal, 5*time.Second, AsTold)
		equal(w, "without a cooldown", w.lockout(v).Left, 5*time.Second)
		v.LockOut(w.Context(), refusal, 2*time.Hour, Doubling)
		equal(w, "with a shorter cooldown", w.lockout(v).Left, 2*time.Hour)
	})
	inWorld(t, "a rejected secret waits a minute and then 6 hours, whatever comes between", func(w *world) {
		lockOut := func(c Cooldown) time.Duration { return w.process().LockOut(w.Context(), refusal, 0, c) }
		for i, step := range []struct {
			Cooldown
			want time.Duration
		}{{Doubling, time.Minute}, {Rejected, time.Minute}, {Doubling, 2 * time.Minute}, {Rejected, 6 * time.Hour}, {Rejected, 6 * time.Hour}} {
			equal(w, fmt.Sprint("cooldown ", i), lockOut(step.Cooldown), step.want)
			equal(w, "after one refused along with it", lockOut(step.Cooldown), step.want)
			time.Sleep(step.want)
		}
		w.fetch(w.process(), "one")
		equal(w, "after a token", lockOut(Rejected), time.Minute)
	})
	inWorld(t, "a seized lease's token ends it, also for a process that missed the store", func(w *world) {
		v := w.process()
		w.down = true
		v.LockOut(w.Context(), refusal, time.Hour, AsTold)
		w.down = false
		time.Sleep(time.Minute)
		w.process().Seize(w.Context()).Store(w.Context(), "one", lifetime)
		w.adopt(v)
		w.lease(v)
	})
	inWorld(t, "the server's text is stored short", func(w *world) {
		long := strings.Repeat("x", 1<<20)
		w.process().LockOut(w.Context(), Refusal{403, long, long}, 0, Doubling)
		equal(w, "under 1 KiB", len(fmt.Sprintf("%s", w.values)) < 1<<10, true)
	})
}
