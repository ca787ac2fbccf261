package bulk_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

func TestGroupsKeepTheirOrderPastAFailure(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		s := r.syncer("changed=1 extra=1")
		s.Group = func(a bulk.Action, _ link) string { return string(a) }
		var got []string
		s.OnResult = func(a bulk.Action, l link, r bulk.Result) {
			got = append(got, fmt.Sprint(a, " ", l.Slug, " ", r.Outcome))
		}
		r.server.Inject(fake.Fault{Method: "POST", Delay: 5 * time.Second, Status: 422}, fake.Fault{Method: "POST", Delay: time.Second})
		r.apply(r.plan(s, "a=1 b=1 c=1 changed=2"), bulk.Counts{Done: 3, Failed: 1, Blocked: 1}, bulk.ErrIncomplete)
		want := []string{"update changed done", "create a failed", "create b done", "create c done", "delete extra blocked"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestADeletes404IsDoneOnlyAfterAnAttemptThatMayHaveBeenApplied(t *testing.T) {
	for name, c := range map[string]struct {
		faults []fake.Fault
		want   bulk.Counts
		err    error
	}{
		"a 502":           {[]fake.Fault{{At: fake.AfterWrite, Status: 502}}, bulk.Counts{Done: 2}, nil},
		"a lost response": {[]fake.Fault{{At: fake.AfterWrite, Drop: true}}, bulk.Counts{Done: 2}, nil},
		"a wrong path":    {[]fake.Fault{{Status: 404}}, bulk.Counts{Failed: 1, Blocked: 1}, bulk.ErrIncomplete},
		"a 429":           {[]fake.Fault{{Status: 429}, {Status: 404}}, bulk.Counts{Failed: 1, Blocked: 1}, bulk.ErrIncomplete},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(_ *testing.T, r *rig) {
				s := r.syncer("a=1 b=1")
				s.Workers = 1
				plan := r.plan(s, "")
				r.server.Inject(c.faults...)
				r.apply(plan, c.want, c.err)
			})
		})
	}
}

func TestDeletesCanGoOnAfterAFailure(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		s := r.syncer("a=1 b=1")
		r.server.Inject(fake.Fault{Method: "POST", Status: 422, Times: 2})
		_, err := r.plan(s, "new=1").Apply(t.Context())
		wantText(t, fmt.Sprint(err), `"a"`, `"b"`, "DeleteAfterFailure")

		s.DeleteAfterFailure = true
		r.apply(r.plan(s, "new=1"), bulk.Counts{Done: 2, Failed: 1}, bulk.ErrIncomplete)
	})
}

func TestKeysThatTheServerHoldsTwiceCanBeLeftAlone(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const wanted = "a=9 c=9"
		s := r.syncer("a=1 b=1 a=2 b=2 c=1 b=3")
		_, err := bulk.Sync(t.Context(), r.listing, bulk.Values(links(wanted)), s)
		wantText(t, fmt.Sprint(err), `"a" in records 1 and 3, "b" in records 2 and 4 and 6`, "SkipDuplicates")

		s.SkipDuplicates = true
		plan := r.plan(s, wanted)
		wantText(t, fmt.Sprint(plan.Duplicates, plan), "[a b]", "0 to create, 1 to update, 0 to delete, 0 unchanged, 2 duplicated and left alone")
		if _, err := bulk.Sync(t.Context(), r.listing, bulk.Values(links("c=1 c=2")), s); !errors.Is(err, bulk.ErrDuplicateKey) {
			t.Errorf("a key that is wanted twice gave %v", err)
		}
	})
}

func TestStopEndsTheListingAtOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.spendBudget()
		s, stop := numbers(r.client, r.create), make(chan struct{})
		s.Stop = stop
		time.AfterFunc(time.Second, func() { close(stop) })
		began := time.Now()
		_, err := bulk.Sync(t.Context(), harborkit.All[int](t.Context(), r.client, route, harborkit.Paging{}), upTo(3), s)
		if took := time.Since(began); !errors.Is(err, bulk.ErrStopped) || took != time.Second {
			t.Errorf("got %v after %v", err, took)
		}
	})
}
