package storetest_test

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harborkit/harborkit/store"
	"github.com/harborkit/harborkit/store/storetest"
)

// A memoryState keeps the contract, but for the flaw that it is given.
type memoryState struct {
	flaw string

	mu    sync.Mutex
	bytes map[string][]byte
	turns []*memoryTurn
}

type memoryTurn struct {
	*memoryState
	name, scope string
	number      int64
	ended       bool
}

func (s *memoryState) key(name string) string {
	if s.flaw == "cuts names at a NUL" {
		name, _, _ = strings.Cut(name, "\x00")
	}
	return name
}

func (s *memoryState) Read(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, found := s.bytes[s.key(name)]
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case !found && s.flaw != "reads what is missing as empty":
		return nil, fs.ErrNotExist
	case s.flaw == "ignores the offset":
		offset = 0
	}
	return io.NopCloser(bytes.NewReader(data[min(offset, int64(len(data))):])), nil
}

func (s *memoryState) Lock(ctx context.Context, name, scope string) (store.Turn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil && s.flaw != "ignores the context" {
		return nil, err
	}
	turn := &memoryTurn{memoryState: s, name: name, scope: scope, number: 1}
	for _, other := range s.turns {
		isRival := other.name == name && (other.scope == scope || other.scope == "" || scope == "")
		if s.flaw == "takes no scope for one of its own" {
			isRival = other.name == name && other.scope == scope
		}
		if isRival && !other.ended {
			return nil, store.ErrBusy
		}
		if isRival || s.flaw == "counts every turn" {
			turn.number++
		}
	}
	s.turns = append(s.turns, turn)
	return turn, nil
}

func (t *memoryTurn) refusal(ctx context.Context) error {
	if t.ended && t.flaw != "writes after Unlock" {
		return store.ErrTurnLost
	}
	return ctx.Err()
}

func (t *memoryTurn) Append(ctx context.Context, name string, data []byte) (int64, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.refusal(ctx); err != nil {
		return 0, err
	}
	old := t.bytes[t.key(name)]
	t.bytes[t.key(name)] = append(old, data...)
	return int64(len(old)), nil
}

func (t *memoryTurn) Swap(ctx context.Context, name string, old, data []byte) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.refusal(ctx); err != nil {
		return false, err
	}
	current := t.bytes[t.key(name)]
	same := bytes.Equal(current, old) || t.flaw == "compares only lengths" && len(current) == len(old)
	if same {
		t.bytes[t.key(name)] = bytes.Clone(data)
	}
	return same, nil
}

func (t *memoryTurn) Check() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.refusal(context.Background())
}

func (t *memoryTurn) Number() int64        { return t.number }
func (t *memoryTurn) Abandoned() time.Time { return time.Time{} }

func (t *memoryTurn) Unlock() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
}

func TestCheckStatePassesASoundState(t *testing.T) {
	if err := storetest.CheckState(t.Context(), &memoryState{bytes: map[string][]byte{}}); err != nil {
		t.Error(err)
	}
}

func TestCheckStateNamesTheBrokenRule(t *testing.T) {
	for flaw, rule := range map[string]string{
		"cuts names at a NUL":               "names are kept apart",
		"reads what is missing as empty":    "a name that was never written does not exist",
		"ignores the offset":                "appended bytes are read from any offset",
		"ignores the context":               "an ended context stops a call",
		"takes no scope for one of its own": "only rivals are busy",
		"counts every turn":                 "a turn's number counts its rivals",
		"writes after Unlock":               "an unlocked turn writes nothing",
		"compares only lengths":             "a swap needs the old bytes",
	} {
		err := storetest.CheckState(t.Context(), &memoryState{flaw: flaw, bytes: map[string][]byte{}})
		if err == nil || !strings.Contains(err.Error(), rule+": ") {
			t.Errorf("a state that %s: got %v, want the rule %q", flaw, err, rule)
		}
	}
}
