package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

func TestTheBaseRemembersHowAFileIsSynced(t *testing.T) {
	withRig(t, func(r *rig) {
		r.records.Paginate(1, fake.PageByCursor)
		r.write("links.csv", "Nazwa,notes,cost\na,private,secret\n")
		r.run(exitUsage, "sync links.csv").says("first sync needs --path and --key")
		r.run(exitOK, syncLinks+" --cursor next_cursor:cursor --column Nazwa=slug --ignore notes --ignore cost --overwrite"+deleting)

		r.write("links.csv", "Nazwa,notes,cost,more\nb,private,secret,private\nc,,,\n")
		const recalled = "Recalled from links.csv.base: --path /demo/records --key slug --cursor next_cursor:cursor --column Nazwa=slug --ignore notes --ignore cost\n"
		r.run(exitOK, "sync links.csv --ignore more").says(recalled).shows("2 done")
		r.run(exitOK, "sync links.csv --forget ignore=cost").shows("1 done")
		r.run(exitOK, "sync links.csv").says("--ignore more --ignore notes\n").shows("; 0 requests")
		r.wantWrites(`POST  {"slug":"a"}`, `POST  {"slug":"b"}`, `POST  {"slug":"c"}`, `PATCH /rec_2 {"cost":"secret"}`)
		r.run(exitUsage, "sync links.csv --forget delete").says(`"delete" is none`)
		r.run(exitUsage, "sync links.csv --forget cursor").says("next_cursor")
	})
}

func TestADryRunEndsBySayingWhichFlagsItDidNotRemember(t *testing.T) {
	const reminder = "These flags were not remembered, as this run stores nothing, so give them again when you sync: "
	withRig(t, func(r *rig) {
		endsWith := func(o output, flags string) {
			r.Helper()
			if !strings.HasSuffix("\n"+o.stderr, "\n"+reminder+flags+"\n") {
				r.Errorf("the last line does not name %s:\n%s", flags, o.stderr)
			}
		}
		r.write("links.csv", "slug,cost\na,1\n")
		endsWith(r.run(exitOK, syncLinks+" --dry-run"), "--path /demo/records --key slug")
		r.run(exitOK, syncLinks+" --ignore cost").hides(reminder)
		base := r.read("links.csv.base")

		r.write("links.csv", "slug,cost,notes\na,1,private\nb,2,private\n")
		endsWith(r.run(exitOK, "sync links.csv --ignore notes --dry-run"), "--ignore notes")
		endsWith(r.run(exitOK, "sync links.csv --ignore notes --dry-run --json"), "--ignore notes")
		endsWith(r.run(exitFailed, "sync links.csv --ignore notes --check"), "--ignore notes")
		endsWith(r.run(exitOK, "sync links.csv --forget ignore=cost --dry-run"), "--forget ignore=cost")
		r.run(exitOK, syncLinks+" --ignore cost --forget omit --dry-run").hides(reminder) // That changes nothing.
		r.run(exitUsage, "sync links.csv --ignore nots --dry-run").hides(reminder)
		if r.read("links.csv.base") != base {
			r.Error("the base has changed")
		}
	})
}

func TestForgettingAValueThatIsNotRememberedIsAnError(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("links.csv", "slug,notes\n")
		r.run(exitOK, syncLinks+" --ignore notes")
		r.write("links.csv", "slug,notes\na,public\n")
		r.run(exitUsage, "sync links.csv --forget ignore=nots").says("--ignore nots is not remembered", "only --ignore notes")
		r.run(exitUsage, "sync links.csv --forget omit=notes").says("--omit notes is not remembered")
		r.wantNoWrites()

		// A run that fails has still dropped it, so the same command would be refused.
		r.harbor.Inject(fake.Fault{Method: "POST", Path: demoPath, Status: 422})
		r.run(exitFailed, "sync links.csv --forget ignore=notes").says("again without --forget")
		r.run(exitOK, "sync links.csv --forget ignore").shows("1 done") // With no value, a script may keep it.
		r.wantRecords(1)
	})
}

func TestHistoryRefusesAFileThatIsNotThere(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("links.csv", "slug\na\n")
		r.run(exitOK, "history links.csv").says("no sync")
		r.run(exitOK, syncLinks)
		for _, rest := range []string{"", " --json", " MYEQYEOOH3EA"} {
			r.run(exitUsage, "history lnks.csv"+rest).says("there is no file lnks.csv").prints("")
		}
		for _, name := range []string{"links.csv", "links.csv.base"} { // The history outlasts both.
			r.must(os.Remove(name))
			r.run(exitOK, "history links.csv").shows(demoPath)
		}
	})
}

func TestAnIgnoredColumnMayGoButNotBeRenamed(t *testing.T) {
	withExport(t, func(r *rig) {
		r.edit(`"T1"`, `"T1","notes":"private"`)
		r.run(exitOK, "sync links.jsonl --key slug --ignore notes")
		r.edit(`"notes"`, `"remarks"`)
		r.run(exitUsage, "sync links.jsonl").says(`no column "notes"`)
		r.run(exitUsage, "list --out links.jsonl").says(`"remarks"`, "--overwrite")
		r.run(exitOK, "list --out links.jsonl --overwrite").says("Recalled from links.jsonl.base: --path /demo/records")
		r.run(exitOK, "sync links.jsonl")
		r.edit(`"T1"`, `"T1","notes":"private again"`)
		r.run(exitOK, "sync links.jsonl")
		r.wantNoWrites()
	})
}

func TestARenamedColumnIsNamedAnewOrForgotten(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("links.csv", "slug,Name,notes\na,A,private\n")
		r.run(exitOK, syncLinks+" --column Name=title --ignore notes")
		r.write("links.csv", "slug,Label,remarks\na,A,private\n")
		r.run(exitUsage, "sync links.csv --column Label=title").says(`no column "notes"`, `"remarks"`, "--forget")
		r.run(exitOK, "sync links.csv --column Label=title --ignore remarks")
		r.write("links.csv", "slug,title,remarks\na,A,private\n")
		r.run(exitUsage, "sync links.csv").says(`no column "Label"`, "--forget")
		r.run(exitOK, "sync links.csv --forget column=Label")
		r.wantWrites(`POST  {"slug":"a","title":"A"}`)
	})
}

func TestAFieldStaysWriteOnlyWhenAnExportRenamesItsColumn(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("links.jsonl", `{"slug":"a","Code":"first"}`)
		r.run(exitOK, "sync links.jsonl --path /demo/records --key slug --column Code=password --write-only Code")
		r.run(exitOK, "list --out links.jsonl --overwrite")
		r.edit("first", "second")
		r.run(exitOK, "sync links.jsonl").shows("1 done").hides("second")
	})
}

func TestAFileMayBeExportedFromTwoPathsInTurn(t *testing.T) {
	withExport(t, func(r *rig) {
		r.harbor.Collection("/demo/others")
		r.run(exitOK, `api POST /demo/others --data {"slug":"other"}`)
		r.run(exitOK, "list /demo/others --out links.jsonl")
		r.edit(`"other"`, `"mine"`)
		r.run(exitUsage, "list /demo/records --out links.jsonl")
		r.run(exitUsage, "sync links.jsonl").says("first sync needs --key,")
		r.run(exitOK, "sync links.jsonl --key slug")
		r.run(exitOK, "list /demo/records --out links.jsonl")
	})
}

func TestUndoGoesByTheHistoryOfItsKey(t *testing.T) {
	withExport(t, func(r *rig) {
		r.edit(`"T1"`, `"mine"`)
		r.run(exitOK, "sync links.jsonl --key slug")
		r.Setenv("LH_KEY_ID", secondKeyID)
		r.run(exitUsage, "undo links.jsonl").says("--adopt").hides("--restart")
		r.run(exitOK, "list --out links.jsonl") // After this the base knows only the second key.
		r.Setenv("LH_KEY_ID", fake.KeyID)
		r.run(exitOK, "undo links.jsonl").shows("1 done").hides("--to")
		r.run(exitOK, "undo links.jsonl").says("Nothing is left", "--to")
	})
}

func TestAnUndoCanDeleteAfterAFailure(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, row := range []string{"a", "b"} {
			r.write("links.csv", "slug\n"+row+"\n")
			r.run(exitOK, syncLinks+deleting)
		}
		refusal := fake.Fault{Method: "POST", Path: demoPath, Status: 403}
		r.harbor.Inject(refusal)
		r.run(exitFailed, "undo links.csv").says("--delete-after-failure")
		r.harbor.Inject(refusal)
		r.run(exitFailed, "undo links.csv --delete-after-failure")
		r.wantRecords(0)
	})
}

func TestTheRemedyForABaseOrAHistoryLosesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("links.csv.base", "<<<<<<< HEAD\n")
		r.run(exitUsage, "sync links.csv").says("remove it", "--ignore")
		r.write("links.csv.base", `{"harborkit_base":99}`)
		r.run(exitUsage, "sync links.csv").says("use that release").hides("remove")
		r.write("links.csv.base.history", `{"harborkit_history":99}`)
		r.run(exitUsage, "history links.csv").says("use that release").hides("remove")
	})
}

func TestARememberedSettingThatNoLongerFitsIsNotUsed(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("links.csv", "slug\ncaf\xe9\n")
		r.run(exitOK, syncLinks+" --encoding windows-1252 --unpaged --update-path "+demoPath+"/{id}")
		r.harbor.Collection("/demo/others")
		r.run(exitOK, "sync links.csv --path /demo/others --dry-run").hides("--update-path", "--unpaged")
		if out := r.run(exitOK, "sync links.csv --dry-run").stderr; !strings.Contains(out, "--update-path") {
			r.Error(out)
		}
		r.write("links.csv", "slug\ncafé\n")
		r.run(exitUsage, "sync links.csv").says("now looks like UTF-8")
		r.run(exitOK, "sync links.csv --encoding utf-8").shows("1 unchanged")
		r.run(exitOK, "sync links.csv").shows("1 unchanged")
	})
}

func TestHistoryListsTheSyncsAndUndoGoesBackToOne(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("links.csv", "slug,title\n")
		r.run(exitOK, "history links.csv --json").prints("[]\n")
		for _, rows := range []string{"a,A\nb,B\n", "a,A2\nb,B\n", "a,A2\n"} {
			r.write("links.csv", "slug,title\n"+rows)
			r.run(exitOK, syncLinks+deleting+" --budget-name shop")
		}
		syncs := decode[[]bulk.PastSync](r.T, r.run(exitOK, "history links.csv --json").stdout)
		r.run(exitOK, "history links.csv "+syncs[1].ID).prints("update \"a\" in /demo/records\n  title: \"A\" -> \"A2\"\n")
		r.run(exitOK, "history links.csv --json "+syncs[2].ID).shows(`"action":"delete"`, `{"field":"title","old":"B"}`)
		r.run(exitUsage, "history links.csv nonsense").says(`no sync "nonsense"`)
		r.run(exitUsage, "undo links.csv --to=").says("--to is empty")
		r.run(exitOK, "undo links.csv --json --to "+syncs[1].ID).shows(`"done":2`)

		r.Setenv("LH_KEY_ID", "")
		table := r.run(exitOK, "history links.csv").stdout
		if !regexp.MustCompile(`(?s)UNDONE\n\w{12} .* shop at .* 2 +0 +0 +no\n.* 0 +1 +0 +yes\n.* 0 +0 +1 +yes\n$`).MatchString(table) {
			r.Error(table)
		}
	})
}

func TestSyncsHelpHasEachFlagOnceWithTheEverydayOnesFirst(t *testing.T) {
	withRig(t, func(r *rig) {
		_, flags, _ := strings.Cut(r.run(exitOK, "sync --help").stdout, "Everyday flags:\n      --path path")
		newSyncCommand(new(app)).Flags().VisitAll(func(f *pflag.Flag) {
			if n := strings.Count(flags, "      --"+f.Name+" "); n != 1 && f.Name != "path" {
				r.Errorf("--%s is there %d times", f.Name, n)
			}
		})
	})
}

func TestALongPlanIsCutShortUnlessItIsADryRun(t *testing.T) {
	withRig(t, func(r *rig) {
		file := "slug\n"
		for n := range maxShown + 5 {
			file += fmt.Sprint("k", n, "\n")
		}
		r.write("links.csv", file)
		r.run(exitOK, syncLinks+" --dry-run").shows(`"k54"`)
		r.run(exitOK, syncLinks).shows(`"k49"`, "and 5 more, which --dry-run lists", "55 to create").hides(`"k50"`)
	})
}
