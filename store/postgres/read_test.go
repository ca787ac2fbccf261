package postgres_test

import (
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/harborkit/harborkit/store"
	"github.com/harborkit/harborkit/store/postgres"
)

// These are subtests of TestState.

// fillLog replaces "k" with a title and more lines than a reader's first batch holds, and returns them all.
func fillLog(t *testing.T, turn store.Turn, old, word string) (log string) {
	log = word + "\n"
	_, err := turn.Swap(t.Context(), "k", []byte(old), []byte(log))
	must(t, err)
	for i := range 150 {
		line := fmt.Sprintln(word, i)
		must(t, add(t, turn, line))
		log += line
	}
	return log
}

func openLog(t *testing.T, state store.State, offset int) io.Reader {
	r, err := state.Read(t.Context(), "k", int64(offset))
	must(t, err)
	return r
}

func testLongLog(t *testing.T, s scene) {
	state := open(t, s.url)
	turn := lock(t, state)
	log := fillLog(t, turn, "", "old")
	// These lines, for several batches, would take too long to append one by one.
	const more = 25_000
	run(t, s.url, fmt.Sprintf(`
		INSERT INTO harborkit_pieces SELECT key, size + 6*i, convert_to(lpad(i::text, 6), 'UTF8') FROM harborkit_values, generate_series(1, %d) AS i;
		UPDATE harborkit_values SET size = size + 6*%[1]d`, more))
	whole := []byte(log)
	for i := range more {
		whole = fmt.Appendf(whole, "%6d", i+1)
	}

	readers := map[int]io.Reader{}
	for _, offset := range []int{0, 2, 7, len(whole) - 6*101, len(whole) - 6*100, len(whole) - 6*99, len(whole)} {
		readers[offset] = openLog(t, state, offset)
	}
	must(t, add(t, turn, "too late for them"))
	for offset, r := range readers {
		if got, err := io.ReadAll(r); err != nil || string(got) != string(whole[offset:]) {
			t.Errorf("from %d: got %d bytes and %v, want the %d that it had", offset, len(got), err, len(whole)-offset)
		}
	}
}

// The new pieces end where the old ones did.
func testSwapDuringRead(t *testing.T, s scene) {
	state := open(t, s.url)
	turn := lock(t, state)
	log := fillLog(t, turn, "", "old")
	r := openLog(t, state, 0)
	fillLog(t, turn, log, "new")
	_, err := io.ReadAll(r)
	wantErr(t, err, store.ErrBusy)
}

func testOutageDuringRead(t *testing.T, s scene) {
	fillLog(t, lock(t, open(t, s.url)), "", "old")
	relay := s.Relay(t, 0)
	r := openLog(t, open(t, relay.Via(s.url), postgres.WithPatience(10*time.Millisecond)), 0)
	relay.Cut(true)
	_, err := io.ReadAll(r)
	wantErr(t, err, store.ErrUnavailable)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("%v could be taken for the end", err)
	}
}
