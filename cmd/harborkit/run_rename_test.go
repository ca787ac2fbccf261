package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit/fake"
)

// renameCalls renames old.jsonl to new.jsonl, and returns the journal that it leaves, and the name that this needs.
func (r *rig) renameCalls() (lost, wanted string) {
	r.Helper()
	r.must(os.Rename("old.jsonl", "new.jsonl"))
	journals, _ := filepath.Glob("old.jsonl.*.journal")
	return journals[0], strings.Replace(journals[0], "old", "new", 1)
}

func TestARenamedFileIsRefusedUntilItsJournalFollows(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("old.jsonl", posts(2))
		r.run(exitOK, "run old.jsonl")
		lost, wanted := r.renameCalls()
		for _, edited := range []string{posts(2), posts(1), strings.ReplaceAll(posts(3), ":", ": ")} {
			r.write("new.jsonl", edited)
			r.run(exitUsage, "run new.jsonl --dry-run").says(lost)
			r.run(exitUsage, "run new.jsonl").says("nothing was sent", lost, wanted, "--restart")
		}
		r.Setenv("LH_KEY_ID", secondKeyID)
		r.run(exitUsage, "run new.jsonl --adopt").says(lost)
		r.wantRecords(2)

		r.must(os.Rename(lost, wanted))
		r.run(exitOK, "run new.jsonl --adopt").prints("1 done, 2 skipped\n")
		r.wantRecords(3)
	})
}

func TestARenamedFileIsKnownByAnyWriteThatMayHaveBeenApplied(t *testing.T) {
	const named = `{"method":"POST","path":"` + demoPath + `","body":{"n":1},"id":"a"}`
	for name, change := range map[string]func(*rig){
		"edited under its id": func(r *rig) { r.write("new.jsonl", strings.Replace(named, `"n":1`, `"n":2`, 1)) },
		"over another file": func(r *rig) {
			r.write("new.jsonl", posts(1))
			r.run(exitOK, "run new.jsonl")
			r.write("new.jsonl", named)
		},
		"with a damaged journal": func(r *rig) {
			journals, _ := filepath.Glob("*.journal")
			r.write(journals[0], "half a journal")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.write("old.jsonl", named)
				r.harbor.Inject(fake.Fault{At: fake.AfterWrite, Drop: true})
				r.run(exitFailed, "run old.jsonl").shows("1 unknown")
				lost, _ := r.renameCalls()
				change(r)
				r.run(exitUsage, "run new.jsonl").says(lost, "--restart")
			})
		})
	}
}

func TestARenamedFileThatIsRestartedThenResumesAsUsual(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("old.jsonl", posts(2))
		r.run(exitOK, "run old.jsonl")
		r.renameCalls()
		r.harbor.Inject(fake.Fault{Status: http.StatusConflict})
		r.run(exitFailed, "run new.jsonl --restart").shows("1 done, 1 failed")
		r.run(exitOK, "run new.jsonl").prints("1 done, 1 skipped\n")
	})
}

func TestAFileThatIsRenamedInMidRunMustWait(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("old.jsonl", posts(2))
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: demoPath, Delay: 10 * time.Second})
		first := make(chan output)
		go func() { first <- r.run(exitOK, "run old.jsonl") }()
		synctest.Wait()
		lost, _ := r.renameCalls()
		r.run(exitTryLater, "run new.jsonl").says(lost, "in use")
		<-first
		r.wantRecords(2)
	})
}

func TestALostJournalHoldsUpNoOtherWork(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("old.jsonl", getPages+posts(1))
		r.run(exitOK, "run old.jsonl")
		r.write("copy.jsonl", getPages+posts(1))
		r.run(exitOK, "run copy.jsonl").prints("2 done\n")
		r.renameCalls()

		r.write("other.jsonl", getPages+strings.TrimPrefix(posts(2), posts(1)))
		r.run(exitOK, "run other.jsonl").prints("2 done\n")
		r.Setenv("LH_BASE_URL", "http://127.0.0.1:2") // The first run was a trial.
		r.run(exitOK, "run new.jsonl").prints("2 done\n")
	})
}
