package harborkit_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

var shopLink = link{Slug: "Spring Sale", URL: "https://shop.example"}

func slugify(record, _ fake.Record) error {
	record["slug"] = strings.ReplaceAll(strings.ToLower(fmt.Sprint(record["slug"])), " ", "-")
	record["url"] = fmt.Sprint(record["url"], "/")
	return nil
}

func posts(f fake.Fault) fake.Fault {
	f.Method = http.MethodPost
	return f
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
			faults: []fake.Fault{{Status: 500}, posts(fake.Fault{At: fake.AfterWrite, Status: 502})}, rules: fake.Rules{Check: slugify},
			requests: "POST GET GET GET POST GET", took: 6 * second,
		},
		"the service's own 500": {faults: []fake.Fault{posts(fake.Fault{Status: 500, Times: 2})}, requests: "POST GET GET GET POST GET GET GET POST GET", took: 10*second + second/2},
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
			faults: []fake.Fault{{Status: 504, Late: 31 * second}, posts(fake.Fault{Delay: 2 * second})}, rules: fake.Rules{Unique: []string{"slug"}},
			requests: "POST GET GET GET GET POST GET", took: 32*second + second/2,
		},
	} {
		virtual(t, name, func(t *testing.T) {
			r, start := newLinks(t, linkRoutes), time.Now()
			r.stored.SetRules(tc.rules)
			r.server.Inject(tc.faults...)
			got, err := r.Create(t.Context(), shopLink)
			must(t, err)
			equal(t, "id", got.ID, "rec_1")
			equal(t, "requests", r.methods(), tc.requests)
			equal(t, "time", time.Since(start), tc.took)
			time.Sleep(time.Minute)
			equal(t, "records", len(r.stored.Records()), 1)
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
		virtual(t, name, func(t *testing.T) {
			r := newLinks(t, linkRoutes)
			must(t, r.stored.Seed(tc.before...))
			r.stored.SetRules(tc.rules)
			r.server.Inject(tc.faults...)
			_, err := r.Create(t.Context(), shopLink)
			matches(t, err, harborkit.ErrOutcomeUnknown)
			mentions(t, err, tc.mention)
			equal(t, "POSTs", strings.Count(r.methods(), "POST"), tc.posts)
		})
	}
	for mention, key := range map[string]string{"without Routes.Key": "", `no "name" was sent`: "name"} {
		virtual(t, mention, func(t *testing.T) {
			r := newLinks(t, harborkit.Routes{Path: "/links", Key: key})
			r.server.Inject(failed)
			_, err := r.Create(t.Context(), shopLink)
			matches(t, err, harborkit.ErrOutcomeUnknown, harborkit.ErrServer)
			mentions(t, err, mention)
			equal(t, "requests", r.methods(), "POST")
		})
	}
	for name, tc := range map[string]struct{ before, created, after, mention string }{
		"the route is paged with no sign": {`[{"id":1,"slug":"blog"}]`, `{"id":3,"slug":"shop"}`, `[{"id":1,"slug":"blog"}]`, "id 3 (shop), which is not listed"},
		"the listing hides new records":   {`[]`, `{"id":3,"slug":"shop"}`, `[]`, "id 3 (shop), which is not listed"},
		"a double has no ids":             {`[]`, `{"slug":"shop"}`, `[{"slug":"shop"},{"slug":"shop"}]`, "there twice"},
	} {
		virtual(t, name, func(t *testing.T) {
			before := reply(200, tc.before)
			s := newScript(reply(500, `{"error":"oops"}`), before, before, before, reply(201, tc.created), reply(200, tc.after))
			_, err := harborkit.NewCollection[link](connect(t, s), linkRoutes).Create(t.Context(), link{Slug: "shop"})
			matches(t, err, harborkit.ErrOutcomeUnknown)
			mentions(t, err, tc.mention)
		})
	}
	for name, tc := range map[string]struct {
		ctx  func(*testing.T, time.Duration) context.Context
		want error
		took time.Duration
	}{
		"a deadline":     {within, harborkit.ErrOutcomeUnknown, 2 * time.Second},
		"a cancellation": {cancelledAfter, context.Canceled, 5 * time.Second},
	} {
		virtual(t, name+" comes while it looks", func(t *testing.T) {
			r, start := newLinks(t, linkRoutes), time.Now()
			r.server.Inject(fake.Fault{Drop: true})
			_, err := r.Create(tc.ctx(t, 5*time.Second), shopLink)
			matches(t, err, harborkit.ErrOutcomeUnknown, harborkit.ErrNetwork, tc.want)
			matchesNone(t, err, harborkit.ErrWaitTooLong)
			equal(t, "requests", r.methods(), "POST GET GET")
			equal(t, "time", time.Since(start), tc.took)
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
		"retries run out":      {1, nil, []fake.Fault{posts(fake.Fault{Status: 500, Times: 9})}, 500, "POST GET GET GET POST GET GET GET"},
		"refused":              {4, nil, []fake.Fault{{Status: 422}}, 422, "POST"},
		"the retry is refused": {4, nil, []fake.Fault{{Status: 500}, posts(fake.Fault{Status: 422})}, 422, "POST GET GET GET POST GET GET GET"},
	} {
		virtual(t, name, func(t *testing.T) {
			r := newLinks(t, linkRoutes, harborkit.WithMaxRetries(tc.retries))
			r.server.Inject(tc.faults...)
			_, err := r.Create(t.Context(), shopLink, tc.opts...)
			matchesNone(t, err, harborkit.ErrOutcomeUnknown)
			equal(t, "status", asAPIError(t, err).StatusCode, tc.status)
			equal(t, "says unknown", strings.Contains(err.Error(), "unknown"), false)
			equal(t, "requests", r.methods(), tc.requests)
		})
	}
}

func TestCreateFindsItsRecord(t *testing.T) {
	virtual(t, "among others with its key, or a near one", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		must(t, r.stored.Seed(link{"same-key", shopLink.Slug, "other"}, link{"near-key", "spring-sale", shopLink.URL}))
		r.server.Inject(fake.Fault{At: fake.AfterWrite, Status: 500})
		got, err := r.Create(t.Context(), shopLink)
		must(t, err)
		equal(t, "id", got.ID, "rec_3")
	})
	virtual(t, "with a time that the server filled in", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		r.stored.SetRules(fake.Rules{Check: func(record, _ fake.Record) error { record["created"] = time.Now(); return nil }})
		r.server.Inject(fake.Fault{At: fake.AfterWrite, Status: 500})
		_, err := r.Create(t.Context(), map[string]any{"slug": "shop", "created": time.Time{}})
		must(t, err)
	})
	virtual(t, "under its own parent", func(t *testing.T) {
		r := newLinks(t, harborkit.Routes{Path: "/pages/{page}/links", Key: "slug"})
		must(t, r.stored.Under("1").Seed(shopLink))
		r.server.Inject(fake.Fault{Status: 500})
		got, err := r.Create(t.Context(), shopLink, harborkit.PathParam("page", "2"))
		must(t, err)
		equal(t, "id", got.ID, "rec_2")
	})
	virtual(t, "from a form, in a listing of summaries", func(t *testing.T) {
		s := newScript(reply(502, ""), reply(200, `[{"id":7,"slug":"shop"}]`), reply(200, `{"id":7,"slug":"shop","url":"u"}`))
		got, err := harborkit.NewCollection[link](connect(t, s), linkRoutes).
			Create(t.Context(), harborkit.Form{Fields: url.Values{"slug": {"shop"}, "url": {"u"}}})
		must(t, err)
		equal(t, "record", got, link{"7", "shop", "u"})
	})
	virtual(t, "after resending a reader, which events report", func(t *testing.T) {
		events := new(recorder)
		r := newLinks(t, linkRoutes, events.option())
		r.server.Inject(fake.Fault{Status: 500})
		got, err := r.Create(t.Context(), strings.NewReader(`{"slug":"shop"}`))
		must(t, err)
		equal(t, "record", got, link{ID: "rec_1", Slug: "shop"})
		equal(t, "retries", len(recorded[harborkit.RetryEvent](events)), 1)
		equal(t, "waits", len(recorded[harborkit.WaitEvent](events)), 4)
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
		virtual(t, name, func(t *testing.T) {
			r := newUnlistedLinks(t, linkRoutes)
			r.server.Handle("GET /links", lagging(r, 4*time.Second))
			r.server.Inject(fault)
			got, err := r.Create(t.Context(), shopLink)
			must(t, err)
			equal(t, "id", got.ID, "rec_1")
			equal(t, "records", len(r.stored.Records()), 1)
		})
	}
}

func TestCreateDoesNotTakeAnOlderRecordThatLooksAlike(t *testing.T) {
	for name, tc := range map[string]struct{ old, sent link }{
		"a near key":   {link{"old", "C", "/c"}, link{Slug: "C#", URL: "/c"}},
		"a near value": {link{"old", "shop", "/AbC-1"}, link{Slug: "shop", URL: "/abc1"}},
	} {
		virtual(t, name, func(t *testing.T) {
			r := newLinks(t, linkRoutes)
			must(t, r.stored.Seed(tc.old))
			r.server.Inject(fake.Fault{Status: 500})
			_, err := r.Create(t.Context(), tc.sent)
			matches(t, err, harborkit.ErrOutcomeUnknown)
			mentions(t, err, "id old")
			equal(t, "records", len(r.stored.Records()), 1)
		})
	}
}

func TestCreateTrustsNumberedPagesOnlyTheSecondTime(t *testing.T) {
	virtual(t, "as a delete between two pages hides a record", func(t *testing.T) {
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
		must(t, err)
		equal(t, "records", len(r.stored.Records()), 1)
	})
}

func TestCreatesEventsNameTheWorkspace(t *testing.T) {
	virtual(t, "in its waits and retries", func(t *testing.T) {
		events := new(recorder)
		r := newLinks(t, linkRoutes, events.option(), harborkit.WithBudgetName("acme"))
		r.server.Inject(fake.Fault{Status: 500})
		_, err := r.Create(t.Context(), shopLink)
		must(t, err)
		equal(t, "a wait's", recorded[harborkit.WaitEvent](events)[0].Workspace, "acme")
		equal(t, "a retry's", recorded[harborkit.RetryEvent](events)[0].Workspace, "acme")
	})
}
