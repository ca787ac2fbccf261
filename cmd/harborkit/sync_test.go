package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit/fake"
)

const syncLinks = "sync links.csv --path " + demoPath + " --key slug"

func (r *rig) seed(records ...string) {
	r.Helper()
	for _, record := range records {
		r.must(r.records.Seed(json.RawMessage(record)))
	}
}

func (r *rig) wantNoWrites() {
	r.Helper()
	for _, call := range r.harbor.Calls() {
		if call.Method != http.MethodGet && strings.HasPrefix(call.Path, demoPath) {
			r.Errorf("the server saw %s %s", call.Method, call.Path)
		}
	}
}

func TestSyncShowsItsPlanAndThenAppliesIt(t *testing.T) {
	withRig(t, func(r *rig) {
		r.seed(`{"slug":"a","title":"старый","note":"kept"}`, `{"slug":"extra"}`, `{}`)
		r.write("links.csv", "slug,title,note\na,新\x1b,\nb,B,\n")
		const line = syncLinks + " --overwrite --delete --max-deletes 1"
		digest := decode[struct{ Digest string }](r.T, r.run(exitOK, line+" --dry-run --json").stdout).Digest
		r.run(exitOK, line+" --dry-run").says("Comparing links.csv with " + demoPath + " at http://127.0.0.1:1, as the key " + fake.KeyID).prints(`create "b" in /demo/records
  slug: "b"
  title: "B"
update "a" in /demo/records
  title: "старый" -> "新\u001b"
delete "extra" in /demo/records
1 to create, 1 to update, 1 to delete, 0 unchanged; 3 requests, 0s of waiting for budget
Records left alone as they have no key: 1
Empty cells whose field keeps its value: 1
To set those fields to null, add --clear-empty.
To apply this plan and no other: --expect ` + digest + "\n")
		r.run(exitOK, line+" --dry-run --json").shows(`"planned":3`, `"requests":3,"wait_seconds":0,"conflict":0,"creates":1,"updates":1,"deletes":1`,
			`"keyless":1,"uncleared":1,"hidden":0`, `"key":"a","fields":[{"field":"title","old":"старый","new":"新\u001b"}],"outcome":"planned"`)
		r.wantNoWrites()
		if files, _ := filepath.Glob("links.csv.*"); files != nil {
			r.Errorf("a dry run left %v", files)
		}

		r.run(exitOK, line+" --expect "+digest).shows(`delete "extra"`, "3 done")
		r.run(exitOK, line).shows("2 unchanged; 0 requests")
		r.run(exitOK, line+" --clear-empty --json").shows(`"done":1`, `"row":2`, `"new":null`)
	})
}

func TestSyncWritesNothingUnlessAllIsWell(t *testing.T) {
	withRig(t, func(r *rig) {
		r.seed(`{"slug":"a","n":1}`, `{"slug":"b"}`, `{"slug":"c"}`)
		for _, c := range []struct{ file, flags, says string }{
			{"slug\nnew\nnew\n", "", `row 3, column "slug"`},
			{"slug,n\nnew,one\n", "", `row 2, column "n": "one": it is not a number`},
			{"slug\ncaf\xe9\n", "", "--encoding"},
			{"", "", "the file is empty"},
			{"slug,v\na,1\n", " --overwrite --id-field uid", "--id-field"},
			{"slug\nnew\n", " --delete", "--max-deletes"},
			{"slug\nnew\n", " --overwrite --delete --max-deletes 2", "the plan has 3, and the limit is 2"},
			{"slug\nnew\n", " --overwrite --delete --max-deletes 2 --dry-run", "raise --max-deletes"},
			{"slug\nnew\n", " --update-path /one", "--update-path"},
			{"slug\nnew\n", " --sheet One", "--sheet"},
			{"slug\nnew\n", " --workers 0", "--workers"},
			{"slug\nnew\n", " --restart --adopt", "both --adopt and --restart"},
			{"slug\nnew\n", " --expect=", "--expect is empty"},
			{"slug\nnew\n", " --ignore notes", "which --ignore names"},
			{"slug\nnew\n", " --column title", "HEADER=FIELD"},
			{"slug\nnew\n", " --base links.csv", "the base links.csv: it is damaged"},
		} {
			r.write("links.csv", c.file)
			r.run(exitUsage, syncLinks+c.flags).says(c.says).hides("Options.", "Syncer.")
		}
		r.seed(`{"slug":"b"}`)
		r.run(exitUsage, syncLinks).says(`"b"`, "--skip-duplicates")
		r.records.Paginate(2, fake.PageByNumber)
		r.run(exitUsage, syncLinks+" --skip-duplicates").says("has_more", "--page-param")
		r.wantNoWrites()
		r.run(exitOK, syncLinks+" --skip-duplicates --page-param page").shows("1 done")
	})
}

func TestAFailedSyncNamesItsRowAndGoesOn(t *testing.T) {
	withRig(t, func(r *rig) {
		r.seed(`{"slug":"extra"}`)
		r.stdin = "Our links\nslug\ncaf\xe9\nb\n"
		const line = "sync - --path " + demoPath + " --key slug --encoding latin1 --delete --max-deletes 1"
		refusal := fake.Fault{Method: "POST", Status: 422, Body: `{"error":"validation_failed","details":{"field":"slug"}}`}
		r.harbor.Inject(refusal)
		r.run(exitFailed, line).shows(`failed row 3: create "café"`, `{"field":"slug"}`, `blocked: delete "extra"`, "1 done, 1 failed, 1 blocked").
			says("--delete-after-failure", "run the same command again")
		r.harbor.Inject(refusal)
		r.run(exitFailed, line+" --delete-after-failure --json").shows(`"done":1`, `"row":3`, `"outcome":"failed"`)
		r.wantRecords(1)
	})
}

func TestASecondSyncMustWaitAndFinishesAnInterruptedOne(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("links.csv", "slug\na\nb\nc\n")
		r.harbor.Inject(fake.Fault{Method: "POST", At: fake.AfterWrite, Delay: 10 * time.Second})
		first := make(chan output)
		go func() { first <- r.run(exitInterrupted, syncLinks) }()
		synctest.Wait()
		r.run(exitTryLater, syncLinks).says("another sync")
		r.signals <- os.Interrupt
		r.signals <- os.Interrupt
		(<-first).shows(`unknown row 2: create "a"`, "2 left to do").says("To resume")
		r.run(exitOK, syncLinks).shows("1 unchanged", "2 done")
		r.wantRecords(3)
	})
}

const syncAll = " --path " + demoPath + " --key slug --clear-empty --delete --max-deletes 9"

// listInEveryFormat saves the listing in array.json, and in the files that it returns.
func (r *rig) listInEveryFormat() []string {
	r.Helper()
	r.write("printed.jsonl", r.run(exitOK, "list "+demoPath).stdout)
	r.write("array.json", r.run(exitOK, "list --json "+demoPath).stdout)
	r.run(exitOK, "list "+demoPath+" --out saved.jsonl").shows("saved.jsonl")
	r.run(exitOK, "list "+demoPath+" --out saved.XLSX --json").shows(`"out":"saved.XLSX"`)
	return []string{"printed.jsonl", "saved.jsonl", "saved.XLSX"}
}

func TestAFileWithNoTextDeletesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		files := r.listInEveryFormat()
		r.run(exitOK, "sync array.json"+syncAll).shows("; 0 requests")
		r.seed(`{"slug":"a"}`)
		for _, file := range files {
			r.run(exitUsage, "sync "+file+syncAll).says("the file is empty")
		}
		r.wantNoWrites()
	})
}

func TestSyncingWhatListWroteMakesNoWrite(t *testing.T) {
	withRig(t, func(r *rig) {
		records := []string{`{"id":1,"n":12345678901234567890,"slug":"=a"}`, `{"id":2,"slug":"007","tags":["é"]}`}
		r.seed(records...)
		r.records.Paginate(1, fake.PageByLink)
		for _, file := range append(r.listInEveryFormat(), "array.json") {
			r.run(exitOK, "sync "+file+syncAll).shows("; 0 requests")
		}
		r.run(exitOK, "list "+demoPath).prints(strings.Join(records, "\n") + "\n")
		r.wantNoWrites()
	})
}

func TestListSavesAllOrNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.seed(`{"a":"`+strings.Repeat("x", 40_000)+`"}`, `{}`)
		r.records.Paginate(1, fake.PageByOffset)
		r.write("old.xlsx", "precious")
		r.run(exitUsage, "list "+demoPath).prints("").says("--offset-param")
		r.run(exitUsage, "list "+demoPath+" --out old.xlsx").says(`"total" says that there are 2`)
		r.run(exitFailed, "list "+demoPath+" --out old.xlsx --offset-param offset").says(`record 1, field "a"`)
		r.run(exitUsage, "list "+demoPath+" --out links.csv").says(".xlsx or .jsonl")
		r.run(exitUsage, "list "+demoPath+" --out nowhere/links.xlsx").says("nowhere")
		if got := r.read("old.xlsx"); got != "precious" {
			r.Errorf("the old file became %.20q", got)
		}
	})
}
