package bulk_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/testing/pgtest"
	"github.com/harborkit/harborkit/store"
	"github.com/harborkit/harborkit/store/postgres"
)

func TestASyncInPostgreSQL(t *testing.T) {
	bridge := pgtest.Start(t).Bridge(t)
	for name, test := range map[string]func(*testing.T, *merger, *mortalState){
		"shares its base and its history":         testSharedBase,
		"keeps a second sync out":                 testSecondSync,
		"sends nothing once it has lost its turn": testSyncLosesTurn,
		"takes names and keys as data":            testKeysWithNUL,
	} {
		t.Run(name, func(t *testing.T) {
			withMerger(t, func(t *testing.T, m *merger) {
				state := &mortalState{State: bridge.NewState()}
				m.options = bulk.Reconciler{State: state, Base: "nightly\x00links"} // No file could have that name.
				test(t, m, state)
			})
		})
	}
}

// replica returns a merger that has only the server and the settings in common with m.
func (m *merger) replica() *merger {
	r := *m.rig
	r.client = harbortest.LinkHarborFor(m.t, m.server)
	return &merger{&r, m.routes, m.options}
}

// startSync begins a sync, and gives it a second to get as far as it can.
func (m *merger) startSync(wanted string) (wait func() error) {
	ended := make(chan error, 1)
	go func() {
		_, err := m.sync(wanted)
		ended <- err
	}()
	time.Sleep(time.Second)
	return func() error { return <-ended }
}

func wantMatch(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("got %v, want %v", err, target)
		}
	}
}

func testSharedBase(t *testing.T, m *merger, _ *mortalState) {
	a, b := m.replica(), m.replica()
	a.mustSync("price=10")
	b.mustSync("price=7")
	a.mustSync("price=10")
	m.has("price=10")

	syncs, err := bulk.History(t.Context(), m.options)
	if err != nil || len(syncs) != 3 {
		t.Fatalf("the history is %v, %v", syncs, err)
	}
	undo, err := bulk.Undo(t.Context(), m.client, m.options)
	must(t, err)
	_, err = undo.Apply(t.Context())
	must(t, err)
	m.has("price=7")
}

func testSecondSync(t *testing.T, m *merger, _ *mortalState) {
	m.server.Inject(fake.Fault{Method: "POST", Delay: 5 * time.Second})
	first := m.startSync("a=1 b=1")
	_, err := m.replica().sync("a=1 b=1")
	wantMatch(t, err, bulk.ErrTryLater, store.ErrBusy)
	must(t, first())
	m.has("a=1 b=1")
}

func testSyncLosesTurn(t *testing.T, m *merger, state *mortalState) {
	m.server.Inject(fake.Fault{Method: "POST", Status: 429, RetryAfter: time.Minute})
	frozen := m.startSync("a=1 b=1")
	state.loseTurn()
	wantMatch(t, frozen(), bulk.ErrTryLater, store.ErrTurnLost)
	m.has("")
	m.replica().mustSync("a=1 b=1")
	m.has("a=1 b=1")
}

func testKeysWithNUL(t *testing.T, m *merger, _ *mortalState) {
	m.mustSync("a\x00b=1 a\x00c=1")
	m.replica().mustSync("a\x00b=1 a\x00c=\x00")
	m.has(`a\u0000b=1 a\u0000c=\u0000`)

	m.options.Base = "nightly\x00other"
	if syncs, err := bulk.History(t.Context(), m.options); syncs != nil || err != nil {
		t.Errorf("a name that differs after its NUL has the history %v, %v", syncs, err)
	}
}

func TestADatabaseThatIsDownIsToTryLaterAndSendsNothing(t *testing.T) {
	database := pgtest.Start(t)
	relay := database.Relay(t, 0)
	relay.Cut(true)
	state, err := postgres.New(pgtest.Open(t, relay.Via(database.URL())))
	must(t, err)
	ctx := t.Context()
	client, server := harbortest.LinkHarbor(t)
	collection := harborkit.NewCollection[page](client, harborkit.Routes{Path: route, Key: "slug"})
	r := bulk.Reconciler{State: state, Base: "links"}
	export := sheet.Export{File: filepath.Join(t.TempDir(), "links.jsonl"), Path: route, State: state, Base: "links"}

	errs := map[string]error{}
	_, errs["Reconcile"] = bulk.Reconcile(ctx, collection, pages("a=1"), r)
	_, errs["Reconcile with no base"] = bulk.Reconcile(ctx, collection, pages("a=1"), bulk.Reconciler{State: state})
	_, errs["Undo"] = bulk.Undo(ctx, client, r)
	_, errs["History"] = bulk.History(ctx, r)
	_, errs["Recall"] = sheet.Recall(ctx, state, "links")
	errs["Save"] = export.Save(client, []json.RawMessage{})
	for name, err := range errs {
		t.Run(name, func(t *testing.T) { wantMatch(t, err, bulk.ErrTryLater, store.ErrUnavailable) })
	}
	if calls := server.Calls(); len(calls) > 0 {
		t.Errorf("the server saw %v", calls)
	}
}

// Each of the four is in its listing, and so has its turn, until all are or have failed.
func TestParallelTestsOfReconcileNeedNoSetting(t *testing.T) {
	const tests = 4
	var listing, running sync.WaitGroup
	listing.Add(tests)
	for i := range tests {
		running.Go(func() { // Unlike t.Parallel, this does not depend on the number of cores.
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				arrive := sync.OnceFunc(listing.Done)
				defer arrive()
				server := fake.NewLinkHarbor(fake.LinkHarborConfig{})
				records := server.Collection(route)
				client := harbortest.LinkHarborFor(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					arrive()
					listing.Wait()
					server.ServeHTTP(w, r)
				}))
				m := &merger{rig: &rig{t: t, client: client, records: records}, routes: harborkit.Routes{Path: route, Key: "slug"}}
				m.mustSync("a=1 b=2")
				m.has("a=1 b=2")
			})
		})
	}
	running.Wait()
}
