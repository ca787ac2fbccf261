package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/internal/filestate"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/pgtest"
	"github.com/harborkit/harborkit/store"
)

// withEachJournal is withRig twice: with the journal in a file of its own, and in a State.
func withEachJournal(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	t.Run("file", func(t *testing.T) { withRig(t, test) })
	t.Run("state", func(t *testing.T) {
		withRig(t, func(t *testing.T, r *rig) {
			r.job.State = newLogState(t)
			test(t, r)
		})
	})
}

// A logState keeps each name in a file with logSuffix, where a test can copy it as a crash would leave it.
type logState struct {
	store.State
	failure atomic.Pointer[error] // of every Append, once it is set
}

const logSuffix = ".log"

func newLogState(t *testing.T) *logState { return &logState{State: filestate.For(nil, t.TempDir())} }

func (s *logState) Read(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	return s.State.Read(ctx, name+logSuffix, offset)
}

func (s *logState) Lock(ctx context.Context, name, scope string) (store.Turn, error) {
	turn, err := s.State.Lock(ctx, name, scope)
	return logTurn{turn, s}, err
}

type logTurn struct {
	store.Turn
	state *logState
}

func (t logTurn) Append(ctx context.Context, name string, data []byte) (int64, error) {
	if err := t.state.failure.Load(); err != nil {
		return 0, *err
	}
	return t.Turn.Append(ctx, name+logSuffix, data)
}

func (t logTurn) Swap(ctx context.Context, name string, old, data []byte) (bool, error) {
	return t.Turn.Swap(ctx, name+logSuffix, old, data)
}

// journalFile returns the file that holds a job's journal.
func journalFile[T any](job bulk.Job[T]) string {
	if job.State != nil {
		return job.Journal + logSuffix
	}
	return job.Journal
}

func readJournal[T any](t *testing.T, job bulk.Job[T]) []byte {
	t.Helper()
	return readFile(t, journalFile(job))
}

// useCopy gives the job a new journal, which holds data.
func useCopy[T any](t *testing.T, job *bulk.Job[T], data []byte) {
	t.Helper()
	job.Journal = journalPath(t)
	must(t, os.WriteFile(journalFile(*job), data, 0o600))
}

// readJobs returns what a journal holds. It plays a log into the buckets that a file would have.
func readJobs(t *testing.T, job bulk.Job[int]) buckets {
	t.Helper()
	if job.State == nil {
		return readBuckets(t, job.Journal)
	}
	meta := map[string]string{"format": "1"}
	items := map[string]string{}
	var aside map[string]string
	for line := range strings.Lines(string(readJournal(t, job))) {
		words := strings.Fields(line)
		switch words[1] {
		case "header":
			meta["header"] = words[2]
		case "put":
			delete(items, words[2])
			if len(words) > 3 {
				items[words[2]] = words[3]
			}
		case "set-aside":
			meta["old-header"] = meta["header"]
			aside = items
			items = map[string]string{}
		case "put-back":
			meta["header"] = meta["old-header"]
			items = aside
			delete(meta, "old-header")
		case "forget":
			delete(meta, "old-header")
		}
	}
	return buckets{"harborkit-bulk": meta, "items": items}
}

func TestAStateNeedsAJournalsName(t *testing.T) {
	_, err := bulk.Run(t.Context(), upTo(1), bulk.Job[int]{Describe: describe(bulk.Item{}), Do: succeed, State: newLogState(t)})
	wantText(t, fmt.Sprint(err), "needs a name for its Journal")
}

func TestAJournalThatIsOnlyInAFileIsNotStartedAfreshInAState(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.run(2, bulk.Counts{Done: 2}, nil)
		r.job.State = newLogState(t)
		for _, r.job.DryRun = range []bool{true, false} {
			_, err := bulk.Run(t.Context(), upTo(2), r.job)
			if !errors.Is(err, bulk.ErrJournalInFile) || exists(journalFile(r.job)) {
				t.Fatalf("got %v", err)
			}
			wantText(t, err.Error(), r.job.Journal, "finish that job with no state", "Restart")
		}
		r.wantStored(1, 2)

		r.job.Restart = true
		r.run(2, bulk.Counts{Done: 2}, nil)
		r.job.Restart = false
		r.run(2, bulk.Counts{Skipped: 2}, nil)
	})
}

func TestNothingIsSentThatTheJournalCannotRecord(t *testing.T) {
	for cause, tryLater := range map[error]bool{errBroken: false, store.ErrUnavailable: true, store.ErrTurnLost: true} {
		withRig(t, func(t *testing.T, r *rig) {
			state := newLogState(t)
			r.job.State = state
			r.job.Do = func(ctx context.Context, n int) error {
				state.failure.Store(&cause)
				return r.create(ctx, n)
			}
			report, err := bulk.Run(t.Context(), upTo(2), r.job)
			if !errors.Is(err, cause) || errors.Is(err, bulk.ErrTryLater) != tryLater || strings.Count(err.Error(), r.job.Journal) != 1 {
				t.Errorf("got %v, want %v, and the journal named once", err, cause)
			}
			if report.Ended() != 0 {
				t.Errorf("%v; want nothing done", report)
			}
			r.wantStored()

			state.failure.Store(nil)
			r.job.Do = r.create
			r.run(2, bulk.Counts{Done: 2}, nil)
		})
	}
}

func TestARestartThatRecordedNothingSaysSo(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		state := newLogState(t)
		r.job.State = state
		r.run(2, bulk.Counts{Done: 2}, nil)
		r.job.Restart = true
		r.job.Do = func(ctx context.Context, n int) error {
			state.failure.Store(&store.ErrUnavailable)
			return r.create(ctx, n)
		}
		if r.run(2, bulk.Counts{}, bulk.ErrTryLater).Restarted {
			t.Error("it is said to have restarted")
		}
		state.failure.Store(nil)
		r.job.Restart = false
		r.run(2, bulk.Counts{Skipped: 2}, nil)
	})
}

// A mortalState can end the last turn that it gave, as if that run had frozen past its lease.
type mortalState struct {
	store.State
	mu   sync.Mutex
	last store.Turn
}

func (s *mortalState) Lock(ctx context.Context, name, scope string) (store.Turn, error) {
	turn, err := s.State.Lock(ctx, name, scope)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.last = turn
	}
	return turn, err
}

func (s *mortalState) loseTurn() {
	s.mu.Lock()
	defer s.mu.Unlock()
	pgtest.Kill(s.last)
}

func TestAJobInPostgreSQL(t *testing.T) {
	bridge := pgtest.Start(t).Bridge(t)
	for name, test := range map[string]func(*testing.T, *rig, *mortalState){
		"resumes, and keeps a second run out":            testResumesInState,
		"sends nothing once it has lost its turn":        testLostTurn,
		"does not even retry once it has lost its turn":  testLostTurnBeforeARetry,
		"waits before it reruns what a lost run sent":    testOutwaitsALostRun,
		"does not wait for a run that was lost long ago": testLostLongAgo,
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				state := &mortalState{State: bridge.NewState()}
				r.job.State = state
				r.job.Journal = "nightly\x00job"
				test(t, r, state)
			})
		})
	}
}

func testResumesInState(t *testing.T, r *rig, _ *mortalState) {
	r.spendBudget()
	r.server.Inject(lostResponse)
	wait := start(t.Context(), upTo(5), r.job)
	r.run(5, bulk.Counts{}, bulk.ErrTryLater)
	wantEnd(t, wait, bulk.Counts{Done: 4, Unknown: 1}, bulk.ErrIncomplete)
	r.run(6, bulk.Counts{Skipped: 4, Unknown: 1, Done: 1}, bulk.ErrIncomplete)
	r.wantStored(1, 2, 3, 4, 5, 6)
}

func testLostTurn(t *testing.T, r *rig, state *mortalState) {
	r.spendBudget()
	frozen := start(t.Context(), upTo(5), r.job)
	state.loseTurn()
	successor := start(t.Context(), upTo(5), r.job)
	wantEnd(t, frozen, bulk.Counts{}, bulk.ErrTryLater)
	wantEnd(t, successor, bulk.Counts{Done: 5}, nil)
	r.wantStored(1, 2, 3, 4, 5)
}

// The item is already recorded as sent, so only the check before each attempt can stop it.
func testLostTurnBeforeARetry(t *testing.T, r *rig, state *mortalState) {
	r.job.Do = r.createRepeatably
	r.server.Inject(fake.Fault{Status: 502, RetryAfter: time.Minute})
	frozen := start(t.Context(), upTo(1), r.job)
	time.Sleep(time.Second)
	state.loseTurn()
	wantEnd(t, frozen, bulk.Counts{}, store.ErrTurnLost)
	r.wantStored()
}

// loseARunInItsFirstWrite leaves item 1 sent, by a run that has just lost its turn.
func loseARunInItsFirstWrite(t *testing.T, r *rig, state *mortalState) {
	r.job.Workers = 1
	r.server.Inject(fake.Fault{Delay: time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	lost := start(ctx, upTo(2), r.job)
	time.Sleep(time.Second)
	state.loseTurn()
	cancel()
	wantEnd(t, lost, bulk.Counts{Unknown: 1}, context.Canceled)
}

func testOutwaitsALostRun(t *testing.T, r *rig, state *mortalState) {
	loseARunInItsFirstWrite(t, r, state)
	lostAt := time.Now()
	time.Sleep(10 * time.Second)
	r.run(1, bulk.Counts{Unknown: 1}, bulk.ErrIncomplete) // Reporting it needs no wait.

	r.job.Workers, r.job.RerunUnknown = 2, true
	stopped := r.job
	stop := make(chan struct{})
	stopped.Stop = stop
	wait := start(t.Context(), upTo(1), stopped)
	close(stop)
	wantEnd(t, wait, bulk.Counts{}, bulk.ErrStopped)

	began := map[int]time.Duration{}
	var last bulk.Progress
	r.job.OnResult = func(n int, _ bulk.Result) { began[n] = time.Since(lostAt).Truncate(time.Second) }
	r.job.OnProgress = func(p bulk.Progress) {
		if p.WaitReason == bulk.WaitTurn {
			last = p
		}
	}
	r.run(2, bulk.Counts{Done: 2}, nil)
	if began[1] != 30*time.Second || began[2] != 10*time.Second || last.WaitUntil.Sub(lostAt) != 30*time.Second {
		t.Errorf("the items ran at %v, and the wait was until %v", began, last.WaitUntil)
	}
}

func testLostLongAgo(t *testing.T, r *rig, state *mortalState) {
	loseARunInItsFirstWrite(t, r, state)
	time.Sleep(time.Minute)
	r.job.RerunUnknown = true
	began := time.Now()
	r.run(2, bulk.Counts{Done: 2}, nil)
	if took := time.Since(began); took >= time.Second {
		t.Errorf("it took %v", took)
	}
}
