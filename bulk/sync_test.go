package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

// links reads "a=1 b=2" as links with the slugs a and b, and the URLs 1 and 2.
func links(text string) (all []link) {
	for pair := range strings.FieldsSeq(text) {
		slug, url, _ := strings.Cut(pair, "=")
		all = append(all, link{Slug: slug, URL: url})
	}
	return all
}

// syncer seeds the server, and returns a Syncer of its links that may delete two.
func (r *rig) syncer(existing string) bulk.Syncer[link] {
	for _, l := range links(existing) {
		if err := r.records.Seed(l); err != nil {
			r.t.Fatal(err)
		}
	}
	return bulk.Syncer[link]{
		Client: r.client, MaxDeletes: 2,
		Key:   func(l link) string { return l.Slug },
		Equal: func(existing, wanted link) bool { return strings.EqualFold(existing.URL, wanted.URL) },
		Create: func(ctx context.Context, l link) error {
			return r.client.Do(ctx, http.MethodPost, route, l, nil)
		},
		Update: func(ctx context.Context, existing, wanted link) error {
			return r.client.Do(ctx, http.MethodPut, route+"/"+existing.ID, wanted, nil)
		},
		Delete: func(ctx context.Context, l link) error {
			return r.client.Do(ctx, http.MethodDelete, route+"/"+l.ID, nil, nil)
		},
	}
}

// listing makes its request each time that it is read.
func (r *rig) listing(yield func(link, error) bool) {
	listing, err := harborkit.List[link](r.t.Context(), r.client, route)
	if err != nil {
		yield(link{}, err)
		return
	}
	bulk.Values(listing.Items)(yield)
}

func (r *rig) plan(s bulk.Syncer[link], wanted string) *bulk.Plan[link] {
	r.t.Helper()
	plan, err := bulk.Sync(r.t.Context(), r.listing, bulk.Values(links(wanted)), s)
	if err != nil {
		r.t.Fatal(err)
	}
	return plan
}

func (r *rig) apply(plan *bulk.Plan[link], want bulk.Counts, wantErr error) {
	r.t.Helper()
	wantEnd(r.t, func() (bulk.Report, error) { return plan.Apply(r.t.Context()) }, want, wantErr)
}

// wantMethods checks the calls on the collection, in the order of their responses.
func (r *rig) wantMethods(want string) {
	r.t.Helper()
	var got []string
	for _, call := range r.server.Calls() {
		if strings.HasPrefix(call.Path, route) {
			got = append(got, call.Method)
		}
	}
	if !slices.Equal(got, strings.Fields(want)) {
		r.t.Errorf("the server saw %v, want %s", got, want)
	}
}

func TestPlanIsADryRunUntilApplied(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		plan := r.plan(r.syncer("same=x changed=1 extra=1"), "new\x1b=1 changed=2 same=X")
		want := `create "new\x1b"
update "changed"
delete "extra"
1 to create, 1 to update, 1 to delete, 1 unchanged; 3 requests`
		if plan.String() != want {
			t.Errorf("got\n%v\nwant\n%s", plan, want)
		}
		if c := plan.Update[0]; c.Existing.URL != "1" || c.Wanted.URL != "2" {
			t.Errorf("the update is %+v", c)
		}
		r.wantMethods("GET")
	})
}

func TestPlanCostsWhatTheBudgetAllows(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var wanted strings.Builder
		for n := range 700 {
			fmt.Fprint(&wanted, n, "=1 ")
		}
		s := r.syncer("")
		var last bulk.Progress
		s.OnProgress = func(p bulk.Progress) { last = p }
		plan, began := r.plan(s, wanted.String()), time.Now()
		r.apply(plan, bulk.Counts{Done: 700}, nil)
		if took := time.Since(began); plan.Requests != 700 || (took-plan.Estimate).Abs() > time.Second {
			t.Errorf("the plan said %s, and it took %v", plan.Summary(), took)
		}
		wantText(t, plan.Summary(), "700 requests, about 1m")
		if last.Done != 700 || last.Total != 700 {
			t.Errorf("the last progress was %+v", last)
		}
	})
}

func TestDeletesComeLastAndASecondSyncWritesNothing(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const wanted = "same=1 changed=2 new=1"
		s := r.syncer("extra=1 same=1 changed=1")
		r.server.Inject(fake.Fault{Method: http.MethodPost, Delay: 10 * time.Second})
		r.apply(r.plan(s, wanted), bulk.Counts{Done: 3}, nil)
		r.wantMethods("GET PUT POST DELETE")

		again := r.plan(s, wanted)
		wantText(t, again.String(), "0 to create, 0 to update, 0 to delete, 3 unchanged; 0 requests")
		r.apply(again, bulk.Counts{}, nil)
		r.wantMethods("GET PUT POST DELETE GET")
	})
}

func TestDeletesAreOptIn(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		s := r.syncer("extra=1")
		s.Delete = nil
		plan := r.plan(s, "new=1")
		wantText(t, plan.Summary(), "0 to delete", "1 only on the server")
		r.apply(plan, bulk.Counts{Done: 1}, nil)
		r.wantMethods("GET POST")
	})
}

func TestPlanOverTheDeleteCapCanBePrintedButNotApplied(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		plan, err := bulk.Sync(t.Context(), r.listing, bulk.Values(links("new=1")), r.syncer("a=1 b=1 c=1"))
		if !errors.Is(err, bulk.ErrTooManyDeletes) {
			t.Fatal(err)
		}
		wantText(t, err.Error()+plan.String(), "the plan has 3, and the limit is 2", `delete "c"`)
		r.apply(plan, bulk.Counts{}, bulk.ErrTooManyDeletes)
		r.wantMethods("GET")
	})
}

func TestDeletesAreWithheldAfterAnyError(t *testing.T) {
	for name, c := range map[string]struct {
		fault   fake.Fault
		want    bulk.Counts
		err     error
		methods string
	}{
		"a refused update": {fake.Fault{Method: "PUT", Status: 422}, bulk.Counts{Done: 1, Failed: 1, Blocked: 2}, bulk.ErrIncomplete, "GET POST PUT"},
		"a lost create":    {lostResponse, bulk.Counts{Done: 1, Unknown: 1, Blocked: 2}, bulk.ErrIncomplete, "GET POST PUT"},
		"a refused delete": {fake.Fault{Method: "DELETE", Status: 403}, bulk.Counts{Done: 2, Failed: 1, Blocked: 1}, bulk.ErrIncomplete, "GET POST PUT DELETE"},
		"a stopped job":    {fake.Fault{Method: "PUT", Status: 429, RetryAfter: 2 * time.Hour}, bulk.Counts{Done: 1}, bulk.ErrTryLater, "GET POST PUT"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(_ *testing.T, r *rig) {
				s := r.syncer("changed=1 a=1 b=1")
				s.Workers = 1
				r.server.Inject(c.fault)
				r.apply(r.plan(s, "changed=2 new=1"), c.want, c.err)
				r.wantMethods(c.methods)
			})
		})
	}
}

func TestPlanAppliesOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		plan := r.plan(r.syncer(""), "new=1")
		r.apply(plan, bulk.Counts{Done: 1}, nil)
		_, again := plan.Apply(t.Context())
		_, byHand := new(bulk.Plan[link]).Apply(t.Context())
		wantText(t, fmt.Sprint(again, byHand), "sync again", "did not come from Sync")
		r.wantMethods("GET POST")
	})
}

func TestBadInputGivesNoPlan(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		s, good := r.syncer(""), bulk.Values(links("a=1"))
		noUpdate, noCap := s, s
		noUpdate.Update, noCap.MaxDeletes = nil, 0
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()

		for _, c := range []struct {
			existing, wanted iter.Seq2[link, error]
			syncer           bulk.Syncer[link]
			want             string
		}{
			{failAfter(links("a=1")...), good, s, "the existing records: broken on purpose"},
			{good, failAfter(links("a=1")...), s, "the wanted records: broken on purpose"},
			{bulk.Values(links("a=1 b=1 a=2")), good, s, `the existing records: duplicate key "a" in records 1 and 3`},
			{r.listing, bulk.Values(links("a=1 a=1")), s, `the wanted records: duplicate key "a" in records 1 and 2`},
			{good, bulk.Values(links("=1")), s, "record 1 has an empty key"},
			{nil, good, s, "the iterator is nil"},
			{good, good, noUpdate, "needs Key, Equal, Create and Update"},
			{good, good, noCap, "needs a positive MaxDeletes"},
			{func(func(link, error) bool) { cancel() }, good, s, "the existing records: context canceled"},
		} {
			plan, err := bulk.Sync(ctx, c.existing, c.wanted, c.syncer)
			if plan != nil || errors.Is(err, bulk.ErrDuplicateKey) != strings.Contains(c.want, "duplicate") {
				t.Errorf("got %v, %v; want no plan and %q", plan, err, c.want)
			}
			wantText(t, fmt.Sprint(err), c.want)
		}
		r.wantMethods("")
	})
}

func TestEndedContextDoesNotUseAPlanUp(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		plan := r.plan(r.syncer(""), "a=1")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		wantEnd(t, func() (bulk.Report, error) { return plan.Apply(ctx) }, bulk.Counts{}, context.Canceled)
		r.apply(plan, bulk.Counts{Done: 1}, nil)
	})
}

func TestPlanMadeByHandPrintsItsSummary(t *testing.T) {
	wantText(t, (&bulk.Plan[link]{Create: links("a=1")}).String(), "1 to create")
}

func TestCostAllowsForWhatAnotherProcessSpent(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		shared := harborkit.WithStore(harborkit.NewMemoryStore())
		r.client = harbortest.LinkHarborFor(t, r.server, shared)
		r.spendBudget()

		s := r.syncer("")
		s.Client, r.job.Client = harbortest.LinkHarborFor(t, r.server, shared), harbortest.LinkHarborFor(t, r.server, shared)
		r.job.DryRun = true
		report := r.run(1, bulk.Counts{Planned: 1}, nil)
		plan, err := bulk.Sync(t.Context(), bulk.Values(links("")), bulk.Values(links("a=1")), s)
		if err != nil || min(report.Estimate, plan.Estimate) < time.Minute {
			t.Errorf("the dry run gives %v, and the sync %v, %v; want a minute", report, plan, err)
		}
	})
}
