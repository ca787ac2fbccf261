package harborkit_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

var shopLink = link{Slug: "Spring Sale", URL: "https://shop.example"}

func slugify(record, _ fake.Record) error {
	record["slug"] = strings.ReplaceAll(strings.ToLower(fmt.Sprint(record["slug"])), " ", "-")
	record["url"] = fmt.Sprint(record["url"], "/")
	return nil
}

func TestCreateEndsWithOneRecord(t *testing.T) {
	const second = time.Second
	for name, tc := range map[string]struct {
		faults   []fake.Fault
		rules    fake.Rules
		requests string
		took     time.Duration
	}{
		"applied, then a 500":   {faults: []fake.Fault{{At: fake.AfterWrite, Status: 500}}, requests: "POST GET", took: second / 2},
		"applied, then lost":    {faults: []fake.Fault{{At: fake.AfterWrite, Drop: true}}, requests: "POST GET", took: second / 2},
		"applied, then cut off": {faults: []fake.Fault{{At: fake.MidAnswer, Drop: true}}, requests: "POST GET", took: second / 2},
		"sent again, applied and rewritten": {
			faults: []fake.Fault{{Status: 500}, rig.Posts(fake.Fault{At: fake.AfterWrite, Status: 502})}, rules: fake.Rules{Check: slugify},
			requests: "POST GET GET GET POST GET", took: 6 * second,
		},
		"the service's own 500": {faults: []fake.Fault{rig.Posts(fake.Fault{Status: 500, Times: 2})}, requests: "POST GET GET GET POST GET GET GET POST GET", took: 10*second + second/2},
		"a 500 with a wait":     {faults: []fake.Fault{{Status: 500, RetryAfter: 9 * second}}, requests: "POST GET POST GET", took: 9*second + second/2},
		"a 503 with a wait":     {faults: []fake.Fault{{Status: 503, RetryAfter: 9 * second}}, requests: "POST POST GET", took: 9*second + second/2},
		"a 524, applied late":   {faults: []fake.Fault{{Status: 524, Late: second}}, requests: "POST GET GET", took: 2 * second},
		"applied, then a 503 with a wait, whose resend is refused": {
			faults: []fake.Fault{{At: fake.AfterWrite, Status: 503, RetryAfter: second}}, rules: fake.Rules{Unique: []string{"slug"}},
			requests: "POST POST GET", took: second + second/2,
		},
		"a gateway's 500":     {faults: []fake.Fault{{Status: 500, Body: "<html>", Late: second}}, requests: "POST GET GET", took: 2 * second},
		"lost":                {faults: []fake.Fault{{Drop: true}}, requests: "POST GET GET GET GET POST GET", took: 30*second + second/2},
		"a 504, applied late": {faults: []fake.Fault{{Status: 504, Late: 29 * second}}, requests: "POST GET GET GET GET", took: 30 * second},
		"an outage of listings": {
			faults:   []fake.Fault{{At: fake.AfterWrite, Status: 500}, {Status: 500, Times: 6}},
			requests: "POST GET GET GET GET GET GET GET", took: 9 * second,
		},
		"applied just before the resend, which is refused": {
			faults: []fake.Fault{{Status: 504, Late: 31 * second}, rig.Posts(fake.Fault{Delay: 2 * second})}, rules: fake.Rules{Unique: []string{"slug"}},
			requests: "POST GET GET GET GET POST GET", took: 32*second + second/2,
		},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			r, start := newLinks(t, linkRoutes), time.Now()
			r.stored.SetRules(tc.rules)
			r.server.Inject(tc.faults...)
			got, err := r.Create(t.Context(), shopLink)
			expect.NoError(t, err)
			expect.Equal(t, "id", got.ID, "rec_1")
			expect.Equal(t, "requests", r.methods(), tc.requests)
			expect.Equal(t, "time", time.Since(start), tc.took)
			time.Sleep(time.Minute)
			expect.Equal(t, "records", len(r.stored.Records()), 1)
		})
	}
}

func TestCreateSaysWhatItCannotTell(t *testing.T) {
	failed, applied := fake.Fault{Status: 500}, fake.Fault{At: fake.AfterWrite, Status: 500}
	for name, tc := range map[string]struct {
		before  []any
		rules   fake.Rules
		faults  []fake.Fault
		mention string
		posts   int
	}{
		"the key has other values":           {before: []any{link{"old", "Spring Sale", "other"}}, faults: []fake.Fault{failed}, mention: `sent, as it differs in "url"`, posts: 1},
		"the key lacks a value":              {before: []any{link{"old", "Spring Sale", ""}}, faults: []fake.Fault{failed}, mention: "id old", posts: 1},
		"it was rewritten, and may be older": {rules: fake.Rules{Check: slugify}, faults: []fake.Fault{applied}, mention: "id rec_1 (spring-sale)", posts: 1},
		"a key is only near":                 {before: []any{link{"old", "Spring Salé", shopLink.URL}}, faults: []fake.Fault{failed}, mention: "id old", posts: 1},
		"it was there, and is twice":         {before: []any{shopLink}, faults: []fake.Fault{applied}, mention: "id rec_1 (Spring Sale) and id rec_2", posts: 1},
		"the listing is refused":             {faults: []fake.Fault{failed, {Status: 403}}, mention: "403", posts: 1},
		"the listing keeps failing":          {faults: []fake.Fault{{Status: 500, Times: 1000}}, mention: "looking for the record", posts: 1},
		"a redirect may be a success":        {faults: []fake.Fault{{Status: 303}}, mention: "may mean that it was accepted", posts: 1},
		"the listing has no keys": {
			rules:  fake.Rules{Check: func(record, _ fake.Record) error { clear(record); return nil }},
			faults: []fake.Fault{applied}, mention: `shows no "slug"`, posts: 1,
		},
		"a write was too late": {
			faults: []fake.Fault{{Status: 504, Late: 30*time.Second + time.Millisecond}}, mention: "id rec_2 (Spring Sale) and id rec_1", posts: 2,
		},
		"an alias was there": {
			before: []any{link{"old", "spring-sale", shopLink.URL}, link{"other", "Our Blog", ""}},
			faults: []fake.Fault{failed}, mention: `id old (spring-sale) has a similar "slug"`, posts: 1,
		},
		"a 503 with a wait followed the write": {
			faults: []fake.Fault{{At: fake.AfterWrite, Status: 503, RetryAfter: time.Second}}, mention: "there twice", posts: 2,
		},
		"the server makes each key unique": {
			rules:  fake.Rules{Check: func(record, _ fake.Record) error { record["slug"] = rand.Text(); return nil }},
			faults: []fake.Fault{applied}, mention: "may be there twice, as id rec_1", posts: 2,
		},
		"the key was rewritten beyond recognition": {
			rules:  fake.Rules{Check: func(record, _ fake.Record) error { record["slug"] = "promo"; return nil }},
			faults: []fake.Fault{applied}, mention: "id rec_1 (promo) and id rec_2", posts: 2,
		},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			r := newLinks(t, linkRoutes)
			expect.NoError(t, r.stored.Seed(tc.before...))
			r.stored.SetRules(tc.rules)
			r.server.Inject(tc.faults...)
			_, err := r.Create(t.Context(), shopLink)
			expect.Is(t, err, harborkit.ErrOutcomeUnknown)
			expect.Mentions(t, err, tc.mention)
			expect.Equal(t, "POSTs", strings.Count(r.methods(), "POST"), tc.posts)
		})
	}
	for mention, key := range map[string]string{"without Routes.Key": "", `no "name" was sent`: "name"} {
		rig.Virtual(t, mention, func(t *testing.T) {
			r := newLinks(t, harborkit.Routes{Path: "/links", Key: key})
			r.server.Inject(failed)
			_, err := r.Create(t.Context(), shopLink)
			expect.Is(t, err, harborkit.ErrOutcomeUnknown, harborkit.ErrServer)
			expect.Mentions(t, err, mention)
			expect.Equal(t, "requests", r.methods(), "POST")
		})
	}
	for name, tc := range map[string]struct{ before, created, after, mention string }{
		"the route is paged with no sign": {`[{"id":1,"slug":"blog"}]`, `{"id":3,"slug":"shop"}`, `[{"id":1,"slug":"blog"}]`, "id 3 (shop), which is not listed"},
		"the listing hides new records":   {`[]`, `{"id":3,"slug":"shop"}`, `[]`, "id 3 (shop), which is not listed"},
		"a double has no ids":             {`[]`, `{"slug":"shop"}`, `[{"slug":"shop"},{"slug":"shop"}]`, "there twice"},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			before := rig.Reply(200, tc.before)
			s := rig.NewScript(rig.Reply(500, `{"error":"oops"}`), before, before, before, rig.Reply(201, tc.created), rig.Reply(200, tc.after))
			_, err := harborkit.NewCollection[link](rig.Connect(t, s), linkRoutes).Create(t.Context(), link{Slug: "shop"})
			expect.Is(t, err, harborkit.ErrOutcomeUnknown)
			expect.Mentions(t, err, tc.mention)
		})
	}
	for name, tc := range map[string]struct {
		ctx  func(*testing.T, time.Duration) context.Context
		want error
		took time.Duration
	}{
		"a deadline":     {rig.Within, harborkit.ErrOutcomeUnknown, 2 * time.Second},
		"a cancellation": {rig.CancelledAfter, context.Canceled, 5 * time.Second},
	} {
		rig.Virtual(t, name+" comes while it looks", func(t *testing.T) {
			r, start := newLinks(t, linkRoutes), time.Now()
			r.server.Inject(fake.Fault{Drop: true})
			_, err := r.Create(tc.ctx(t, 5*time.Second), shopLink)
			expect.Is(t, err, harborkit.ErrOutcomeUnknown, harborkit.ErrNetwork, tc.want)
			expect.IsNot(t, err, harborkit.ErrWaitTooLong)
			expect.Equal(t, "requests", r.methods(), "POST GET GET")
			expect.Equal(t, "time", time.Since(start), tc.took)
		})
	}
}

func TestCreateThatWasNotAppliedIsNotUnknown(t *testing.T) {
	for name, tc := range map[string]struct {
		retries  int
		opts     []harborkit.CallOption
		faults   []fake.Fault
		status   int
		requests string
	}{
		"no retries":           {0, nil, []fake.Fault{{Status: 500}}, 500, "POST GET GET GET"},
		"at most once":         {4, []harborkit.CallOption{harborkit.AtMostOnce()}, []fake.Fault{{Status: 500}}, 500, "POST GET GET GET"},
		"retries run out":      {1, nil, []fake.Fault{rig.Posts(fake.Fault{Status: 500, Times: 9})}, 500, "POST GET GET GET POST GET GET GET"},
		"refused":              {4, nil, []fake.Fault{{Status: 422}}, 422, "POST"},
		"the retry is refused": {4, nil, []fake.Fault{{Status: 500}, rig.Posts(fake.Fault{Status: 422})}, 422, "POST GET GET GET POST GET GET GET"},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			r := newLinks(t, linkRoutes, harborkit.WithMaxRetries(tc.retries))
			r.server.Inject(tc.faults...)
			_, err := r.Create(t.Context(), shopLink, tc.opts...)
			expect.IsNot(t, err, harborkit.ErrOutcomeUnknown)
			expect.Equal(t, "status", expect.APIError(t, err).StatusCode, tc.status)
			expect.Equal(t, "says unknown", strings.Contains(err.Error(), "unknown"), false)
			expect.Equal(t, "requests", r.methods(), tc.requests)
		})
	}
}

func TestCreateFindsItsRecord(t *testing.T) {
	rig.Virtual(t, "among others with its key, or a near one", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		expect.NoError(t, r.stored.Seed(link{"same-key", shopLink.Slug, "other"}, link{"near-key", "spring-sale", shopLink.URL}))
		r.server.Inject(fake.Fault{At: fake.AfterWrite, Status: 500})
		got, err := r.Create(t.Context(), shopLink)
		expect.NoError(t, err)
		expect.Equal(t, "id", got.ID, "rec_3")
	})
	rig.Virtual(t, "with a time that the server filled in", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		r.stored.SetRules(fake.Rules{Check: func(record, _ fake.Record) error { record["created"] = time.Now(); return nil }})
		r.server.Inject(fake.Fault{At: fake.AfterWrite, Status: 500})
		_, err := r.Create(t.Context(), map[string]any{"slug": "shop", "created": time.Time{}})
		expect.NoError(t, err)
	})
	rig.Virtual(t, "under its own parent", func(t *testing.T) {
		r := newLinks(t, harborkit.Routes{Path: "/pages/{page}/links", Key: "slug"})
		expect.NoError(t, r.stored.Under("1").Seed(shopLink))
		r.server.Inject(fake.Fault{Status: 500})
		got, err := r.Create(t.Context(), shopLink, harborkit.PathParam("page", "2"))
		expect.NoError(t, err)
		expect.Equal(t, "id", got.ID, "rec_2")
	})
	rig.Virtual(t, "from a form, in a listing of summaries", func(t *testing.T) {
		s := rig.NewScript(rig.Reply(502, ""), rig.Reply(200, `[{"id":7,"slug":"shop"}]`), rig.Reply(200, `{"id":7,"slug":"shop","url":"u"}`))
		got, err := harborkit.NewCollection[link](rig.Connect(t, s), linkRoutes).
			Create(t.Context(), harborkit.Form{Fields: url.Values{"slug": {"shop"}, "url": {"u"}}})
		expect.NoError(t, err)
		expect.Equal(t, "record", got, link{"7", "shop", "u"})
	})
	rig.Virtual(t, "after resending a reader, which events report", func(t *testing.T) {
		events := new(rig.Recorder)
		r := newLinks(t, linkRoutes, events.Option())
		r.server.Inject(fake.Fault{Status: 500})
		got, err := r.Create(t.Context(), strings.NewReader(`{"slug":"shop"}`))
		expect.NoError(t, err)
		expect.Equal(t, "record", got, link{ID: "rec_1", Slug: "shop"})
		expect.Equal(t, "retries", len(rig.Recorded[harborkit.RetryEvent](events)), 1)
		expect.Equal(t, "waits", len(rig.Recorded[harborkit.WaitEvent](events)), 4)
	})
}

// newUnlistedLinks is newLinks, but leaves GET /links for the test to handle.
func newUnlistedLinks(t *testing.T, routes harborkit.Routes) linkRig {
	r := newLinks(t, harborkit.Routes{Path: "/{kind}"})
	r.Collection = harborkit.NewCollection[link](r.client, routes)
	return r
}

// lagging lists the records that were stored at least lag ago.
func lagging(r linkRig, lag time.Duration) http.HandlerFunc {
	var storedAt []time.Time
	r.stored.SetRules(fake.Rules{Check: func(_, _ fake.Record) error {
		storedAt = append(storedAt, time.Now())
		return nil
	}})
	return func(w http.ResponseWriter, _ *http.Request) {
		listed := []json.RawMessage{}
		for i, data := range r.stored.Records() {
			if time.Since(storedAt[i]) >= lag {
				listed = append(listed, data)
			}
		}
		_ = json.NewEncoder(w).Encode(listed)
	}
}

func TestCreateAllowsForAListingThatLags(t *testing.T) {
	for name, fault := range map[string]fake.Fault{
		"applied, then the service's own 500": {At: fake.AfterWrite, Status: 500},
		"not applied, and sent again":         {Status: 500},
		"applied, with no record in response": {At: fake.AfterWrite, Status: 200, Body: `{"ok":true}`},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			r := newUnlistedLinks(t, linkRoutes)
			r.server.Handle("GET /links", lagging(r, 4*time.Second))
			r.server.Inject(fault)
			got, err := r.Create(t.Context(), shopLink)
			expect.NoError(t, err)
			expect.Equal(t, "id", got.ID, "rec_1")
			expect.Equal(t, "records", len(r.stored.Records()), 1)
		})
	}
}

func TestCreateDoesNotTakeAnOlderRecordThatLooksAlike(t *testing.T) {
	for name, tc := range map[string]struct{ old, sent link }{
		"a near key":   {link{"old", "C", "/c"}, link{Slug: "C#", URL: "/c"}},
		"a near value": {link{"old", "shop", "/AbC-1"}, link{Slug: "shop", URL: "/abc1"}},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			r := newLinks(t, linkRoutes)
			expect.NoError(t, r.stored.Seed(tc.old))
			r.server.Inject(fake.Fault{Status: 500})
			_, err := r.Create(t.Context(), tc.sent)
			expect.Is(t, err, harborkit.ErrOutcomeUnknown)
			expect.Mentions(t, err, "id old")
			expect.Equal(t, "records", len(r.stored.Records()), 1)
		})
	}
}

func TestCreateAllowsForAKeyThatTheServerHasCut(t *testing.T) {
	const long = "the-spring-sale-of-all-our-shops"
	cut := func(record, _ fake.Record) error {
		record["slug"] = long[:24]
		return nil
	}
	rig.Virtual(t, "and sends nothing more", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		r.stored.SetRules(fake.Rules{Check: cut})
		r.server.Inject(fake.Fault{Method: "POST", At: fake.AfterWrite, Status: 500})
		_, err := r.Create(t.Context(), link{Slug: long})
		expect.Is(t, err, harborkit.ErrOutcomeUnknown)
		expect.Mentions(t, err, "id rec_1")
		expect.Equal(t, "records", len(r.stored.Records()), 1)
	})
	for name, before := range map[string][]any{
		"unless it keeps longer keys":   {link{Slug: long[:24]}, link{Slug: long + "-2"}},
		"or the other key is too short": {link{Slug: long[:10]}},
		"or the values differ":          {link{Slug: long[:24], URL: "other"}},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			r := newLinks(t, linkRoutes)
			expect.NoError(t, r.stored.Seed(before...))
			r.server.Inject(fake.Fault{Method: "POST", Status: 500})
			_, err := r.Create(t.Context(), map[string]any{"slug": long, "url": nil})
			expect.NoError(t, err)
		})
	}
}

func TestCreateTrustsNumberedPagesOnlyTheSecondTime(t *testing.T) {
	rig.Virtual(t, "as a delete between two pages hides a record", func(t *testing.T) {
		r := newUnlistedLinks(t, harborkit.Routes{Path: "/links", Key: "slug", Paging: harborkit.ByPage("page")})
		start, hidden := time.Now(), false
		r.server.Handle("GET /links", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			switch {
			case req.FormValue("page") == "":
				fmt.Fprint(w, `{"items":[{"id":1,"slug":"a"}],"has_more":true}`)
			case hidden:
				fmt.Fprintf(w, `{"items":[%s],"has_more":false}`, r.stored.Records()[0])
			default:
				hidden = time.Since(start) >= 5*time.Second
				fmt.Fprint(w, `{"items":[{"id":2,"slug":"b"}],"has_more":false}`)
			}
		}))
		r.server.Inject(fake.Fault{At: fake.AfterWrite, Status: 500})
		_, err := r.Create(t.Context(), shopLink)
		expect.NoError(t, err)
		expect.Equal(t, "records", len(r.stored.Records()), 1)
	})
}

func TestCreatesEventsNameTheWorkspace(t *testing.T) {
	rig.Virtual(t, "in its waits and retries", func(t *testing.T) {
		events := new(rig.Recorder)
		r := newLinks(t, linkRoutes, events.Option(), harborkit.WithBudgetName("acme"))
		r.server.Inject(fake.Fault{Status: 500})
		_, err := r.Create(t.Context(), shopLink)
		expect.NoError(t, err)
		expect.Equal(t, "a wait's", rig.Recorded[harborkit.WaitEvent](events)[0].Workspace, "acme")
		expect.Equal(t, "a retry's", rig.Recorded[harborkit.RetryEvent](events)[0].Workspace, "acme")
	})
}

func TestCreatesTogether(t *testing.T) {
	rig.Virtual(t, "do not take each other's record", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		r.server.Inject(fake.Fault{Status: 500})
		time.AfterFunc(time.Millisecond, func() {
			if _, err := r.Create(t.Context(), link{Slug: "notable"}); err != nil {
				t.Error(err)
			}
		})
		_, err := r.Create(t.Context(), link{Slug: "not-able"})
		expect.Is(t, err, harborkit.ErrOutcomeUnknown)
		expect.Mentions(t, err, "id rec_1")
	})
	rig.Virtual(t, "do not take each other's record in another letter case", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		r.server.Inject(fake.Fault{Status: 500})
		time.AfterFunc(time.Millisecond, func() {
			if _, err := r.Create(t.Context(), link{Slug: "abc"}); err != nil {
				t.Error(err)
			}
		})
		_, err := r.Create(t.Context(), link{Slug: "ABC"})
		expect.Is(t, err, harborkit.ErrOutcomeUnknown)
		expect.Mentions(t, err, "id rec_1", "another call")
	})
	rig.Virtual(t, "pause for a listing that they keep shifting", func(t *testing.T) {
		server, rt := rig.Workspace(fake.LinkHarborConfig{Limit: 100_000})
		stored := server.Collection("/{kind}")
		expect.NoError(t, stored.Under("links").Seed(slices.Repeat([]any{link{Slug: "old"}}, 50)...))
		server.Handle("GET /links", rig.NewestFirst(stored, 10))
		server.Inject(fake.Fault{Status: 500})
		links := harborkit.NewCollection[link](rig.Connect(t, rt), harborkit.Routes{Path: "/links", Key: "slug", Paging: harborkit.ByOffset("offset")})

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
			expect.NoError(t, err)
		}
		expect.Equal(t, "records", len(stored.Records()), 50+others+1)
	})
	rig.Virtual(t, "outlast the one that was reading their listing", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		r.server.Inject(rig.Posts(fake.Fault{At: fake.AfterWrite, Status: 500, Times: 3}), fake.Fault{Delay: time.Minute / 4, Times: 2})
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
		expect.Equal(t, "failures", len(errs), 1)
		expect.Is(t, errors.Join(errs...), harborkit.ErrOutcomeUnknown, context.Canceled)
	})
}
