package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/fake"
)

const (
	exportLinks = "list " + demoPath + " --out links.jsonl"
	syncExport  = "sync links.jsonl --path " + demoPath + " --key slug"
	deleting    = " --delete --max-deletes 5"
)

// withExport begins with three links, exported to links.jsonl.
func withExport(t *testing.T, test func(*rig)) {
	withRig(t, func(r *rig) {
		for i, slug := range []string{"a", "b", "c"} {
			r.seed(fmt.Sprintf(`{"id":%d,"slug":%q,"title":"T%[1]d","clicks":0}`, i+1, slug))
		}
		r.run(exitOK, exportLinks)
		test(r)
	})
}

func (r *rig) edit(old, replacement string) {
	r.Helper()
	text := r.read("links.jsonl")
	if !strings.Contains(text, old) {
		r.Fatalf("no %q in %s", old, text)
	}
	r.write("links.jsonl", strings.Replace(text, old, replacement, 1))
}

func (r *rig) wantWrites(want ...string) {
	r.Helper()
	var got []string
	for _, call := range r.harbor.Calls() {
		if call.Method != http.MethodGet && strings.HasPrefix(call.Path, demoPath) {
			got = append(got, strings.TrimSpace(call.Method+" "+strings.TrimPrefix(call.Path, demoPath)+" "+call.Body))
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("the writes were %q, want %q", got, want)
	}
}

func TestOthersChangesSurviveASync(t *testing.T) {
	withExport(t, func(r *rig) {
		r.records.SetRules(fake.Rules{ReadOnly: []string{"clicks"}})
		r.must(r.records.Edit("1", fake.Record{"clicks": 1}))
		r.must(r.records.Edit("2", fake.Record{"title": "theirs"}))
		r.must(r.records.Remove("3"))
		r.seed(`{"slug":"added"}`)
		r.edit("T1", "mine")
		for range 2 {
			r.run(exitOK, syncExport+deleting).shows(`title: "T2" -> "theirs"`, `keep "c" in /demo/records: not listed`, `"added"`)
		}
		r.wantWrites(`PATCH /1 {"title":"mine"}`)
	})
}

func TestAChangedKeyRenamesItsRecord(t *testing.T) {
	withExport(t, func(r *rig) {
		r.edit(`"a"`, `"renamed"`)
		r.run(exitOK, syncExport+deleting)
		r.run(exitOK, syncExport+" --check")
		r.edit(`"id":2`, `"id":1`)
		r.run(exitUsage, syncExport).says(`the id "1" is in row 1 too`)
		r.wantWrites(`PATCH /1 {"slug":"renamed"}`)
	})
}

func TestAConflictLeavesItsRowAndTheRestGoOn(t *testing.T) {
	withExport(t, func(r *rig) {
		r.must(r.records.Edit("1", fake.Record{"title": "theirs"}))
		r.edit("T1", "mine")
		r.edit("T2", "new")
		const shown = `title: was "T1", yours "mine", theirs "theirs"`
		r.run(exitFailed, syncExport+" --dry-run").shows(shown)
		r.run(exitFailed, syncExport).shows(shown, "1 done, 1 conflict").says("--force-conflicts")
		r.run(exitFailed, syncExport+" --json").shows(`"conflict":1`, `"base":"T1","old":"theirs","new":"mine"`)
		r.run(exitOK, syncExport+" --force-conflicts")
		r.wantWrites(`PATCH /2 {"title":"new"}`, `PATCH /1 {"title":"mine"}`)
	})
}

func TestWhatTheServerNormalisesIsNotedOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.records.SetRules(fake.Rules{Check: func(record, _ fake.Record) error {
			record["slug"], record["url"] = strings.ToLower(fmt.Sprint(record["slug"])), fmt.Sprint(record["url"], "/")
			return nil
		}})
		r.write("links.csv", "slug,url\nSpring-Sale,https://example.com\n")
		r.run(exitOK, syncLinks).shows("stored in another form", `"https://example.com" -> "https://example.com/"`)
		r.run(exitOK, syncLinks+deleting).shows("1 unchanged; 0 requests").hides("another form")
		r.run(exitOK, syncLinks+" --check")
		r.wantRecords(1)
	})
}

func TestAValueThatDoesNotStayFailsItsRow(t *testing.T) {
	withRig(t, func(r *rig) {
		r.seed(`{"id":1,"slug":"a","position":1}`, `{"id":2,"slug":"b","position":2}`)
		r.records.SetRules(fake.Rules{Check: func(record, _ fake.Record) error {
			if delete(record, "titel"); record["slug"] == "b" {
				return r.records.Edit("1", fake.Record{"position": 9})
			}
			return nil
		}})
		r.write("links.csv", "slug,position\na,1\nb,2\n")
		r.run(exitOK, syncLinks)
		r.write("links.csv", "slug,position,titel\na,2,\nb,1,\nc,,C\n")
		r.run(exitFailed, syncLinks+" --workers 1").shows("1 done, 2 failed",
			`failed row 2: update "a" in /demo/records: field "position": the server stored 2, but it has moved to 9`,
			`failed row 4: create "c" in /demo/records: field "titel": the server did not store it`)
		r.run(exitFailed, syncLinks).shows("2 conflict", "titel: ", "position: ").says("--write-only", "--accept-stored")
		r.wantRecords(3)
	})
}

func TestAnotherKeyIsRefusedUntilItIsExplained(t *testing.T) {
	withExport(t, func(r *rig) {
		other := r.harbor.AddWorkspace("other")
		other.AddKey("other-key", fake.KeySecret)
		theirs := other.Collection(demoPath)
		r.write("links.csv", "slug,title\na,new\n")
		r.run(exitOK, syncLinks+" --overwrite")

		r.Setenv("LH_KEY_ID", "other-key")
		r.run(exitUsage, syncLinks).says("links.csv.base", "--adopt", "--restart")
		r.run(exitUsage, syncExport).says("another API key")
		r.run(exitUsage, "undo links.csv").says("another API key")
		if len(theirs.Records()) != 0 {
			r.Fatal("the other workspace was written to")
		}
		r.run(exitOK, syncLinks+" --restart").shows("1 done")

		r.must(r.records.Edit("1", fake.Record{"title": "theirs"}))
		r.Setenv("LH_KEY_ID", secondKeyID)
		r.run(exitOK, syncLinks+" --adopt").shows("changed on the server")
		for _, key := range []string{fake.KeyID, secondKeyID, "other-key"} {
			r.Setenv("LH_KEY_ID", key)
			r.run(exitOK, syncLinks).shows("; 0 requests")
		}
	})
}

func TestOnlyTheReviewedPlanIsApplied(t *testing.T) {
	withExport(t, func(r *rig) {
		r.write("links.csv", "slug\na\nb\n")
		const line = syncLinks + deleting + " --overwrite"
		digest := decode[struct{ Digest string }](r.T, r.run(exitOK, line+" --dry-run --json").stdout).Digest
		r.seed(`{"slug":"added"}`)
		r.run(exitUsage, line+" --expect "+digest).says("nothing was written")
		r.wantNoWrites()
	})
}

func TestCheckNamesWhatDiffersOnEitherSide(t *testing.T) {
	withExport(t, func(r *rig) {
		r.run(exitOK, syncExport+" --check")
		r.must(r.records.Edit("2", fake.Record{"title": "theirs"}))
		r.run(exitFailed, syncExport+" --check").shows(`keep "b"`)
		r.edit("T1", "mine")
		r.edit(`{"clicks":0,"id":3,"slug":"c","title":"T3"}`, "")
		r.run(exitFailed, syncExport+" --check").shows(`update "a"`, `keep "b"`, `"c" in /demo/records: not in the file`).says(": 3")
		r.wantNoWrites()
	})
}

func TestAnExportOfUnknownAgeWritesNothing(t *testing.T) {
	withExport(t, func(r *rig) {
		r.must(os.Rename("links.jsonl.base", "elsewhere"))
		r.must(r.records.Remove("3"))
		r.edit("T1", "mine")
		for range 2 {
			r.run(exitFailed, syncExport).shows("2 conflict").says("--base", "--overwrite")
		}
		r.run(exitOK, syncExport+" --base elsewhere").shows("1 done")
		r.run(exitOK, syncExport+" --overwrite").shows(`create "c"`, "1 done")
	})
}

func TestAnOlderWorkbookIsNotTakenForTheLatestExport(t *testing.T) {
	withExport(t, func(r *rig) {
		const export, line = "list " + demoPath + " --out links.xlsx", "sync links.xlsx --path " + demoPath + " --key slug"
		r.run(exitOK, export)
		older := r.read("links.xlsx")
		r.must(r.records.Edit("2", fake.Record{"title": "theirs"}))
		r.run(exitOK, line).shows("changed on the server").says(`sheet "Sheet1"`)
		r.run(exitOK, export)
		r.write("links.xlsx", older)
		r.run(exitFailed, line).says("--overwrite")
		r.wantNoWrites()
	})
}

func TestListKeepsEditsThatAreNotSynced(t *testing.T) {
	withExport(t, func(r *rig) {
		r.write("links.jsonl", strings.ReplaceAll(r.read("links.jsonl"), "\n", "\r\n"))
		r.run(exitOK, exportLinks)
		for _, edit := range [][2]string{{"T1", "mine"}, {"\n", "\n" + `{"slug":"new"}` + "\n"}, {`{"clicks":0,"id":3,"slug":"c","title":"T3"}`, ""}} {
			r.edit(edit[0], edit[1])
			r.run(exitUsage, exportLinks).says("not synced", "--overwrite")
			r.run(exitOK, syncExport)
			r.run(exitOK, exportLinks)
		}
		r.edit("mine", "discarded")
		r.run(exitOK, exportLinks+" --overwrite")
		r.run(exitOK, syncExport+" --check")

		var edited strings.Builder
		r.must(sheet.WriteWorkbook(&edited, []json.RawMessage{[]byte(`{"id":1,"slug":"a","title":"edited"}`)}))
		r.run(exitOK, "list "+demoPath+" --out links.xlsx")
		r.write("links.xlsx", edited.String())
		r.run(exitUsage, "list "+demoPath+" --out links.xlsx").says("not synced")
	})
}

func TestUndoReversesTheLastSyncAndKeepsOthersWork(t *testing.T) {
	withExport(t, func(r *rig) {
		r.run(exitUsage, "undo links.jsonl").says("nothing to undo")
		r.records.SetRules(fake.Rules{ReadOnly: []string{"clicks"}})
		r.edit("T1", "mine")
		r.edit(`{"clicks":0,"id":3,"slug":"c","title":"T3"}`, `{"slug":"d"}`)
		r.run(exitOK, syncExport+deleting).shows("3 done")
		r.run(exitOK, syncExport+deleting).shows("; 0 requests")
		r.must(r.records.Edit("2", fake.Record{"title": "theirs"}))

		r.run(exitOK, "undo links.jsonl --dry-run").shows(`create "c"`, `title: "mine" -> "T1"`, `delete "d"`)
		r.run(exitFailed, "undo links.jsonl").shows(`failed: create "c"`)
		r.run(exitOK, "undo links.jsonl --ignore clicks").shows("2 done")
		r.run(exitOK, "undo links.jsonl --ignore clicks").shows("; 0 requests")
		r.run(exitOK, "list "+demoPath).shows(`"T1"`, `"theirs"`, `"T3"`).hides(`"d"`)
		r.run(exitOK, syncExport+deleting).shows("3 done")
	})
}

func TestTwoRowsSwapTheirKeys(t *testing.T) {
	withExport(t, func(r *rig) {
		r.edit(`"b"`, `"a"`)
		r.edit(`"a"`, `"b"`)
		r.records.SetRules(fake.Rules{Unique: []string{"slug"}})
		r.run(exitFailed, syncExport).shows("2 conflict", "two different records")
		r.run(exitFailed, syncExport+" --force-conflicts").shows("a spare key")
		r.records.SetRules(fake.Rules{})
		r.run(exitOK, syncExport+" --force-conflicts")
		r.wantWrites(`PATCH /1 {"slug":"b"}`, `PATCH /1 {"slug":"b"}`, `PATCH /2 {"slug":"a"}`)
		r.run(exitOK, syncExport+" --check")
	})
}

func TestTheTimeOfOurOwnUpdateIsNobodysChange(t *testing.T) {
	withRig(t, func(r *rig) {
		r.seed(`{"id":1,"slug":"a","title":"T1","updated_at":"1999-01-01T00:00:00Z"}`)
		r.seed(`{"id":2,"slug":"b","title":"B","updated_at":null}`)
		r.records.SetRules(fake.Rules{ReadOnly: []string{"updated_at"}, Check: func(record, _ fake.Record) error {
			record["updated_at"] = time.Now().Format(time.RFC3339)
			return nil
		}})
		r.run(exitOK, exportLinks)
		r.edit(`"B"`, `"mine"`)
		for n := 1; n <= 2; n++ {
			r.edit(fmt.Sprint("T", n), fmt.Sprint("T", n+1))
			r.run(exitOK, syncExport)
			r.run(exitOK, syncExport+" --check")
		}
		_, rest, _ := strings.Cut(r.read("links.jsonl"), "\n")
		r.write("links.jsonl", rest)
		r.run(exitOK, syncExport+deleting).shows(`delete "a"`)
	})
}

func TestAFieldOfOnlyTheRemovedLineIsStillAColumn(t *testing.T) {
	withExport(t, func(r *rig) {
		r.must(r.records.Edit("1", fake.Record{"note": "old"}))
		r.run(exitOK, exportLinks)
		r.must(r.records.Edit("1", fake.Record{"note": "theirs"}))
		_, rest, _ := strings.Cut(r.read("links.jsonl"), "\n")
		r.write("links.jsonl", rest)
		r.run(exitFailed, syncExport+deleting).shows(`note: was "old"`)
		r.run(exitOK, syncExport+deleting+" --force-conflicts")
		r.run(exitOK, "undo links.jsonl").shows(`note: "theirs"`)
	})
}
