package main

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/harborkit/harborkit/fake"
)

func TestAnEmptiedJournalIsRefusedUnlessTheUserNamedIt(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("calls.jsonl", posts(2))
		r.run(exitOK, "run calls.jsonl")
		journals, _ := filepath.Glob("*.journal")
		r.write(journals[0], "")
		for _, flags := range []string{"", " --dry-run", " --adopt"} {
			r.run(exitUsage, "run calls.jsonl"+flags).says(journals[0]+" is empty", "--restart")
		}
		r.wantRecords(2)
		r.run(exitOK, "run calls.jsonl --restart").prints("2 done\n")
		r.run(exitOK, "run calls.jsonl").shows("Nothing to do")

		r.write("named", "")
		r.run(exitOK, "run calls.jsonl --journal named").prints("2 done\n")
	})
}

func TestADamagedJournalIsKeptAndTheWayOnIsNamed(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("calls.jsonl", posts(2))
		r.write("named", "half a journal")
		r.run(exitUsage, "run calls.jsonl --journal named --restart").says("damaged", "delete it")
		r.wantRecords(0)
	})
}

func TestRestartForgetsNothingUntilTheKeyIsAccepted(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("calls.jsonl", posts(2))
		r.run(exitOK, "run calls.jsonl")
		t.Setenv("LH_KEY_SECRET", "mistyped")
		r.run(exitUsage, "run calls.jsonl --restart").says("401")
		t.Setenv("LH_KEY_SECRET", fake.KeySecret)
		r.run(exitOK, "run calls.jsonl").shows("Nothing to do")

		r.harbor.Inject(fake.Fault{Path: "/v1/token", Status: http.StatusServiceUnavailable, Times: 1000})
		r.run(exitTryLater, "run calls.jsonl --restart --store none").says("To resume, run the same command again.")
		r.harbor.ClearFaults()
		r.run(exitOK, "run calls.jsonl").shows("Nothing to do")
		r.wantRecords(2)
	})
}
