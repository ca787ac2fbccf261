package storetest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/harborkit/harborkit/store"
)

var stateRules = []struct {
	name  string
	check func(context.Context, *stateSubject) error
}{
	{"a name that was never written does not exist", withTurn(checkNeverWritten)},
	{"appended bytes are read from any offset", withTurn(checkAppend)},
	{"a swap needs the old bytes", withTurn(checkSwap)},
	{"large values come back whole", withTurn(checkLarge)},
	{"a read is of one moment", withTurn(checkSnapshot)},
	{"names are kept apart", checkNames},
	{"appends are atomic", checkAtomicAppends},
	{"swaps are atomic", checkAtomicSwaps},
	{"only rivals are busy", checkRivals},
	{"one of a crowd gets the turn", checkCrowd},
	{"a turn's number counts its rivals", checkNumbers},
	{"an unlocked turn writes nothing", withTurn(checkUnlocked)},
	{"an ended context stops a call", withTurn(checkEndedContext)},
}

// withTurn gives a rule a turn with the name "turn".
func withTurn(check func(context.Context, *stateSubject, store.Turn) error) func(context.Context, *stateSubject) error {
	return func(ctx context.Context, s *stateSubject) error {
		turn, err := s.lock(ctx, "turn", "")
		if err != nil {
			return err
		}
		return check(ctx, s, turn)
	}
}

func checkNeverWritten(ctx context.Context, s *stateSubject, turn store.Turn) error {
	return cmp.Or(
		s.expectMissing(ctx, "turn"), // A turn's name is no name of bytes.
		s.swap(ctx, turn, []byte("other"), []byte("v"), false),
		s.expectMissing(ctx, "k"),
		s.swap(ctx, turn, nil, nil, true),
		s.expect(ctx, "k", 0, nil),
	)
}

func checkAppend(ctx context.Context, s *stateSubject, turn store.Turn) error {
	var all []byte
	for _, piece := range []string{"first\n", " \r\n\x00\xff", "", "last"} {
		if err := s.add(ctx, turn, "k", []byte(piece), int64(len(all))); err != nil {
			return err
		}
		all = append(all, piece...)
	}
	for offset := range len(all) + 3 {
		if err := s.expect(ctx, "k", int64(offset), all[min(offset, len(all)):]); err != nil {
			return err
		}
	}
	return nil
}

func checkSwap(ctx context.Context, s *stateSubject, turn store.Turn) error {
	one := []byte("one")
	two := []byte("two")
	both := []byte("onetwo")
	return cmp.Or(
		s.swap(ctx, turn, []byte{}, one, true),
		s.swap(ctx, turn, nil, two, false),
		s.swap(ctx, turn, two, both, false), // of the same length
		s.add(ctx, turn, "k", two, 3),
		s.swap(ctx, turn, one, two, false),
		s.expect(ctx, "k", 0, both),
		s.swap(ctx, turn, both, two, true),
		s.add(ctx, turn, "k", one, 3),
		s.expect(ctx, "k", 2, []byte("oone")),
		s.swap(ctx, turn, []byte("twoone"), nil, true),
		s.add(ctx, turn, "k", one, 0),
	)
}

func checkLarge(ctx context.Context, s *stateSubject, turn store.Turn) error {
	const size = 3<<20 + 7
	large := make([]byte, size)
	for i := range large {
		large[i] = byte(i % 251)
	}
	nearly := bytes.Clone(large)
	nearly[size/2]++
	return cmp.Or(
		s.swap(ctx, turn, nil, large, true),
		s.swap(ctx, turn, nearly, nil, false),
		s.add(ctx, turn, "k", nearly, size),
		s.expect(ctx, "k", 1<<20+1, slices.Concat(large[1<<20+1:], nearly)),
		s.swap(ctx, turn, slices.Concat(large, nearly), []byte("small"), true),
		s.expect(ctx, "k", 0, []byte("small")),
	)
}

func checkSnapshot(ctx context.Context, s *stateSubject, turn store.Turn) error {
	if err := s.add(ctx, turn, "k", []byte("before"), 0); err != nil {
		return err
	}
	r, err := s.next().Read(ctx, s.prefix+"k", 0)
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // It is only read.
	if err := s.add(ctx, turn, "k", []byte("after"), 6); err != nil {
		return err
	}
	got, err := io.ReadAll(r)
	if err == nil && string(got) != "before" {
		return fmt.Errorf("a reader that was opened before an append gave %q", got)
	}
	return err
}

func checkNames(ctx context.Context, s *stateSubject) error {
	long := strings.Repeat("k", 20_000)
	names := []string{"", "k", "K", "k ", "k\x00", "k\x00k", "\xff", "\xfe", "a/../b", `a\b`, "%_", "'; --", "é", long + "1", long + "2"}
	for i, name := range names {
		turn, err := s.lock(ctx, name, "")
		if err != nil {
			return err
		}
		if _, err := s.lock(ctx, "scoped", "scope"+name); err != nil {
			return err
		}
		if err := s.add(ctx, turn, name, number(i), 0); err != nil {
			return err
		}
	}
	for i, name := range names {
		if err := s.expect(ctx, name, 0, number(i)); err != nil {
			return err
		}
	}
	return nil
}

// checkAtomicAppends has several turns append to one name, each from two goroutines.
func checkAtomicAppends(ctx context.Context, s *stateSubject) error {
	const turns, each, size = 3, 8, 5000
	err := inParallel(turns, func(t int) error {
		turn, err := s.lock(ctx, "turn", strconv.Itoa(t))
		if err != nil {
			return err
		}
		return inParallel(2, func(g int) error {
			for i := range each {
				piece := bytes.Repeat([]byte{byte((t*2+g)*each + i)}, size)
				offset, err := turn.Append(ctx, s.prefix+"k", piece)
				if err != nil {
					return err
				}
				got, err := s.read(ctx, "k", offset)
				if err != nil {
					return err
				}
				if !bytes.HasPrefix(got, piece) || len(got)%size != 0 {
					return fmt.Errorf("offset %d does not begin whole pieces, with the one that was appended there first", offset)
				}
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	all, err := s.read(ctx, "k", 0)
	if want := turns * 2 * each * size; err == nil && len(all) != want {
		return fmt.Errorf("%d bytes were appended, and %d are there", want, len(all))
	}
	return err
}

func checkAtomicSwaps(ctx context.Context, s *stateSubject) error {
	const turns, each = 4, 5
	err := inParallel(turns, func(t int) error {
		turn, err := s.lock(ctx, "turn", strconv.Itoa(t))
		if err != nil {
			return err
		}
		for done := 0; done < each; {
			old, err := s.read(ctx, "count", 0)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			next, _ := increment(old)
			swapped, err := turn.Swap(ctx, s.prefix+"count", old, next)
			if err != nil {
				return err
			}
			if swapped {
				done++
			}
		}
		return nil
	})
	return cmp.Or(err, s.expect(ctx, "count", 0, number(turns*each)))
}

func checkRivals(ctx context.Context, s *stateSubject) error {
	for _, c := range []struct {
		first, second string
		want          error
	}{
		{"", "", store.ErrBusy}, {"", "a", store.ErrBusy}, {"a", "", store.ErrBusy}, {"a", "a", store.ErrBusy}, {"a", "b", nil},
	} {
		first, err := s.lock(ctx, "turn", c.first)
		if err != nil {
			return err
		}
		if _, err := s.lock(ctx, "turn", c.second); !errors.Is(err, c.want) {
			return fmt.Errorf("the scope %q beside %q gave %q, want %q", c.second, c.first, fmt.Sprint(err), fmt.Sprint(c.want))
		}
		if err := first.Check(); err != nil {
			return fmt.Errorf("checking the first turn: %w", err)
		}
		s.unlockAll()
	}
	return nil
}

func checkCrowd(ctx context.Context, s *stateSubject) error {
	var winners atomic.Int32
	err := inParallel(8, func(worker int) error {
		_, err := s.lock(ctx, "turn", []string{"", "a"}[worker%2])
		if err == nil {
			winners.Add(1)
			return nil
		}
		return matches("locking", err, store.ErrBusy)
	})
	if err == nil && winners.Load() != 1 {
		return fmt.Errorf("%d rivals got the turn", winners.Load())
	}
	return err
}

func checkNumbers(ctx context.Context, s *stateSubject) error {
	last := map[string]int64{} // by scope
	for i, step := range []struct {
		scope string
		grows int64 // since the last turn of that scope
	}{{"", 0}, {"", 1}, {"a", 0}, {"b", 0}, {"a", 1}, {"", 4}, {"a", 2}, {"b", 2}} {
		turn, err := s.lock(ctx, "turn", step.scope)
		if err != nil {
			return err
		}
		_, _ = s.lock(ctx, "turn", "") // It is refused, and must not count.
		turn.Unlock()
		if before, ok := last[step.scope]; ok && turn.Number() != before+step.grows {
			return fmt.Errorf("turn %d, of the scope %q, has the number %d, want %d", i+1, step.scope, turn.Number(), before+step.grows)
		}
		if !turn.Abandoned().IsZero() {
			return fmt.Errorf("every turn was unlocked, but one is said to be abandoned at %v", turn.Abandoned())
		}
		last[step.scope] = turn.Number()
	}
	return nil
}

func checkUnlocked(ctx context.Context, s *stateSubject, turn store.Turn) error {
	turn.Unlock()
	successor, err := s.lock(ctx, "turn", "")
	if err != nil {
		return err
	}
	turn.Unlock() // It must not end the successor's.
	_, busy := s.lock(ctx, "turn", "")
	_, appended := turn.Append(ctx, s.prefix+"k", []byte("v"))
	_, swapped := turn.Swap(ctx, s.prefix+"k", nil, []byte("v"))
	return cmp.Or(
		matches("locking after a second Unlock of the turn before", busy, store.ErrBusy),
		matches("Append", appended, store.ErrTurnLost),
		matches("Swap", swapped, store.ErrTurnLost),
		matches("Check", turn.Check(), store.ErrTurnLost),
		s.expectMissing(ctx, "k"),
		s.add(ctx, successor, "k", []byte("v"), 0),
	)
}

func checkEndedContext(ctx context.Context, s *stateSubject, turn store.Turn) error {
	ended, cancel := context.WithCancel(ctx)
	outliving, err := s.lock(ended, "outliving", "")
	cancel()
	if err != nil {
		return err
	}
	_, locked := s.lock(ended, "other", "")
	_, appended := turn.Append(ended, s.prefix+"k", []byte("v"))
	_, swapped := turn.Swap(ended, s.prefix+"k", nil, []byte("v"))
	_, read := s.read(ended, "k", 0)
	return cmp.Or(
		matches("Lock", locked, context.Canceled),
		matches("Append", appended, context.Canceled),
		matches("Swap", swapped, context.Canceled),
		matches("Read", read, context.Canceled),
		s.add(ctx, turn, "k", []byte("v"), 0),
		s.add(ctx, outliving, "k", []byte("v"), 1), // A turn outlives the context of its Lock.
	)
}
