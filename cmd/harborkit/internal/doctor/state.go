package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/harborkit/harborkit/store"
)

const (
	stateTimeout = 15 * time.Second
	// stateName is that of the turn and the bytes. It is always the same, as a State cannot remove a name.
	stateName = "harborkit doctor"
)

// checkState does what a run does: it takes a turn, which makes any missing tables, and then writes and reads.
func checkState(ctx context.Context, state store.State) Check {
	a := assumption{"state", "it gives a turn, and keeps what is written"}
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	took, err := tryState(ctx, state)
	switch {
	case errors.Is(err, store.ErrBusy):
		return a.skipped("another doctor is checking it")
	case err != nil:
		return a.mismatch(strings.Join(strings.Fields(err.Error()), " "), "No job or sync can run with it. See --state.")
	}
	return a.ok(fmt.Sprintf("a write took %v", took.Round(10*time.Microsecond)))
}

// tryState returns how long an append took.
func tryState(ctx context.Context, state store.State) (time.Duration, error) {
	turn, err := state.Lock(ctx, stateName, "")
	if err != nil {
		return 0, err
	}
	defer turn.Unlock()
	old, err := readState(ctx, state)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	if _, err := turn.Swap(ctx, stateName, old, nil); err != nil {
		return 0, err
	}
	written := rand.Text()
	began := time.Now()
	if _, err := turn.Append(ctx, stateName, []byte(written)); err != nil {
		return 0, err
	}
	took := time.Since(began)
	read, err := readState(ctx, state)
	if err == nil && string(read) != written {
		err = errors.New("a value did not come back as it was written")
	}
	return took, err
}

func readState(ctx context.Context, state store.State) ([]byte, error) {
	r, err := state.Read(ctx, stateName, 0)
	if err != nil {
		return nil, err
	}
	defer r.Close() //nolint:errcheck // It is only read.
	return io.ReadAll(r)
}
