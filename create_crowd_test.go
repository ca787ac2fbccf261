package harborkit_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// unreliable returns a transport to server, with a 20 ms round trip, on which 5% of the
// requests get a 5xx or no response: before the write, after it, or 10 s ahead of it.
func unreliable(server *fake.LinkHarbor) http.RoundTripper {
	faults := []fake.Fault{
		{Status: 500}, {Status: 502, Body: "<html>"}, {Drop: true}, {Status: 504, Late: 10 * time.Second},
		{At: fake.AfterWrite, Status: 500}, {At: fake.AfterWrite, Status: 502, Body: "<html>"}, {At: fake.AfterWrite, Drop: true},
	}
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	return load.Delay(memnet.Direct(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		if random.IntN(20) == 0 {
			server.Inject(faults[random.IntN(len(faults))])
		}
		mu.Unlock()
		server.ServeHTTP(w, r)
	})), 20*time.Millisecond, 20*time.Millisecond, 0)
}

// newestFirst lists a collection by offset, so that each new record shifts every page.
func newestFirst(stored *fake.Collection, size int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		records := stored.Records()
		slices.Reverse(records)
		offset, _ := strconv.Atoi(r.FormValue("offset"))
		_ = json.NewEncoder(w).Encode(records[min(offset, len(records)):min(offset+size, len(records))])
	}
}

func TestTwoThousandCreatesThroughFaults(t *testing.T) {
	const creates, pageSize = 2000, 100
	for name, shifting := range map[string]bool{"by cursor": false, "by offset, newest first": true} {
		virtual(t, name, func(t *testing.T) {
			server, start := fake.NewLinkHarbor(fake.LinkHarborConfig{}), time.Now()
			stored, routes := server.Collection("/{kind}"), linkRoutes
			stored.Paginate(pageSize, fake.PageByCursor)
			if routes.Paging = harborkit.ByCursor("next_cursor", "cursor"); shifting {
				routes.Paging = harborkit.ByOffset("offset")
				server.Handle("GET /links", newestFirst(stored, pageSize))
			}
			links := harborkit.NewCollection[link](connect(t, unreliable(server)), routes)

			var next atomic.Int32
			work(creates, 1, func() {
				want := link{Slug: fmt.Sprint("link-", next.Add(1))}
				if got, err := links.Create(t.Context(), want); err != nil || got.Slug != want.Slug {
					t.Errorf("creating %v: got %v, %v", want, got, err)
				}
			})
			took := time.Since(start)
			time.Sleep(time.Minute) // For any late write.
			equal(t, "records", len(stored.Records()), creates)
			equal(t, "429s", server.Stats().RateLimited, 0)

			sent := map[string]int{}
			for _, call := range server.Calls() {
				sent[call.Method+" "+call.Path]++
			}
			t.Logf("%d POSTs, and %d GETs to look, in %v", sent["POST /links"], sent["GET /links"], took.Round(time.Second))
			if sent["GET /links"] > creates/2 { // One listing for each failure would take 2,000.
				t.Errorf("%d GETs: the creates do not share their listings", sent["GET /links"])
			}
		})
	}
}

func TestCreatesTogether(t *testing.T) {
	virtual(t, "do not take each other's record", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		r.server.Inject(fake.Fault{Status: 500})
		time.AfterFunc(time.Millisecond, func() {
			if _, err := r.Create(t.Context(), link{Slug: "notable"}); err != nil {
				t.Error(err)
			}
		})
		_, err := r.Create(t.Context(), link{Slug: "not-able"})
		matches(t, err, harborkit.ErrOutcomeUnknown)
		mentions(t, err, "id rec_1")
	})
	virtual(t, "do not take each other's record in another letter case", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		r.server.Inject(fake.Fault{Status: 500})
		time.AfterFunc(time.Millisecond, func() {
			if _, err := r.Create(t.Context(), link{Slug: "abc"}); err != nil {
				t.Error(err)
			}
		})
		_, err := r.Create(t.Context(), link{Slug: "ABC"})
		matches(t, err, harborkit.ErrOutcomeUnknown)
		mentions(t, err, "id rec_1", "another call")
	})
	virtual(t, "pause for a listing that they keep shifting", func(t *testing.T) {
		server, rt := workspace(fake.LinkHarborConfig{Limit: 100_000})
		stored := server.Collection("/{kind}")
		must(t, stored.Under("links").Seed(slices.Repeat([]any{link{Slug: "old"}}, 50)...))
		server.Handle("GET /links", newestFirst(stored, 10))
		server.Inject(fake.Fault{Status: 500})
		links := harborkit.NewCollection[link](connect(t, rt), harborkit.Routes{Path: "/links", Key: "slug", Paging: harborkit.ByOffset("offset")})

		var done atomic.Bool
		go func() {
			defer done.Store(true)
			if _, err := links.Create(t.Context(), link{Slug: "shop"}); err != nil {
				t.Error(err)
			}
		}()
		time.Sleep(100 * time.Millisecond)
		others := 0
		for ; !done.Load(); others++ {
			_, err := links.Create(t.Context(), link{Slug: fmt.Sprint(others)})
			must(t, err)
		}
		equal(t, "records", len(stored.Records()), 50+others+1)
	})
	virtual(t, "outlast the one that was reading their listing", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		r.server.Inject(posts(fake.Fault{At: fake.AfterWrite, Status: 500, Times: 3}), fake.Fault{Delay: time.Minute / 4, Times: 2})
		var all sync.WaitGroup
		var cancelled atomic.Int32
		// The first reads alone. The second and third wait for the next listing, whose reader is then cancelled.
		reader := func(ctx context.Context) context.Context {
			ctx, cancel := context.WithCancel(ctx)
			return harborkit.ContextWithObserver(ctx, harborkit.Observer{BeforeSend: func(a harborkit.Attempt) error {
				if a.Method == http.MethodGet && cancelled.Add(1) == 1 {
					time.AfterFunc(time.Second, cancel)
				}
				return nil
			}})
		}
		errs := make([]error, 3)
		for i, ctx := range []context.Context{t.Context(), reader(t.Context()), reader(t.Context())} {
			all.Go(func() { _, errs[i] = r.Create(ctx, link{Slug: fmt.Sprint(i)}) })
			time.Sleep(time.Millisecond)
		}
		all.Wait()
		errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
		equal(t, "failures", len(errs), 1)
		matches(t, errors.Join(errs...), harborkit.ErrOutcomeUnknown, context.Canceled)
	})
}
