package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/pgtest"
)

// These are subtests of TestState.

const syncInState = syncLinks + " --base links"

// baseCommands are all that use a base, each without its name.
func baseCommands() []string {
	return []string{syncLinks, "undo links.csv", "history links.csv", "list " + demoPath + " --out links.jsonl"}
}

// newMachine moves to an empty folder and an empty cache.
func (r *rig) newMachine() {
	r.Chdir(r.TempDir())
	r.Setenv("HARBORKIT_CACHE_DIR", r.TempDir())
}

// syncElsewhere runs a command on a new machine that holds only links.csv, and checks that it leaves nothing beside that.
func (r *rig) syncElsewhere(code int, file, line string) output {
	r.Helper()
	r.newMachine()
	r.write("links.csv", file)
	out := r.run(code, line)
	if files, _ := os.ReadDir("."); len(files) != 1 {
		r.Errorf("%s left %v", line, files)
	}
	return out
}

// onServer returns the server's records, as if they were printed.
func (r *rig) onServer() output {
	return output{t: r.T, stdout: fmt.Sprintf("%s", r.records.Records())}
}

func testPriceGoesBack(r *rig, url string) {
	r.syncElsewhere(exitOK, "slug,price:number,notes\nmug,10,ours\n", syncInState+" --ignore notes").shows("1 to create")
	r.syncElsewhere(exitOK, "slug,price:number,notes\nmug,7,ours\n", "sync links.csv --base links").
		says("Recalled from links: --path " + demoPath + " --key slug --ignore notes").shows("price: 10 -> 7")
	r.Setenv("HARBORKIT_STATE", "")
	r.syncElsewhere(exitOK, "slug,price:number,notes\nmug,10,ours\n", "sync links.csv --base links --state "+url).
		shows("price: 7 -> 10").hides(pgtest.Password)
	r.onServer().prints(`[{"id":"rec_1","price":10,"slug":"mug"}]`)

	// Another name is another base, though the file's name is the same.
	r.syncElsewhere(exitFailed, "slug,price:number\nmug,3\n", syncLinks+" --base theirs --state "+url).shows("1 in conflict").hides(pgtest.Password)
	r.onServer().shows(`"price":10`)
}

func testUndoElsewhere(r *rig, _ string) {
	r.syncElsewhere(exitOK, "slug,title\na,1\n", syncInState)
	r.syncElsewhere(exitOK, "slug,title\na,2\nb,2\n", syncInState)

	r.newMachine() // It lacks even the file.
	syncs := decode[[]bulk.PastSync](r.T, r.run(exitOK, "history links.csv --base links --json").stdout)
	if len(syncs) != 2 || syncs[1].Creates != 1 || syncs[1].Updates != 1 {
		r.Fatalf("the history is %+v", syncs)
	}
	r.run(exitOK, "history links.csv --base links "+syncs[1].ID).shows(`title: "1" -> "2"`)
	r.run(exitOK, "undo links.csv --base links").shows("2 done")
	r.onServer().prints(`[{"id":"rec_1","slug":"a","title":"1"}]`)

	r.newMachine()
	r.run(exitOK, "history links.csv --base links").shows(" yes\n")
	r.run(exitOK, "history elsewhere.csv --base links").shows(" yes\n")
	r.run(exitUsage, "history lnks.csv --base lnks").says("there is no file lnks.csv")
	r.run(exitUsage, "undo links.csv --base theirs").says("nothing to undo")
}

func testExportElsewhere(r *rig, _ string) {
	r.seed(`{"slug":"a","title":"old"}`, `{"slug":"b","title":"old"}`)
	r.newMachine()
	r.run(exitOK, "list "+demoPath+" --out links.jsonl --base links")
	if files, _ := os.ReadDir("."); len(files) != 1 {
		r.Errorf("the export left %v", files)
	}
	edited := strings.Replace(r.read("links.jsonl"), "old", "ours", 1)
	r.must(r.records.Edit("rec_2", fake.Record{"title": "theirs"}))

	r.newMachine()
	r.write("links.jsonl", edited)
	r.run(exitUsage, "list --out links.jsonl --base links").says("edits that are not synced")
	r.run(exitOK, "sync links.jsonl --key slug --base links").shows("1 to update", "1 changed by others and kept")

	r.newMachine()
	r.run(exitOK, "list --out links.jsonl --base links").says("Recalled from links: --path " + demoPath)
	output{t: r.T, stdout: r.read("links.jsonl")}.shows("ours", "theirs")
}

func testSyncNeedsAName(r *rig, _ string) {
	for _, line := range baseCommands() {
		r.syncElsewhere(exitUsage, "slug\na\n", line).says("with a state, --base is needed too")
	}
	r.wantNoCalls()
	r.run(exitOK, "list "+demoPath)
}

func (r *rig) wantNoCalls() {
	r.Helper()
	if calls := r.harbor.Calls(); len(calls) > 0 {
		r.Errorf("the server saw %v", calls)
	}
}

func testSecondSync(r *rig, _ string) {
	var holding atomic.Bool
	held, release := make(chan struct{}), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPost && req.URL.Path == demoPath && holding.CompareAndSwap(true, false) {
			close(held)
			<-release
		}
		r.harbor.ServeHTTP(w, req)
	}))
	defer server.Close()
	r.Setenv("LH_BASE_URL", server.URL)
	r.syncElsewhere(exitOK, "slug\na\n", syncInState)

	holding.Store(true)
	r.write("links.csv", "slug\na\nb\n")
	var first sync.WaitGroup
	first.Go(func() { r.run(exitOK, syncInState) })
	<-held
	for _, line := range []string{syncInState, syncLinks + " --base theirs", "undo links.csv --base links", "list --out links.jsonl --base links"} {
		r.syncElsewhere(exitTryLater, "slug\na\nb\n", line).says("another sync").hides(pgtest.Password)
	}
	r.run(exitOK, "history links.csv --base links")
	close(release)
	first.Wait()

	r.run(exitOK, syncInState).shows("2 unchanged")
	r.wantRecords(2)
}

func testBaseInAFile(r *rig, _ string) {
	r.write("links.csv", "slug,title\na,1\nb,1\nc,1\n")
	r.run(exitOK, syncLinks+" --state none")
	onDisk := r.read("links.csv.base")
	r.must(r.records.Edit("rec_1", fake.Record{"title": "theirs"}))

	r.write("links.csv", "slug,title\na,1\nb,1\nd,1\n")
	r.run(exitUsage, "sync links.csv --base links").says("needs --path and --key")
	r.run(exitFailed, syncInState+" --delete --max-deletes 9").says("The file links.csv.base is not imported").
		shows("1 to create, 0 to update, 0 to delete, 1 unchanged, 1 in conflict")
	r.onServer().shows("theirs")
	r.wantRecords(4)
	r.run(exitFailed, "sync links.csv --base links").hides("not imported")
	if r.read("links.csv.base") != onDisk {
		r.Error("the base in the file has changed")
	}
}

func testPrivateColumnsOfABaseInAFile(r *rig, url string) {
	const private = " --ignore notes --write-only pin"
	r.write("links.csv", "slug,notes,pin\n")
	r.run(exitOK, syncLinks+private+" --state none --base named")
	r.run(exitOK, syncLinks+private+" --state none")
	r.write("links.csv", "slug,notes,pin\na,private,sesame\n")

	r.run(exitUsage, syncInState).says("links.csv.base remembers"+private, "--forget", "--state none")
	r.run(exitUsage, syncInState+" --ignore notes --dry-run").says("remembers --write-only pin,").hides("sesame")
	r.run(exitOK, syncInState+" --write-only pin --forget ignore=notes --dry-run").shows("private")
	r.must(os.Remove("links.csv.base"))
	r.run(exitUsage, syncLinks+" --base named").says("named remembers" + private)
	r.wantNoWrites()

	r.run(exitOK, syncLinks+" --base named"+private).hides("sesame")
	r.onServer().hides("private")
	r.stored(url).hides("sesame", "private")
}

func testSyncWithUnusableDatabase(r *rig, url string) {
	wrong := strings.Replace(url, pgtest.Password, "sesame", 1)
	down := "postgres://admin:sesame@" + hangUp(r.T, nil) + "/db"
	for _, line := range baseCommands() {
		line += " --base links --verbose --state "
		r.syncElsewhere(exitUsage, "slug\na\n", line+wrong).says("refused the user or the password").hides("sesame")
		r.syncElsewhere(exitTryLater, "slug\na\n", line+down).says("the state cannot be reached").hides("sesame")
	}
	r.wantNoCalls()

	r.syncElsewhere(exitOK, "slug\n", syncInState)
	r.sql(url, `CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
		CREATE TRIGGER fail BEFORE INSERT ON harborkit_pieces FOR EACH ROW WHEN (NEW.data LIKE '{"write"%') EXECUTE FUNCTION fail()`)
	r.syncElsewhere(exitFailed, "slug\na\n", syncInState+" --state "+url).says("the database is full").hides(pgtest.Password)

	r.sql(url, "UPDATE harborkit_format SET version = 2")
	r.run(exitUsage, syncInState).says("from a later release")
	r.wantNoWrites()
}

func testNoCredentialInBase(r *rig, url string) {
	var token atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		token.Store(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
		r.harbor.ServeHTTP(w, req)
	}))
	defer server.Close()
	r.Setenv("LH_BASE_URL", server.URL)

	r.syncElsewhere(exitOK, "slug,title\na,Mug\n", syncInState+" --state "+url)
	r.run(exitOK, "list --out links.jsonl --base links")
	r.run(exitOK, "undo links.csv --base links")
	r.stored(url).shows("harborkit_base", "harborkit_history", "Mug").hides(fake.KeyID, fake.KeySecret, pgtest.Password, fmt.Sprint(token.Load()))
}

func testOddNamesAndKeys(r *rig, _ string) {
	const line = "sync links.jsonl --path " + demoPath + " --key slug --base "
	const name = "';DROP/**/TABLE/**/harborkit_values;--\x00\xff"
	r.write("links.jsonl", `{"slug":"a\u0000';--","title":"\u0000"}`)
	r.run(exitOK, line+name+"1").shows("1 done")
	r.write("links.jsonl", `{"slug":"a\u0000';--","title":"\u0000\u0000"}`)
	r.run(exitFailed, line+name+"2").shows("1 in conflict") // The names differ only after the NUL.
	r.run(exitOK, line+name+"1").shows("1 to update").hides("\x00")
	r.run(exitOK, "undo links.jsonl --base "+name+"1").hides("\x00")
	r.onServer().prints(`[{"id":"rec_1","slug":"a\u0000';--","title":"\u0000"}]`)
}
