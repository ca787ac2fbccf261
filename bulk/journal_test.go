package bulk_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

// wantRefused checks that the job runs nothing, and leaves its journal as it was.
func wantRefused(t *testing.T, job bulk.Job[int], want error) {
	t.Helper()
	before := readJournal(t, job)
	job.Do = func(context.Context, int) error { t.Error("an item ran"); return nil }
	for _, job.DryRun = range []bool{false, true} {
		_, err := bulk.Run(t.Context(), upTo(100), job)
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		wantText(t, err.Error(), job.Journal)
	}
	if !bytes.Equal(readJournal(t, job), before) {
		t.Error("the file was changed")
	}
}

func (r *rig) useClient(keyID string, opts ...harborkit.Option) {
	client, err := harborkit.NewLinkHarbor(keyID, fake.KeySecret, append(opts, harbortest.Connect(r.t, r.server))...)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(client.Close)
	r.client, r.job.Client = client, client
}

func TestJournalIsBoundToItsBaseURLAndKey(t *testing.T) {
	withEachJournal(t, func(t *testing.T, r *rig) {
		r.run(2, bulk.Counts{Done: 2}, nil)
		r.useClient("another-key", harborkit.WithBaseURL(r.client.BaseURL()))
		wantRefused(t, r.job, bulk.ErrJournalMismatch)
		r.useClient(fake.KeyID, harborkit.WithBaseURL("https://elsewhere.invalid"))
		wantRefused(t, r.job, bulk.ErrJournalMismatch)

		r.job.Restart = true
		r.run(2, bulk.Counts{Done: 2}, nil)
		r.job.Restart = false
		r.run(2, bulk.Counts{Skipped: 2}, nil)
	})
}

const pageSize = 16 << 10

func TestANewKeyCanAdoptTheJournal(t *testing.T) {
	withEachJournal(t, func(_ *testing.T, r *rig) {
		r.run(2, bulk.Counts{Done: 2}, nil)
		r.useClient("another-key", harborkit.WithBaseURL(r.client.BaseURL()))
		r.job.Adopt = true
		r.run(2, bulk.Counts{Skipped: 2}, nil)
		r.job.Adopt = false
		r.run(2, bulk.Counts{Skipped: 2}, nil)
	})
}

func TestMistypedKeyDoesNotBindTheJournal(t *testing.T) {
	withEachJournal(t, func(_ *testing.T, r *rig) {
		base := harborkit.WithBaseURL(r.client.BaseURL())
		r.useClient("mistyped", base)
		r.run(2, bulk.Counts{}, harborkit.ErrUnauthorized)
		r.useClient(fake.KeyID, base)
		r.run(2, bulk.Counts{Done: 2}, nil)
	})
}

func TestJournalWithoutAClientRecordsNoCall(t *testing.T) {
	withEachJournal(t, func(t *testing.T, r *rig) {
		r.job.Client = nil
		_, err := bulk.Run(t.Context(), upTo(10), r.job)
		wantText(t, fmt.Sprint(err), "needs Job.Client")
		r.wantStored()

		r.job.Client = r.client
		r.run(2, bulk.Counts{Done: 2}, nil)
	})
}

func TestSecondJobOnAJournalIsRefusedAtOnce(t *testing.T) {
	withEachJournal(t, func(t *testing.T, r *rig) {
		r.spendBudget()
		wait, began := start(t.Context(), upTo(2), r.job), time.Now()
		second := r.job
		second.Restart = true
		wantRefused(t, second, bulk.ErrJournalBusy)
		wantRefused(t, second, bulk.ErrTryLater)
		if took := time.Since(began); took != 0 {
			t.Errorf("refusing took %v", took)
		}
		wantEnd(t, wait, bulk.Counts{Done: 2}, nil)
	})
}

func TestCancelledJobDoesNotRestartItsJournal(t *testing.T) {
	job := finishedJob(t, 2)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	job.Restart = true
	if _, err := bulk.Run(ctx, upTo(2), job); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	job.Restart = false
	runJob(t, upTo(2), job, bulk.Counts{Skipped: 2}, nil)
}

// finishedJob returns a job whose journal has 1 to n done.
func finishedJob(t *testing.T, n int) bulk.Job[int] {
	t.Helper()
	job := bulk.Job[int]{Client: unlimited{}, Describe: describe(bulk.Item{}), Do: succeed}
	job.Journal = filepath.Join(t.TempDir(), "new folder", "job.journal")
	runJob(t, upTo(n), job, bulk.Counts{Done: n}, nil)
	return job
}

func TestJournalIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	info, err := os.Stat(finishedJob(t, 1).Journal)
	if err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v; want mode 0600", info, err)
	}
}

func TestEmptyFileIsANewJournal(t *testing.T) {
	job := bulk.Job[int]{Describe: describe(bulk.Item{}), Do: succeed, Journal: newJournal(t, nil)}
	runJob(t, upTo(1), job, bulk.Counts{Done: 1}, nil)
	runJob(t, upTo(1), job, bulk.Counts{Skipped: 1}, nil)
}

func TestFileThatIsNoSoundJournalIsNeverOverwritten(t *testing.T) {
	job := finishedJob(t, 300)
	sound := readFile(t, job.Journal)
	for name, path := range map[string]string{
		"a short text":     newJournal(t, []byte("notes\n")),
		"a long text":      newJournal(t, bytes.Repeat([]byte("notes\n"), 10_000)),
		"cut off":          newJournal(t, sound[:3*pageSize]),
		"a changed record": newJournal(t, bytes.ReplaceAll(sound, []byte(`"done"`), []byte(`"sent"`))),
		"another database": writeBuckets(t, buckets{"other": {"a": "b"}}),
	} {
		t.Run(name, func(t *testing.T) {
			job.Journal, job.Restart = path, true
			wantRefused(t, job, bulk.ErrJournalDamaged)
		})
	}
	job.Journal = t.TempDir()
	runJob(t, upTo(1), job, bulk.Counts{}, bulk.ErrJournalDamaged)
}

func TestDamageNeverMakesDoneWorkLookUndone(t *testing.T) {
	const items, pageHeader = 150, 16
	job := finishedJob(t, items)
	job.DryRun = true
	sound, size, refused := readFile(t, job.Journal), pageSize, 0

	damages := map[string]func(page []byte){
		"zeroed":      func(page []byte) { clear(page) },
		"half zeroed": func(page []byte) { clear(page[size/2:]) },
		"overwritten": func(page []byte) { copy(page, bytes.Repeat([]byte("junk"), size)) },
	}
	for i := range pageHeader {
		damages[fmt.Sprint("changed at byte ", i)] = func(page []byte) { page[i] ^= 0x41 }
	}
	for name, damage := range damages {
		for page := range len(sound) / size {
			data := bytes.Clone(sound)
			damage(data[page*size:][:size])
			if err := os.WriteFile(job.Journal, data, 0o600); err != nil {
				t.Fatal(err)
			}
			switch report, err := bulk.Run(t.Context(), upTo(items), job); {
			case errors.Is(err, bulk.ErrJournalDamaged):
				refused++
			case err != nil || report.Skipped != items:
				t.Errorf("with page %d %s: %v, %v", page, name, report, err)
			}
		}
	}
	if refused == 0 {
		t.Error("no damage met anything in use")
	}
}

// The first release left such a file when the disk filled, and then crashed on it.
func TestJournalThatWasCutShortAtItsCreationIsRefused(t *testing.T) {
	path := journalPath(t)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{PageSize: pageSize})
	if err != nil || db.Close() != nil {
		t.Fatal(err)
	}
	for _, kib := range []int{8, 20, 40, 56} {
		job := bulk.Job[int]{Describe: describe(bulk.Item{}), Journal: newJournal(t, readFile(t, path)[:kib<<10])}
		wantRefused(t, job, bulk.ErrJournalDamaged)
	}
}

func TestOfJobsThatCreateAJournalAtOnceOnlyOneDoesTheWork(t *testing.T) {
	for range 10 {
		var ran atomic.Int32
		var jobs sync.WaitGroup
		job := bulk.Job[int]{Describe: describe(bulk.Item{}), Journal: journalPath(t), Do: func(context.Context, int) error { ran.Add(1); return nil }}
		run := func() {
			if _, err := bulk.Run(t.Context(), upTo(1), job); err != nil && !errors.Is(err, bulk.ErrJournalBusy) {
				t.Error(err)
			}
		}
		for range 4 {
			jobs.Go(run)
		}
		jobs.Wait()
		run() // They may all have stood in each other's way.
		if files, _ := os.ReadDir(filepath.Dir(job.Journal)); ran.Load() != 1 || len(files) != 1 {
			t.Fatalf("the item ran %d times, and the folder has %v", ran.Load(), files)
		}
	}
}
