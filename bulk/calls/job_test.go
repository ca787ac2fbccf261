package calls_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/calls"
	"github.com/harborkit/harborkit/bulk/internal/filestate"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/store"
)

// A rig has a server that notes the bodies sent below /r/, and refuses the body "bad".
type rig struct {
	*testing.T
	client  *harborkit.LinkHarbor
	server  *fake.LinkHarbor
	journal string
	err     error // of the last run

	workers       int
	dryRun, adopt bool
	state         bulk.State

	mu     sync.Mutex
	bodies []string
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, journal: filepath.Join(t.TempDir(), "journal")}
		r.client, r.server = harbortest.LinkHarbor(t)
		r.server.Handle("/r/", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			if string(body) == `"bad"` {
				http.Error(w, "no", http.StatusUnprocessableEntity)
				return
			}
			if string(body) == `"slow"` {
				time.Sleep(time.Second)
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			r.bodies = append(r.bodies, string(body))
			_, _ = w.Write(body)
		}))
		test(r)
	})
}

// run runs lines of the form "METHOD PATH BODY [ID]", and checks the counts and the bodies that arrive.
func (r *rig) run(opts calls.Options, lines []string, want bulk.Counts, bodies ...string) {
	r.Helper()
	var file strings.Builder
	for _, line := range lines {
		f := append(strings.Fields(line), "null")
		fmt.Fprintf(&file, `{"method":%q,"path":%q,"body":%s,"id":%s}`+"\n", f[0], f[1], f[2], f[3])
	}
	list := read(r.T, file.String())
	job, err := calls.Job(r.client, list, opts)
	if err != nil {
		r.Fatal(err)
	}
	job.Journal = r.journal
	job.Workers = r.workers
	job.DryRun = r.dryRun
	job.Adopt = r.adopt
	job.State = r.state
	r.bodies = nil
	report, err := bulk.Run(r.Context(), bulk.Values(list), job)
	r.err = err
	if report.Counts != want || report.Total != len(lines) || !slices.Equal(r.bodies, bodies) {
		r.Errorf("got %v (%v) and the bodies %v; want %+v and %v", report, err, r.bodies, want, bodies)
	}
}

func TestEditingAFileRerunsNoOtherLine(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(calls.Options{}, []string{"POST /r/ 1", "POST /r/ 1", `POST /r/ "bad"`, "POST /r/ 2"}, bulk.Counts{Done: 3, Failed: 1}, "1", "1", "2")
		r.run(calls.Options{}, []string{"POST /r/ 0", "POST /r/ 2", "POST /r/ 1", "POST /r/ 1", "POST /r/ 3", "POST /r/ 1"},
			bulk.Counts{Done: 3, Skipped: 3}, "0", "3", "1")
	})
}

func TestAnEditedCallWithAnIDIsSentOnlyIfRepeatable(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(calls.Options{}, []string{"POST /r/ 1 1", "PUT /r/ 2 2"}, bulk.Counts{Done: 2}, "1", "2")
		r.run(calls.Options{}, []string{"POST /r/ 3 1", "PUT /r/x 4 2"}, bulk.Counts{Done: 1, Edited: 1}, "4")
		r.run(calls.Options{Repeatable: true}, []string{"POST /r/ 3 1"}, bulk.Counts{Done: 1}, "3")
	})
}

func TestCallsToOnePathKeepTheirOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(calls.Options{}, []string{"PUT /r/ 0"}, bulk.Counts{Done: 1}, "0") // A client's first call goes alone.
		r.run(calls.Options{}, []string{`PUT /r/a "slow"`, "PUT r/%61?x=1 1", "PUT /r/b 2"}, bulk.Counts{Done: 3}, "2", `"slow"`, "1")
	})
}

func TestAChangeWaitsForAFailedCallToItsPath(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(calls.Options{}, []string{`PUT /r/a "bad"`, "PATCH /r/a 2"}, bulk.Counts{Failed: 1, Blocked: 1})
		r.run(calls.Options{}, []string{"PUT /r/a 1", "PATCH /r/a 2"}, bulk.Counts{Done: 2}, "1", "2")
	})
}

func TestWhatIsResentAfterAServerError(t *testing.T) {
	for _, tc := range []struct {
		method             string
		repeatable, resent bool
	}{{"POST", false, false}, {"PATCH", false, false}, {"POST", true, true}, {"PUT", false, true}} {
		withRig(t, func(r *rig) {
			r.server.Inject(fake.Fault{At: fake.AfterWrite, Status: http.StatusBadGateway})
			opts, lines := calls.Options{Repeatable: tc.repeatable}, []string{tc.method + " /r/ 1"}
			if tc.resent {
				r.run(opts, lines, bulk.Counts{Done: 1}, "1", "1")
				return
			}
			r.run(opts, lines, bulk.Counts{Unknown: 1}, "1")
			r.run(opts, lines, bulk.Counts{Unknown: 1})
		})
	}
}

func TestTheLogAddsEachResponseAfterATornLine(t *testing.T) {
	withRig(t, func(r *rig) {
		path := filepath.Join(r.TempDir(), "responses")
		if err := os.WriteFile(path, []byte(`{"line":1,"met`), 0o600); err != nil {
			r.Fatal(err)
		}
		log, err := calls.OpenLog(path)
		if err != nil {
			r.Fatal(err)
		}
		big := `{"n":12345678901234567890123}`
		r.run(calls.Options{Responses: log}, []string{"POST /r/ " + big + ` "a"`, `POST /r/ "bad"`}, bulk.Counts{Done: 1, Failed: 1}, big)
		got, err := os.ReadFile(path)
		want := `{"line":1,"met
{"line":1,"id":"a","method":"POST","path":"/r/","status":200,"body":{"n":12345678901234567890123}}
{"line":2,"method":"POST","path":"/r/","status":422,"text":"no\n"}
`
		if err := errors.Join(err, log.Close()); err != nil || string(got) != want {
			r.Errorf("got %s%v", got, err)
		}
	})
}

func TestTheJobStopsOnceTheLogHasFailed(t *testing.T) {
	withRig(t, func(r *rig) {
		log, err := calls.OpenLog(filepath.Join(r.TempDir(), "responses"))
		if err != nil || log.Close() != nil {
			r.Fatal(err)
		}
		lines := []string{"POST /r/ 1", "POST /r/ 2"}
		r.run(calls.Options{Responses: log}, lines, bulk.Counts{Done: 1}, "1")
		if !errors.Is(r.err, bulk.ErrFatal) || !errors.Is(r.err, os.ErrClosed) || !strings.Contains(r.err.Error(), "at line 2: ") {
			r.Errorf("the job's error is %v", r.err)
		}
		r.run(calls.Options{}, lines, bulk.Counts{Done: 1, Skipped: 1}, "2")
	})
}

func TestA404EndsADeleteOnlyIfItMayHaveArrived(t *testing.T) {
	withRig(t, func(r *rig) {
		if err := r.server.Collection("/c").Seed(map[string]int{"id": 1}, map[string]int{"id": 2}); err != nil {
			r.Fatal(err)
		}
		r.run(calls.Options{}, []string{"DELETE /c/9 null"}, bulk.Counts{Failed: 1})
		r.run(calls.Options{}, []string{"DELETE /c/9 null"}, bulk.Counts{Failed: 1})

		r.server.Inject(fake.Fault{At: fake.AfterWrite, Drop: true})
		r.run(calls.Options{}, []string{"DELETE /c/1 null"}, bulk.Counts{Done: 1})

		r.server.Inject(fake.Fault{Method: "DELETE", At: fake.AfterWrite, Drop: true, Times: 5})
		r.run(calls.Options{}, []string{"DELETE /c/2 null"}, bulk.Counts{Failed: 1})
		r.run(calls.Options{}, []string{"DELETE /c/2 null"}, bulk.Counts{Done: 1})
	})
}

func TestJournalPath(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	file, link := filepath.Join(dir, "calls.jsonl"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(file, nil, 0o600), os.Symlink(file, link)); err != nil {
		t.Skip(err)
	}
	const base = "https://dock.at-harbor.com"
	want := file + ".c8ccab58.journal" // Every release must find it.
	for _, name := range []string{file, link} {
		if got, err := calls.JournalPath(name, base); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, want)
		}
	}
	if got, err := calls.JournalPath(dir, base); err == nil {
		t.Errorf("a folder has the journal %s", got)
	}
}

func TestACallIsSentAgainOnceARemovedOneHasOverwrittenIt(t *testing.T) {
	type run struct {
		file   string // lines, with | between them
		bodies string // that arrive
	}
	for name, runs := range map[string][]run{
		"on, off and on": {
			{"PATCH /r/a 1", "1"}, {"PATCH /r/a 0", "0"}, {"PATCH /r/a 1", "1"}, {"PATCH /r/a 1", ""}, {"PATCH /r/a 0", "0"},
		},
		"any write, with any query": {
			{"PUT /r/a 1", "1"}, {"POST /r/%61?x=1 2", "2"}, {"PUT /r/a 1", "1"}, {"DELETE /r/a 3", "3"}, {"PUT /r/a 1", "1"}, {"DELETE /r/a 3", "3"},
		},
		"a last line that is removed":  {{"PUT /r/a 1|PUT /r/a 2", "1 2"}, {"PUT /r/a 1", "1"}},
		"the later calls follow":       {{"PATCH /r/a 1|PATCH /r/a 2|PATCH /r/a 3", "1 2 3"}, {"PATCH /r/a 1|PATCH /r/a 3", "1 3"}, {"PATCH /r/a 1|PATCH /r/a 3", ""}},
		"a call that moves to another": {{"PUT /r/a 1|PUT /r/a 2 7", "1 2"}, {"PUT /r/a 1|PUT /r/b 2 7", "1 2"}},

		"not by an earlier call":     {{"PUT /r/a 1|PUT /r/a 2", "1 2"}, {"PUT /r/a 2", ""}},
		"not by one that is there":   {{"PUT /r/a 1|PUT /r/a 2", "1 2"}, {"PUT /r/a 2|PUT /r/a 1", ""}},
		"not by one that is edited":  {{"PUT /r/a 1|PUT /r/a 2 7", "1 2"}, {"PUT /r/a 1|PUT /r/a 3 7", "3"}},
		"not by the same call":       {{"PATCH /r/a 1|PATCH /r/a 1", "1 1"}, {"PATCH /r/a 1", ""}},
		"not by another path's":      {{"PUT /r/a 1", "1"}, {"PUT /r/b 2", "2"}, {"PUT /r/a 1", ""}},
		"not by a read":              {{"PUT /r/a 1|GET /r/a 2", "1 2"}, {"PUT /r/a 1", ""}},
		"not a POST":                 {{"POST /r/ 1|POST /r/ 2", "1 2"}, {"POST /r/ 1", ""}},
		"not what was deleted since": {{"PATCH /r/a 1|PATCH /r/a 2|DELETE /r/a 3", "1 2 3"}, {"PATCH /r/a 1|DELETE /r/a 3", ""}},

		"not a DELETE of what was posted since":  {{"DELETE /r/a 0|POST /r/a 1|POST /r/a 2", "0 1 2"}, {"DELETE /r/a 0|POST /r/a 1|POST /r/a 3", "3"}},
		"not a PUT over what was posted since":   {{"PUT /r/a 0|POST /r/a 1|POST /r/a 2", "0 1 2"}, {"PUT /r/a 0|POST /r/a 1", ""}},
		"nor one that follows":                   {{"PATCH /r/a 1|PATCH /r/a 2|PUT /r/a 3|POST /r/a 4", "1 2 3 4"}, {"PATCH /r/a 1|PUT /r/a 3|POST /r/a 4", ""}},
		"not a DELETE of what was put below it":  {{"DELETE /r/a/ 0|PUT /r/a/ 1|PUT /r/a/b/c 2", "0 1 2"}, {"DELETE /r/a/ 0|PUT /r/a/ 3|PUT /r/a/b/c 2", "3"}},
		"but a PUT above a POST":                 {{"PUT /r/a 1|POST /r/a/b 2", "1 2"}, {"PUT /r/a 0|POST /r/a/b 2", "0"}, {"PUT /r/a 1|POST /r/a/b 2", "1"}},
		"and a PATCH before a POST":              {{"PATCH /r/a 1|POST /r/a 2", "1 2"}, {"PATCH /r/a 0|POST /r/a 2", "0"}, {"PATCH /r/a 1|POST /r/a 2", "1"}},
		"and a DELETE before a POST that is new": {{"DELETE /r/a 0|POST /r/a 1", "0 1"}, {"DELETE /r/a 0|POST /r/a 2", "0 2"}},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.workers = 1
				for _, each := range runs {
					lines, bodies := strings.Split(each.file, "|"), strings.Fields(each.bodies)
					r.run(calls.Options{}, lines, bulk.Counts{Done: len(bodies), Skipped: len(lines) - len(bodies)}, bodies...)
				}
			})
		})
	}
}

func TestOnlyACallThatMayHaveArrivedOverwrites(t *testing.T) {
	withRig(t, func(r *rig) {
		on := []string{"PATCH /r/a 1"}
		r.run(calls.Options{}, on, bulk.Counts{Done: 1}, "1")
		r.run(calls.Options{}, []string{`PATCH /r/a "bad"`}, bulk.Counts{Failed: 1})
		r.run(calls.Options{}, on, bulk.Counts{Skipped: 1})

		r.server.Inject(fake.Fault{At: fake.AfterWrite, Drop: true})
		r.run(calls.Options{}, []string{"PATCH /r/a 0"}, bulk.Counts{Unknown: 1}, "0")
		r.dryRun = true
		r.run(calls.Options{}, on, bulk.Counts{Planned: 1})
		r.dryRun = false
		r.run(calls.Options{}, on, bulk.Counts{Done: 1}, "1")
	})
}

func TestCallsThatAreToBeSentAgainOutliveAFailedRun(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(calls.Options{}, []string{"PUT /r/a 1", "PUT /r/a 2", "PUT /r/a 3"}, bulk.Counts{Done: 3}, "1", "2", "3")
		r.run(calls.Options{}, []string{"PUT /r/a 1", `PUT /r/a "bad"`, "PUT /r/a 3"}, bulk.Counts{Done: 1, Failed: 1, Blocked: 1}, "1")
		r.run(calls.Options{}, []string{"PUT /r/a 1", "PUT /r/a 3"}, bulk.Counts{Done: 1, Skipped: 1}, "3")
	})
}

// A failingState refuses every append after the first few.
type failingState struct {
	store.State
	appendsLeft int
}

func (s *failingState) Lock(ctx context.Context, name, scope string) (store.Turn, error) {
	turn, err := s.State.Lock(ctx, name, scope)
	return failingTurn{turn, s}, err
}

type failingTurn struct {
	store.Turn
	state *failingState
}

func (t failingTurn) Append(ctx context.Context, name string, data []byte) (int64, error) {
	if t.state.appendsLeft == 0 {
		return 0, store.ErrTurnLost
	}
	t.state.appendsLeft--
	return t.Turn.Append(ctx, name, data)
}

func TestCallsThatAreToBeSentAgainOutliveACrashWhileThatIsRecorded(t *testing.T) {
	withRig(t, func(r *rig) {
		var before, after, beforeBodies, afterBodies []string
		for i := range 100 {
			call := func(body string) string { return fmt.Sprintf("PATCH /r/%d %s", i, body) }
			before = append(before, call("1"), call("2"), call("3"))
			beforeBodies = append(beforeBodies, "1", "2", "3")
			after = append(after, call("1"), call("3"))
			afterBodies = append(afterBodies, "1", "3")
		}
		state := filestate.For(r.client, "")
		r.workers = 1
		r.state = state
		r.run(calls.Options{}, before, bulk.Counts{Done: 300}, beforeBodies...)
		r.state = &failingState{State: state, appendsLeft: 2}
		r.run(calls.Options{}, after, bulk.Counts{})
		r.state = state
		r.run(calls.Options{}, after, bulk.Counts{Done: 200}, afterBodies...)
	})
}

// The first release kept neither the path of a call nor its turn.
func TestAJournalOfTheFirstReleaseResumes(t *testing.T) {
	withRig(t, func(r *rig) {
		old, err := os.ReadFile("testdata/first-release.bolt")
		if err := errors.Join(err, os.WriteFile(r.journal, old, 0o600)); err != nil {
			r.Fatal(err)
		}
		r.adopt = true
		done := []string{"POST /r/ 1", "PATCH /r/a 1", "PUT /r/b 1 7"}
		r.run(calls.Options{}, done, bulk.Counts{Skipped: 3})
		r.run(calls.Options{}, []string{"PATCH /r/a 0"}, bulk.Counts{Done: 1}, "0")
		r.run(calls.Options{}, done, bulk.Counts{Done: 1, Skipped: 2}, "1")
	})
}

// Journals hold these notes, so they must never change.
func TestTheNoteOfACall(t *testing.T) {
	withRig(t, func(r *rig) {
		list := read(r.T, `{"method":"PUT","path":"/r/%61?x=1"} {"method":"GET","path":"/r/a"}`)
		job, err := calls.Job(r.client, list, calls.Options{})
		if err != nil {
			r.Fatal(err)
		}
		digest := strings.Split(list[0].Key, ":")[1]
		want := fmt.Sprintf("%.16x %s", sha256.Sum256([]byte("/r/a")), digest)
		if put, get := job.Describe(list[0]).Note, job.Describe(list[1]).Note; put != want || get != "" {
			r.Errorf("got %q and %q, want %q and none", put, get, want)
		}
	})
}
