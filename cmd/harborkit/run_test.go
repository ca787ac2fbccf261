package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

func TestRunResumesFromAnywhere(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("job/calls.jsonl", posts(2))
		r.run(exitOK, "run job/calls.jsonl --dry-run --responses job/responses").
			prints("planned line 1: POST /demo/records\nplanned line 2: POST /demo/records\n2 planned; 2 requests\n")
		if entries, _ := os.ReadDir("job"); len(entries) != 1 || r.harbor.Stats().Requests > 0 {
			r.Errorf("the dry run sent a request, or left %v", entries)
		}
		r.run(exitOK, "run job/calls.jsonl --responses responses").prints("2 done\n")

		r.must(os.Rename("job", "moved"))
		t.Setenv("HARBORKIT_CACHE_DIR", t.TempDir())
		t.Chdir("moved")
		r.run(exitOK, "run calls.jsonl").shows("Nothing to do: all 2", "--restart").hides("note")
		r.write("calls.jsonl", posts(3))
		r.run(exitOK, "run calls.jsonl --responses ../responses").prints("1 done, 2 skipped\n")
		r.wantRecords(3)
		if responses := r.read("../responses"); strings.Count(responses, `"status":201`) != 3 {
			r.Errorf("the responses are %s", responses)
		}
		r.run(exitOK, "run calls.jsonl --restart").prints("3 done\n")
	})
}

func TestATrialAndTheRealRunEachResume(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("calls.jsonl", posts(2))
		r.run(exitOK, "run calls.jsonl")
		trial, _ := filepath.Glob("*.journal")
		t.Setenv("LH_BASE_URL", "http://127.0.0.1:2")
		r.run(exitOK, "run calls.jsonl").prints("2 done\n")
		r.run(exitOK, "run calls.jsonl").shows("Nothing to do")
		r.run(exitUsage, "run calls.jsonl --journal "+trial[0]).says("another base URL or key")
		t.Setenv("LH_BASE_URL", "http://127.0.0.1:1")
		r.run(exitOK, "run calls.jsonl").shows("Nothing to do")
	})
}

func TestANewKeyNeitherSkipsNorDoublesInSilence(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("calls.jsonl", posts(2))
		r.run(exitOK, "run calls.jsonl")
		r.write("calls.jsonl", posts(3))
		t.Setenv("LH_KEY_ID", secondKeyID)
		r.run(exitUsage, "run calls.jsonl").says("another base URL or key", "--adopt", "--journal")
		r.run(exitUsage, "run calls.jsonl --adopt --restart")
		r.run(exitOK, "run calls.jsonl --adopt").prints("1 done, 2 skipped\n")
		r.run(exitOK, "run calls.jsonl").shows("Nothing to do")
		r.wantRecords(3)
	})
}

func TestTheWholeFileIsCheckedFirst(t *testing.T) {
	withRig(t, func(r *rig) {
		r.stdin = posts(5) + `{"method":"GET","paht":"/a"}`
		r.run(exitUsage, "run - --journal j").says("standard input", `line 6: unknown field "paht"`)
		r.wantRecords(0)
		r.stdin = posts(5)
		r.run(exitOK, "run - --journal j").prints("5 done\n")
	})
}

func TestFailuresAreListedAndRetried(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("calls.jsonl", posts(3))
		r.harbor.Inject(
			fake.Fault{Status: http.StatusUnprocessableEntity, Body: `{"error":"validation_failed","details":{"field":"n"}}`},
			fake.Fault{Status: http.StatusBadGateway})
		r.run(exitFailed, "run calls.jsonl").
			shows("failed line 1: POST /demo/records: 422", `{"field":"n"}`, "unknown line 2: ", "1 done, 1 failed, 1 unknown\n").
			says("--rerun-unknown", "To retry only what failed")
		r.run(exitFailed, "run calls.jsonl --json").
			shows(`{"total":3,"done":1,"skipped":1,"planned":0,"failed":0,"blocked":0,"unknown":1,"partial":0,"edited":0,"left":0,"journal":"calls.jsonl.`,
				`"items":[{"line":1,"method":"POST","path":"/demo/records","outcome":"done"},{"line":2,"method":"POST","path":"/demo/records","outcome":"unknown","error":"`)
		r.run(exitOK, "run calls.jsonl --rerun-unknown").prints("1 done, 2 skipped\n")
		r.wantRecords(3)
	})
}

func TestArrivedSettlesOneOfIdenticalLines(t *testing.T) {
	withRig(t, func(r *rig) {
		call := strings.TrimSpace(posts(1))
		r.write("calls.jsonl", call+call+call)
		r.harbor.Inject(fake.Fault{At: fake.AfterWrite, Drop: true}, fake.Fault{Status: http.StatusBadGateway})
		r.run(exitFailed, "run calls.jsonl").shows("1 done, 2 unknown").says("--arrived")
		r.run(exitUsage, "run calls.jsonl --arrived 1").says("several calls")

		r.write("calls.jsonl", strings.Repeat(posts(1), 3))
		r.run(exitUsage, "run calls.jsonl --arrived 1,3 --rerun-unknown").says("line 3 cannot")
		r.harbor.Inject(fake.Fault{Status: http.StatusConflict})
		r.run(exitFailed, "run calls.jsonl --arrived 1 --rerun-unknown").says("again without --arrived and --rerun-unknown.")
		r.run(exitOK, "run calls.jsonl --rerun-unknown").prints("1 done, 2 skipped\n")
		r.wantRecords(3)
		r.run(exitOK, "run calls.jsonl --dry-run --json").shows(`"requests":0,"wait_seconds":0,`)
	})
}

func TestAPartialCallGetsAdvice(t *testing.T) {
	withRig(t, func(r *rig) {
		r.harbor.Handle("/big", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 2000)) }))
		r.write("calls.jsonl", `{"method":"POST","path":"/big"}`)
		r.options = append(r.options, harborkit.WithMaxResponseBytes(1000))
		r.run(exitFailed, "run calls.jsonl").shows("partial line 1: POST /big: applied").says("--arrived").hides("WithMax")
		r.run(exitOK, "run calls.jsonl --arrived 1")
	})
}

func TestCtrlC(t *testing.T) {
	for name, tc := range map[string]struct {
		signals         []os.Signal
		summary, resume string
		code            int
	}{
		"once lets the call finish": {[]os.Signal{os.Interrupt}, "1 done, 2 left to do", "2 done, 1 skipped", exitOK},
		"a closed terminal too":     {[]os.Signal{syscall.SIGHUP, syscall.SIGHUP}, "1 done, 2 left to do", "2 done, 1 skipped", exitOK},
		"twice cuts it off":         {[]os.Signal{os.Interrupt, os.Interrupt}, "1 unknown, 2 left to do", "2 done, 1 unknown", exitFailed},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.write("calls.jsonl", posts(3))
				r.harbor.Inject(fake.Fault{At: fake.AfterWrite, Delay: 10 * time.Second})
				for i, sig := range tc.signals {
					time.AfterFunc(time.Duration(i+1)*time.Second, func() { r.signals <- sig })
				}
				r.run(exitInterrupted, "run calls.jsonl --restart").shows(tc.summary).
					says("Stopping", "To resume, run the same command again without --restart.")
				r.run(tc.code, "run calls.jsonl").shows(tc.resume)
				r.wantRecords(3)
			})
		})
	}
}

func TestASecondRunOfAFileIsRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("calls.jsonl", posts(1))
		r.harbor.Inject(fake.Fault{Delay: 10 * time.Second})
		var first sync.WaitGroup
		first.Go(func() { r.run(exitOK, "run calls.jsonl") })
		time.Sleep(time.Second)
		r.run(exitTryLater, "run calls.jsonl").prints("").says("in use by another job")
		first.Wait()
		r.wantRecords(1)
	})
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestOutputThatCannotBeWritten(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("calls.jsonl", posts(3))
		r.stdout = failingWriter{syscall.EPIPE}
		r.run(exitOK, "run calls.jsonl").hides("pipe")
		r.stdout = failingWriter{syscall.ENOSPC}
		r.run(exitFailed, "run calls.jsonl").says("printing the result").hides("--help")
		r.wantRecords(3)
	})
}

func TestAFullDiskStopsAJobThatSavesResponses(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip(err)
	}
	withRig(t, func(r *rig) {
		r.write("calls.jsonl", posts(3))
		r.run(exitFailed, "run calls.jsonl --responses /dev/full").prints("1 done, 2 left to do\n").says("saving responses")
	})
}
