package main

import (
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/pgtest"
	"github.com/harborkit/harborkit/store/postgres"
)

const runInState = "run calls.jsonl --journal nightly"

// newLoopbackRig is a rig in real time, as a database's sockets cannot be in a bubble.
func newLoopbackRig(t *testing.T) *rig {
	r := newRig(t)
	server := httptest.NewServer(r.handler())
	t.Cleanup(server.Close)
	setEnvironment(t, server.URL)
	r.write("calls.jsonl", posts(3))
	return r
}

func TestState(t *testing.T) {
	server := pgtest.Start(t)
	for name, test := range map[string]func(r *rig, url string){
		"another machine resumes a run":        testRunResumesElsewhere,
		"a run needs a journal's name":         testRunNeedsAName,
		"a second run is to try later":         testSecondRun,
		"work in a file is not done again":     testWorkInAFile,
		"a database that cannot be used":       testUnusableDatabase,
		"the state holds no credential":        testNoCredentialInState,
		"doctor checks it, and makes tables":   testDoctorChecksState,
		"a damaged journal names its remedy":   testDamagedJournalInState,
		"compress keeps its progress at home":  testCompressIgnoresState,
		"machines share a sync's base":         testPriceGoesBack,
		"any machine undoes and shows a sync":  testUndoElsewhere,
		"an export is synced from elsewhere":   testExportElsewhere,
		"a sync needs a base's name":           testSyncNeedsAName,
		"a second sync is to try later":        testSecondSync,
		"a base in a file is not imported":     testBaseInAFile,
		"a private column stays so in a state": testPrivateColumnsOfABaseInAFile,
		"a sync cannot use the database":       testSyncWithUnusableDatabase,
		"a sync stores no credential":          testNoCredentialInBase,
		"a sync's names and keys are data":     testOddNamesAndKeys,
	} {
		t.Run(name, func(t *testing.T) {
			r := newLoopbackRig(t)
			url := server.Schema(t)
			t.Setenv("HARBORKIT_STATE", url)
			test(r, url)
		})
	}
}

func (r *rig) sql(url, statement string) {
	r.Helper()
	_, err := pgtest.Open(r.T, url).Exec(statement)
	r.must(err)
}

func testRunResumesElsewhere(r *rig, url string) {
	r.harbor.Inject(fake.Fault{Path: demoPath, Status: 422})
	r.run(exitOK, runInState+" --dry-run").shows("3 planned")
	r.run(exitFailed, runInState).shows("2 done, 1 failed")
	if files, _ := os.ReadDir("."); len(files) != 1 {
		r.Errorf("the folder holds %v", files)
	}

	r.Chdir(r.TempDir())
	r.Setenv("HARBORKIT_STATE", "")
	r.stdin = posts(3)
	r.run(exitOK, "run - --journal nightly --state "+url).shows("1 done, 2 skipped")
	r.wantRecords(3)
}

func testRunNeedsAName(r *rig, _ string) {
	r.run(exitUsage, "run calls.jsonl").says("with a state, --journal is needed too")
	r.wantRecords(0)
}

func testSecondRun(r *rig, url string) {
	state, err := postgres.New(pgtest.Open(r.T, url))
	r.must(err)
	first, err := state.Lock(r.Context(), "journal nightly", "")
	r.must(err)
	r.run(exitTryLater, runInState).says("journal nightly: in use by another job").prints("")
	r.wantRecords(0)
	first.Unlock()
	r.run(exitOK, runInState)
}

func testWorkInAFile(r *rig, _ string) {
	r.run(exitOK, "run calls.jsonl --state none")
	r.run(exitUsage, runInState).says("nothing was sent", ".journal", "--state none", "--restart")
	r.write("other.jsonl", posts(3))
	r.run(exitOK, "run other.jsonl --journal named --state none")
	r.run(exitUsage, "run other.jsonl --journal named").says("a file of that name exists", "--state none", "--restart")
	r.wantRecords(6)

	r.run(exitOK, runInState+" --restart").shows("3 done")
	r.run(exitOK, runInState).shows("Nothing to do")
}

func testUnusableDatabase(r *rig, url string) {
	wrong := strings.Replace(url, pgtest.Password, "sesame", 1)
	r.run(exitUsage, runInState+" --state "+wrong).says("refused the user or the password").hides("sesame")
	r.run(exitFailed, "doctor --json --state "+wrong).shows("refused the user or the password").hides("sesame")

	down := "postgres://admin:sesame@" + hangUp(r.T, nil) + "/db"
	r.run(exitTryLater, runInState+" --verbose --state "+down).says("the state cannot be reached").hides("sesame")

	r.run(exitOK, runInState+" --dry-run")
	r.sql(url, `CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
		CREATE TRIGGER fail BEFORE INSERT ON harborkit_pieces EXECUTE FUNCTION fail()`)
	r.run(exitFailed, runInState).says("the database is full").hides(pgtest.Password)

	r.sql(url, "UPDATE harborkit_format SET version = 2")
	r.run(exitUsage, runInState).says("from a later release")
	r.wantRecords(0)
}

func testNoCredentialInState(r *rig, url string) {
	r.run(exitOK, runInState)
	r.stored(url).shows(`"state":"done"`).hides(fake.KeyID, fake.KeySecret, pgtest.Password)
}

// stored returns all that the state holds, as if it were printed.
func (r *rig) stored(url string) output {
	r.Helper()
	var stored string
	r.must(pgtest.Open(r.T, url).QueryRow(`SELECT string_agg(encode(data, 'escape'), '') FROM (
		SELECT data FROM harborkit_values UNION ALL SELECT data FROM harborkit_pieces) AS all_data`).Scan(&stored))
	return output{t: r.T, stdout: stored}
}

func testDoctorChecksState(r *rig, url string) {
	for range 2 {
		r.run(exitOK, "doctor").shows("ok        state").hides(pgtest.Password)
	}
	r.sql(url, "SELECT FROM harborkit_format")
	r.run(exitOK, "doctor --state none").hides(" state\n")
}

func testDamagedJournalInState(r *rig, url string) {
	r.run(exitOK, runInState)
	r.sql(url, "DELETE FROM harborkit_pieces WHERE stop = (SELECT min(stop) FROM harborkit_pieces)")
	r.run(exitUsage, runInState).says("damaged", "fails its checksum")
	r.sql(url, "DELETE FROM harborkit_values WHERE name = 'nightly'") // as the manual says
	r.run(exitOK, runInState).shows("3 done")
}

func testCompressIgnoresState(r *rig, _ string) {
	r.Setenv("HARBORKIT_STATE", "not even a URL")
	r.write("in/a.jpg", photo(1, 32))
	r.run(exitOK, "compress in --out out").shows("1 done")
}

// hangUp returns the address of a server that closes each connection, after telling met, if that is not nil.
func hangUp(t *testing.T, met func()) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if met != nil {
				met()
			}
			_ = conn.Close()
		}
	})
	return listener.Addr().String()
}

// However one of these URLs is misread, it leads to the test's own server.
func TestAStatesPasswordIsNeverPrinted(t *testing.T) {
	r := newLoopbackRig(t)
	addr := hangUp(t, func() { t.Error("a URL was used") })
	host, port, _ := net.SplitHostPort(addr)
	t.Setenv("PGHOST", host)
	t.Setenv("PGPORT", port)
	at := strings.NewReplacer("ADDR", addr, "HOST", host, "PORT", port).Replace
	for _, url := range []string{
		"postgres://me:sesame@HOST:port/db", "postgres://me:se%zzsesame@ADDR/db", "me:sesame@ADDR/db",
		"postgres://HOST:PORT/sesame@ADDR/db", "postgres://HOST:PORT?sesame@ADDR/db", "postgres://HOST:PORT#sesame@ADDR/db",
		"postgres://me:open@sesame@ADDR/db?host=HOST", "postgres://ADDR/db?password=sesame&sslmode=mistyped",
		"password=sesame", "redis://:sesame@ADDR",
	} {
		r.run(exitUsage, runInState+" --state "+at(url)).says("not valid", "USER:PASSWORD@HOST").hides("sesame")
		r.run(exitUsage, "doctor --state "+at(url)).says("not valid").hides("sesame")
	}
	r.run(exitUsage, runInState+at(" --state postgres://me:sesame@ADDR/db?sslmode=verify-full&sslrootcert=ca.pem")).says("ca.pem").hides("sesame")
	for _, url := range []string{at("postgres://me:sesame@ADDR/db"), at("postgres://ADDR/db?password=sesame")} {
		r.run(exitUsage, "run calls.jsonl --journal --state "+url).says("unexpected argument").hides("sesame")
		t.Setenv("HARBORKIT_STATE", url)
		r.run(exitOK, "run --help --state "+url).shows("--state").hides("sesame")
	}
}
