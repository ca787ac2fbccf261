package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"io/fs"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harborkit/harborkit/internal/testing/pgtest"
	"github.com/harborkit/harborkit/store"
	"github.com/harborkit/harborkit/store/postgres"
	"github.com/harborkit/harborkit/store/storetest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

// wantFailure checks an error that trying later would not cure.
func wantFailure(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || errors.Is(err, store.ErrUnavailable) || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want a lasting failure with %q", err, text)
	}
}

func newState(t testing.TB, db *sql.DB, opts ...postgres.Option) *postgres.State {
	t.Helper()
	state, err := postgres.New(db, opts...)
	must(t, err)
	return state
}

func open(t testing.TB, url string, opts ...postgres.Option) *postgres.State {
	t.Helper()
	return newState(t, pgtest.Open(t, url), opts...)
}

func lock(t testing.TB, state store.State) store.Turn {
	t.Helper()
	turn, err := state.Lock(t.Context(), "turn", "")
	must(t, err)
	t.Cleanup(turn.Unlock)
	return turn
}

func lockErr(t *testing.T, state store.State) error {
	turn, err := state.Lock(t.Context(), "turn", "")
	if err == nil {
		turn.Unlock()
	}
	return err
}

func add(t *testing.T, turn store.Turn, data string) error {
	_, err := turn.Append(t.Context(), "k", []byte(data))
	return err
}

func wantBytes(t *testing.T, state store.State, want string) {
	t.Helper()
	r, err := state.Read(t.Context(), "k", 0)
	must(t, err)
	if got, _ := io.ReadAll(r); string(got) != want {
		t.Errorf("it holds %q, want %q", got, want)
	}
}

func run(t *testing.T, url, statements string) {
	t.Helper()
	_, err := pgtest.Open(t, url).Exec(statements)
	must(t, err)
}

// A scene is a test's own schema, on a server that it shares.
type scene struct {
	*pgtest.Server
	url string
}

func TestState(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	for name, test := range map[string]func(*testing.T, scene){
		"it keeps the contract":                        testContract,
		"with one connection":                          testOneConnection,
		"with nothing kept in a session":               testNoSession,
		"where transactions are repeatable reads":      testRepeatableRead,
		"replicas make the tables at once":             testCreateRace,
		"a read makes no tables":                       testReadMakesNothing,
		"a role that may not create":                   testGrants,
		"a schema of its own":                          testSchema,
		"a wrong password":                             testWrongPassword,
		"tables of a later release":                    testNewerTables,
		"a full disk":                                  testFullDisk,
		"a lease is renewed":                           testRenewal,
		"a run that is cut off loses its turn":         testTakeover,
		"a lease that nobody took is still good":       testLateRenewal,
		"a write takes effect once":                    testWriteOnce,
		"a claim whose response is lost":               testLostClaim,
		"a successor waits for a write in progress":    testWriteInProgress,
		"a write that was given up cannot come late":   testGivenUpWrite,
		"a database that forgets a write ends the run": testForgottenWrite,
		"a database that stays away ends the turn":     testLongOutage,
		"a long log is read in batches":                testLongLog,
		"a swap during a read is an error":             testSwapDuringRead,
		"an outage during a read is not its end":       testOutageDuringRead,
		"tables of format 1 are read":                  testFormat1,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, scene{server, server.Schema(t)})
		})
	}
}

func testContract(t *testing.T, s scene) {
	must(t, storetest.CheckState(t.Context(), open(t, s.url), open(t, s.url)))
}

func testOneConnection(t *testing.T, s scene) {
	db := pgtest.Open(t, s.url)
	db.SetMaxOpenConns(1)
	must(t, storetest.CheckState(t.Context(), newState(t, db)))
}

// A transaction pooler may give each statement another session.
func testNoSession(t *testing.T, s scene) {
	db := pgtest.Open(t, s.url+"&default_query_exec_mode=exec")
	db.SetMaxIdleConns(0)
	state := newState(t, db)
	turn := lock(t, state)
	must(t, add(t, turn, "a"))
	wantErr(t, lockErr(t, state), store.ErrBusy)
	_, err := turn.Swap(t.Context(), "k", []byte("a"), []byte("b"))
	must(t, err)
	wantBytes(t, state, "b")
}

func testRepeatableRead(t *testing.T, s scene) {
	must(t, storetest.CheckState(t.Context(), open(t, s.url+"&default_transaction_isolation=repeatable%20read")))
}

func testCreateRace(t *testing.T, s scene) {
	var replicas sync.WaitGroup
	for _, scope := range []string{"a", "b", "c", "d", "e", "f"} {
		state := open(t, s.url)
		replicas.Go(func() {
			turn, err := state.Lock(t.Context(), "turn", scope)
			if err != nil {
				t.Error(err)
				return
			}
			turn.Unlock()
		})
	}
	replicas.Wait()
}

func testReadMakesNothing(t *testing.T, s scene) {
	db := pgtest.Open(t, s.url)
	_, err := newState(t, db).Read(t.Context(), "k", 0)
	wantErr(t, err, fs.ErrNotExist)
	if _, err := db.Exec("SELECT FROM harborkit_format"); err == nil {
		t.Error("the tables were made")
	}
}

func testGrants(t *testing.T, s scene) {
	_, schema, _ := strings.Cut(s.url, "search_path=")
	run(t, s.url, "CREATE ROLE "+schema+" LOGIN PASSWORD '"+pgtest.Password+"'; GRANT USAGE ON SCHEMA "+schema+" TO "+schema)
	limited := open(t, strings.Replace(s.url, "admin", schema, 1))
	wantFailure(t, lockErr(t, limited), "the role needs the right to make")

	must(t, lockErr(t, open(t, s.url)))
	_, err := limited.Read(t.Context(), "k", 0)
	wantFailure(t, err, "SELECT, INSERT, UPDATE and DELETE")
	run(t, s.url, "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA "+schema+" TO "+schema)
	turn := lock(t, limited)
	must(t, add(t, turn, "a"))
	_, err = turn.Swap(t.Context(), "k", []byte("a"), []byte("b"))
	must(t, err)
	wantBytes(t, limited, "b")
}

func testSchema(t *testing.T, s scene) {
	_, schema, _ := strings.Cut(s.url, "search_path=")
	must(t, add(t, lock(t, open(t, s.URL(), postgres.WithSchema(schema))), "v"))
	wantBytes(t, open(t, s.url), "v")
	wantFailure(t, lockErr(t, open(t, s.url, postgres.WithSchema("absent"))), `schema "absent" does not exist`)
}

func testWrongPassword(t *testing.T, s scene) {
	err := lockErr(t, open(t, strings.Replace(s.url, pgtest.Password, "mistyped", 1)))
	wantFailure(t, err, "refused the user or the password")
	if strings.Contains(err.Error(), "mistyped") {
		t.Errorf("the password is in %q", err)
	}
}

func testNewerTables(t *testing.T, s scene) {
	state := open(t, s.url)
	must(t, lockErr(t, state))
	run(t, s.url, "UPDATE harborkit_format SET version = 2")
	wantFailure(t, lockErr(t, state), "from a later release: their format is 2")
	_, err := state.Read(t.Context(), "k", 0)
	wantFailure(t, err, "from a later release")
}

// beforeInsert runs PL/pgSQL before each row is added to a table.
func beforeInsert(t *testing.T, s scene, table, code string) {
	run(t, s.url, `CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN `+code+` RETURN NEW; END $$;
		CREATE TRIGGER hook BEFORE INSERT ON `+table+` FOR EACH ROW EXECUTE FUNCTION hook()`)
}

func testFullDisk(t *testing.T, s scene) {
	state := open(t, s.url)
	turn := lock(t, state)
	beforeInsert(t, s, "harborkit_pieces", `IF NEW.data = 'large' THEN RAISE disk_full; END IF;`)
	must(t, add(t, turn, "a"))
	wantFailure(t, add(t, turn, "large"), "the database is full")
	must(t, add(t, turn, "b"))
	wantBytes(t, state, "ab")
}

func expiry(t *testing.T, db *sql.DB) (at time.Time) {
	must(t, db.QueryRow("SELECT expires FROM harborkit_leases").Scan(&at))
	return at
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func testRenewal(t *testing.T, s scene) {
	db := pgtest.Open(t, s.url)
	turn := lock(t, newState(t, db))
	if left := time.Until(expiry(t, db)); left > 30*time.Second || left < 20*time.Second {
		t.Errorf("a new lease has %v left", left)
	}
	turn.Unlock()

	lock(t, newState(t, db, postgres.WithLease(300*time.Millisecond)))
	first := expiry(t, db)
	eventually(t, "the lease is renewed", func() bool { return expiry(t, db).After(first) })
}

func testTakeover(t *testing.T, s scene) {
	relay := s.Relay(t, 0)
	db := pgtest.Open(t, s.url)
	cutOff := lock(t, open(t, relay.Via(s.url), postgres.WithLease(300*time.Millisecond)))
	must(t, add(t, cutOff, "a"))
	relay.Cut(true)

	rival := newState(t, db)
	var ranOut time.Time
	eventually(t, "the lease has run out", func() bool {
		ranOut = expiry(t, db)
		return time.Since(ranOut) > 100*time.Millisecond
	})
	began := time.Now()
	successor := lock(t, rival)
	if late := successor.Abandoned().Sub(ranOut); late < -time.Millisecond || late > time.Since(began) {
		t.Errorf("the lease ran out at %v, and is said to be abandoned at %v", ranOut, successor.Abandoned())
	}
	if successor.Number() != cutOff.Number()+1 {
		t.Errorf("turn %d follows turn %d", successor.Number(), cutOff.Number())
	}

	relay.Cut(false)
	wantErr(t, cutOff.Check(), store.ErrTurnLost)
	wantErr(t, add(t, cutOff, "late"), store.ErrTurnLost)
	cutOff.Unlock()
	must(t, add(t, successor, "b"))
	wantBytes(t, rival, "ab")
	successor.Unlock()
	if lock(t, rival).Abandoned().IsZero() {
		t.Error("the next turn is not told")
	}
}

func testLateRenewal(t *testing.T, s scene) {
	const lease = 600 * time.Millisecond
	relay := s.Relay(t, 0)
	turn := lock(t, open(t, relay.Via(s.url), postgres.WithLease(lease)))
	relay.Cut(true)
	time.Sleep(lease)
	checked := make(chan error)
	go func() { checked <- turn.Check() }()
	select {
	case err := <-checked:
		t.Fatalf("with a lease that had run out, Check gave %v", err)
	case <-time.After(50 * time.Millisecond):
	}
	relay.Cut(false)
	must(t, <-checked)
	must(t, add(t, turn, "v"))
}

func testWriteOnce(t *testing.T, s scene) {
	relay := s.Relay(t, 0)
	state := open(t, relay.Via(s.url), postgres.WithStatementLimit(500*time.Millisecond))
	turn := lock(t, state)
	var held []byte
	for _, fault := range []pgtest.Fault{pgtest.LoseRequest, pgtest.LoseResponse, pgtest.FallSilent} {
		relay.Inject(fault, "<swapped>")
		swapped, err := turn.Swap(t.Context(), "k", held, []byte("<swapped>"))
		if !swapped || err != nil || !relay.Fired() {
			t.Fatalf("fault %d: Swap gave %v, %v", fault, swapped, err)
		}
		relay.Inject(fault, "<added>")
		offset, err := turn.Append(t.Context(), "k", []byte("<added>"))
		if offset != int64(len("<swapped>")) || err != nil || !relay.Fired() {
			t.Fatalf("fault %d: Append gave %v, %v", fault, offset, err)
		}
		held = []byte("<swapped><added>")
		wantBytes(t, state, string(held))
	}
}

func testLostClaim(t *testing.T, s scene) {
	relay := s.Relay(t, 0)
	state := open(t, relay.Via(s.url))
	relay.Inject(pgtest.LoseResponse, "<name>")
	turn, err := state.Lock(t.Context(), "<name>", "")
	must(t, err)
	defer turn.Unlock()
	if turn.Number() != 1 || !relay.Fired() {
		t.Errorf("it is turn %d, and the fault fired: %v", turn.Number(), relay.Fired())
	}
	must(t, add(t, turn, "v"))
}

// slowWrite begins an Append of "slow" that takes the server 300 ms, and returns once the server is at it.
func slowWrite(ctx context.Context, t *testing.T, s scene, turn store.Turn) <-chan error {
	_, schema, _ := strings.Cut(s.url, "search_path=")
	beforeInsert(t, s, "harborkit_values",
		`IF NEW.size = length('slow') THEN PERFORM set_config('application_name', '`+schema+`', false), pg_sleep(0.3); END IF;`)
	result := make(chan error, 1)
	go func() {
		_, err := turn.Append(ctx, "k", []byte("slow"))
		result <- err
	}()
	db := pgtest.Open(t, s.url)
	eventually(t, "the write has begun", func() bool {
		return db.QueryRow("SELECT true FROM pg_stat_activity WHERE application_name = $1", schema).Scan(new(bool)) == nil
	})
	return result
}

func testWriteInProgress(t *testing.T, s scene) {
	state := open(t, s.url, postgres.WithLease(time.Hour))
	old := lock(t, state)
	run(t, s.url, "UPDATE harborkit_leases SET expires = now()")
	result := slowWrite(t.Context(), t, s, old)
	lock(t, state)
	wantBytes(t, state, "slow")
	must(t, <-result)
	wantErr(t, add(t, old, "later"), store.ErrTurnLost)
}

func testGivenUpWrite(t *testing.T, s scene) {
	state := open(t, s.url)
	turn := lock(t, state)
	ctx, cancel := context.WithCancel(t.Context())
	result := slowWrite(ctx, t, s, turn)
	cancel()
	if err := <-result; err != nil { // On a slow machine it has ended already.
		wantErr(t, err, context.Canceled)
	}
	offset, err := turn.Append(t.Context(), "k", []byte("after"))
	must(t, err)
	wantBytes(t, state, "slow"[:offset]+"after") // It may have been added, but not afterwards.
}

func testForgottenWrite(t *testing.T, s scene) {
	turn := lock(t, open(t, s.url))
	must(t, add(t, turn, "a"))
	run(t, s.url, "DELETE FROM harborkit_values; UPDATE harborkit_leases SET written = 0") // as on a replica that lagged
	err := add(t, turn, "b")
	wantErr(t, err, store.ErrTurnLost)
	wantFailure(t, turn.Check(), "lost writes that it had confirmed")
}

func testLongOutage(t *testing.T, s scene) {
	relay := s.Relay(t, 0)
	must(t, lockErr(t, open(t, s.url)))
	state := open(t, relay.Via(s.url), postgres.WithPatience(200*time.Millisecond))
	turn := lock(t, state)
	relay.Cut(true)
	err := add(t, turn, "v")
	wantErr(t, err, store.ErrUnavailable)
	wantErr(t, lockErr(t, state), store.ErrUnavailable)
	relay.Cut(false)
	wantErr(t, turn.Check(), store.ErrTurnLost)
	turn.Unlock()
	must(t, lockErr(t, state))
}

// The tables and rows are written out, so that a change to the format shows here.
func testFormat1(t *testing.T, s scene) {
	run(t, s.url, `
		CREATE TABLE harborkit_format AS SELECT 1 AS version;
		CREATE TABLE harborkit_values (key bytea PRIMARY KEY, name bytea, data bytea, size bigint, version bigint);
		CREATE TABLE harborkit_pieces (key bytea, stop bigint, data bytea, PRIMARY KEY (key, stop));
		CREATE TABLE harborkit_locks (key bytea PRIMARY KEY, name bytea, version bigint);
		CREATE TABLE harborkit_leases (key bytea, scope bytea, turns bigint, holder bigint, expires timestamptz,
			abandoned timestamptz, written bigint, result bigint, PRIMARY KEY (key, scope));
		INSERT INTO harborkit_values VALUES (sha256('k'), 'k', 'ab', 5, 3);
		INSERT INTO harborkit_pieces VALUES (sha256('k'), 5, 'e'), (sha256('k'), 4, 'cd');
		INSERT INTO harborkit_locks VALUES (sha256('turn'), 'turn', 7);
		INSERT INTO harborkit_leases VALUES (sha256('turn'), sha256('scope'), 7, 123, '2026-01-01', NULL, 3, 4)`)
	state := open(t, s.url)
	turn := lock(t, state)
	must(t, add(t, turn, "f"))
	wantBytes(t, state, "abcdef")
	if turn.Number() != 8 || turn.Abandoned().IsZero() {
		t.Errorf("got turn %d, abandoned at %v", turn.Number(), turn.Abandoned())
	}
}

func TestACrashOfTheDatabaseOnlyDelaysARun(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "synchronous_commit=off", "wal_writer_delay=10s") // It would lose its last commits.
	state := open(t, server.URL())
	turn := lock(t, state)
	must(t, add(t, turn, "a"))
	server.Stop()

	began := time.Now()
	wantErr(t, lockErr(t, open(t, server.URL())), store.ErrUnavailable)
	if took := time.Since(began); took > 10*time.Second {
		t.Errorf("a new State tried for %v", took)
	}
	added := make(chan error)
	go func() { added <- add(t, turn, "b") }()
	server.Restart()
	must(t, <-added)
	must(t, turn.Check())
	wantBytes(t, state, "ab")
}

func TestNewRefusesBadArguments(t *testing.T) {
	db := new(sql.DB)
	for want, build := range map[string]func() (*postgres.State, error){
		"no database":      func() (*postgres.State, error) { return postgres.New(nil) },
		"an option is nil": func() (*postgres.State, error) { return postgres.New(db, nil) },
		"needs a name":     func() (*postgres.State, error) { return postgres.New(db, postgres.WithSchema(`a"; $$`)) },
	} {
		_, err := build()
		wantFailure(t, err, want)
	}
}
