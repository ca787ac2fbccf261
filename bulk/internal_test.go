package bulk

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/harborkit/harborkit/harbortest"
)

func FuzzDecodeRecord(f *testing.F) {
	for _, text := range []string{
		`{"state":"done"}`, `{"state":"failed","fingerprint":"00ff","edits":2,"outage":true}`,
		`{"state":"later"}`, `{"state":"sent","edits":1e99}`, `{"state":`, `null`, ``, `00000000 {}`,
	} {
		f.Add([]byte("key"), []byte(text))
	}
	f.Fuzz(func(t *testing.T, key, text []byte) {
		// A fuzzer would hardly ever find the checksum that lets it through to the JSON.
		for _, value := range [][]byte{text, append(checksum(key, text), text...)} {
			r, err := decodeEntry(key, value)
			if err != nil {
				if !errors.Is(err, ErrJournalDamaged) || r != (entry{}) {
					t.Fatalf("%q: got %+v, %v", value, r, err)
				}
				continue
			}
			if again, err := decodeEntry(key, seal(key, r)); r.State == stateNone || again != r || err != nil {
				t.Fatalf("%q gives %+v, and after saving that %+v, %v", value, r, again, err)
			}
			if _, err := decodeEntry(append([]byte("x"), key...), value); err == nil {
				t.Fatalf("%q passes under another key", value)
			}
		}
	})
}

func TestChangesDuringAWriteShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errDisk, results, sizes := errors.New("disk full"), make(chan error), make(chan int, 4)
		c := committer{write: func(changes []change) error { sizes <- len(changes); return <-results }}
		first := c.add(change{})
		synctest.Wait()
		for range fullCommit + 1 {
			c.add(change{})
		}
		last := c.add(change{})
		results <- nil
		results <- nil
		results <- errDisk
		if first.wait() != nil || !errors.Is(last.wait(), errDisk) || <-sizes != 1 || <-sizes != fullCommit || <-sizes != 2 {
			t.Error("want a write of one change, a full one, and a failed one of two")
		}
		if !errors.Is(c.add(change{}).wait(), errDisk) || len(sizes) != 0 {
			t.Error("a write followed a failed one")
		}
	})
}

func TestNothingIsSentThatTheJournalCannotRecord(t *testing.T) {
	client, server := harbortest.LinkHarbor(t)
	records := server.Collection("/records")
	job := Job[string]{
		Client: client, Journal: filepath.Join(t.TempDir(), "journal"),
		Describe: func(s string) Item { return Item{Key: strings.Repeat(s, 32<<10)} },
		Do: func(ctx context.Context, _ string) error {
			return client.Do(ctx, http.MethodPost, "/records", struct{}{}, nil)
		},
	}
	r, err := newRunner(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	r.journal.db.MaxSize = 1 // The disk is full.
	items := Values([]string{"a", "b"})
	report, err := r.finish(feed(r, job, items))
	if !errors.Is(err, bolterrors.ErrMaxSizeReached) || strings.Count(err.Error(), job.Journal) != 1 {
		t.Errorf("got %v, want the cause, and the journal named once", err)
	}
	if report.Ended() != 0 || len(records.Records()) != 0 {
		t.Errorf("%v, and %d records; want nothing done", report, len(records.Records()))
	}
	if report, err := Run(t.Context(), items, job); report.Done != 2 || err != nil {
		t.Errorf("with room again: %v, %v", report, err)
	}
}
