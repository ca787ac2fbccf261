package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
)

var lostResponse = fake.Fault{Method: http.MethodPost, At: fake.AfterWrite, Drop: true}

func TestRerunSkipsWhatIsDoneAndRetriesWhatFailed(t *testing.T) {
	withEachJournal(t, func(_ *testing.T, r *rig) {
		r.server.Inject(fake.Fault{Status: 422, Times: 2})
		r.run(5, bulk.Counts{Done: 3, Failed: 2}, bulk.ErrIncomplete)
		r.run(5, bulk.Counts{Done: 2, Skipped: 3}, nil)
		r.wantStored(1, 2, 3, 4, 5)
	})
}

func TestJobThatSkipsEverythingSaysHowToRestart(t *testing.T) {
	withEachJournal(t, func(t *testing.T, r *rig) {
		if r.run(0, bulk.Counts{}, nil).AllSkipped() || r.run(2, bulk.Counts{Done: 2}, nil).AllSkipped() {
			t.Error("AllSkipped, with nothing skipped")
		}
		report := r.run(2, bulk.Counts{Skipped: 2}, nil)
		advice := "restart the job"
		if r.job.State == nil {
			advice += " or delete " + r.job.Journal
		}
		if text := report.String(); !strings.HasPrefix(text, "nothing to do: all 2 skipped") || !strings.HasSuffix(text, advice) {
			t.Errorf("got %q", text)
		}

		r.job.Restart = true
		r.run(2, bulk.Counts{Done: 2}, nil)
		r.wantStored(1, 1, 2, 2)
	})
}

func TestEditedItemRerunsOnlyIfThatIsSafeOrAskedFor(t *testing.T) {
	for name, c := range map[string]struct {
		edited bulk.Item
		want   bulk.Counts
		err    error
		stored []int
	}{
		"unchanged":             {bulk.Item{Fingerprint: "a"}, bulk.Counts{Skipped: 1}, nil, []int{1}},
		"unchanged, repeatable": {bulk.Item{Fingerprint: "a", Repeatable: true}, bulk.Counts{Skipped: 1}, nil, []int{1}},
		"unchanged, to redo":    {bulk.Item{Fingerprint: "a", Redo: true}, bulk.Counts{Done: 1}, nil, []int{1, 1}},
		"edited":                {bulk.Item{Fingerprint: "b"}, bulk.Counts{Edited: 1}, bulk.ErrIncomplete, []int{1}},
		"edited, repeatable":    {bulk.Item{Fingerprint: "b", Repeatable: true}, bulk.Counts{Done: 1}, nil, []int{1, 1}},
		"edited, to redo":       {bulk.Item{Fingerprint: "b", Redo: true}, bulk.Counts{Done: 1}, nil, []int{1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			withEachJournal(t, func(_ *testing.T, r *rig) {
				r.job.Describe = describe(bulk.Item{Fingerprint: "a"})
				r.run(1, bulk.Counts{Done: 1}, nil)
				r.job.Describe = describe(c.edited)
				r.run(1, c.want, c.err)
				r.wantStored(c.stored...)
			})
		})
	}
}

func TestRefusedEditLeavesTheItemDoneAsItWas(t *testing.T) {
	withEachJournal(t, func(_ *testing.T, r *rig) {
		original := describe(bulk.Item{Fingerprint: "a", Repeatable: true})
		r.job.Describe = original
		r.run(1, bulk.Counts{Done: 1}, nil)

		r.job.Describe = describe(bulk.Item{Fingerprint: "b", Repeatable: true})
		r.server.Inject(fake.Fault{Status: 422})
		r.run(1, bulk.Counts{Failed: 1}, bulk.ErrIncomplete)

		r.job.Describe = original
		r.run(1, bulk.Counts{Skipped: 1}, nil)
	})
}

func TestUnknownItemRerunsOnlyIfThatIsSafeOrAskedFor(t *testing.T) {
	for name, allow := range map[string]func(*bulk.Job[int]){
		"repeatable": func(j *bulk.Job[int]) { j.Describe = describe(bulk.Item{Repeatable: true}) },
		"asked for":  func(j *bulk.Job[int]) { j.RerunUnknown = true },
	} {
		t.Run(name, func(t *testing.T) {
			withEachJournal(t, func(t *testing.T, r *rig) {
				r.server.Inject(lostResponse)
				r.run(1, bulk.Counts{Unknown: 1}, bulk.ErrIncomplete)
				for _, item := range []bulk.Item{{}, {Fingerprint: "edited"}, {Redo: true}} {
					r.job.Describe = describe(item)
					for failure := range r.run(1, bulk.Counts{Unknown: 1}, bulk.ErrIncomplete).Failures() {
						wantText(t, failure.String(), `unknown "1"`, "may have been applied")
					}
				}
				r.wantStored(1)

				allow(&r.job)
				r.run(1, bulk.Counts{Done: 1}, nil)
				r.wantStored(1, 1)
			})
		})
	}
}

func TestArrivedItemsAreRecordedAllOrNone(t *testing.T) {
	withEachJournal(t, func(_ *testing.T, r *rig) {
		r.job.Workers = 1
		r.server.Inject(lostResponse, fake.Fault{Status: 503})
		r.run(3, bulk.Counts{Unknown: 2, Done: 1}, bulk.ErrIncomplete)
		r.job.Arrived = []int{1, 3}
		r.run(4, bulk.Counts{}, bulk.ErrNotUnknown)

		r.job.Arrived, r.job.DryRun = []int{1}, true
		r.run(3, bulk.Counts{Unknown: 1, Skipped: 2}, nil)
		r.job.DryRun = false
		r.run(3, bulk.Counts{Unknown: 1, Skipped: 2}, bulk.ErrIncomplete)
		r.job.Arrived, r.job.RerunUnknown = nil, true
		r.run(3, bulk.Counts{Done: 1, Skipped: 2}, nil)
		r.wantStored(1, 2, 3)
	})
}

func TestRefusedRerunLeavesTheItemUnknown(t *testing.T) {
	withEachJournal(t, func(_ *testing.T, r *rig) {
		r.server.Inject(lostResponse, fake.Fault{Status: 422})
		r.run(1, bulk.Counts{Unknown: 1}, bulk.ErrIncomplete)
		r.job.RerunUnknown = true
		r.run(1, bulk.Counts{Failed: 1}, bulk.ErrIncomplete)
		r.job.RerunUnknown = false
		r.run(1, bulk.Counts{Unknown: 1}, bulk.ErrIncomplete)
	})
}

// Only a Failed item may run again, so the outcome must follow from what was
// sent, whatever the function makes of its errors.
func TestOutcomeFollowsFromWhatWasSent(t *testing.T) {
	list := func(ctx context.Context, r *rig) error { return r.client.Do(ctx, http.MethodGet, route, nil, nil) }
	down := fake.Fault{Path: route, Status: 503, Times: 5}
	failed, unknown, partial := bulk.Counts{Failed: 1}, bulk.Counts{Unknown: 1}, bulk.Counts{Partial: 1}

	for name, c := range map[string]struct {
		faults []fake.Fault
		do     func(context.Context, *rig) error
		want   bulk.Counts
	}{
		"a read, then an error": {nil, func(ctx context.Context, r *rig) error {
			return errors.Join(list(ctx, r), errBroken)
		}, failed},
		"a write that the client retried in vain": {[]fake.Fault{down}, func(ctx context.Context, r *rig) error {
			return r.createRepeatably(ctx, 1)
		}, failed},
		"a 5xx to a POST": {[]fake.Fault{{Status: 503}}, func(ctx context.Context, r *rig) error {
			return r.create(ctx, 1)
		}, unknown},
		"a lost response whose error is replaced": {[]fake.Fault{lostResponse}, func(ctx context.Context, r *rig) error {
			return errors.New(fmt.Sprint(r.create(ctx, 1)))
		}, unknown},
		"a lost response, then a failed look at what happened": {[]fake.Fault{lostResponse, down}, func(ctx context.Context, r *rig) error {
			_ = r.create(ctx, 1)
			return list(ctx, r)
		}, unknown},
		"a 5xx, then a refusal of the retry": {[]fake.Fault{{At: fake.AfterWrite, Status: 502}, {Status: 409}}, func(ctx context.Context, r *rig) error {
			return r.createRepeatably(ctx, 1)
		}, unknown},
		"a write, then a refused one": {[]fake.Fault{{}, {Status: 422}}, func(ctx context.Context, r *rig) error {
			return errors.Join(r.create(ctx, 1), r.create(ctx, 2))
		}, partial},
		"a repeatable write, then a refused one": {[]fake.Fault{{Status: 503}, {}, {Status: 422}}, func(ctx context.Context, r *rig) error {
			return errors.Join(r.createRepeatably(ctx, 1), r.create(ctx, 2))
		}, failed},
		"a repeatable write, then a lost response": {[]fake.Fault{{}, lostResponse}, func(ctx context.Context, r *rig) error {
			return errors.New(fmt.Sprint(r.createRepeatably(ctx, 1), r.create(ctx, 2)))
		}, unknown},
		"a write, then a panic": {nil, func(ctx context.Context, r *rig) error {
			panic(fmt.Sprint(r.create(ctx, 1)))
		}, partial},
		"a 2xx that cannot be decoded": {nil, func(ctx context.Context, r *rig) error {
			return r.client.Do(ctx, http.MethodPost, route, numbered{1}, new(string))
		}, partial},
	} {
		t.Run(name, func(t *testing.T) {
			withEachJournal(t, func(_ *testing.T, r *rig) {
				r.server.Inject(c.faults...)
				r.job.Do = func(ctx context.Context, _ int) error { return c.do(ctx, r) }
				r.run(1, c.want, bulk.ErrIncomplete)

				r.job.Do = succeed
				if c.want == failed {
					r.run(1, bulk.Counts{Done: 1}, nil)
				} else {
					r.run(1, c.want, bulk.ErrIncomplete)
				}
			})
		})
	}
}

func TestPartialItemRerunsOnlyWithRedo(t *testing.T) {
	withEachJournal(t, func(_ *testing.T, r *rig) {
		r.job.Do = func(ctx context.Context, n int) error { return errors.Join(r.create(ctx, n), errBroken) }
		r.run(1, bulk.Counts{Partial: 1}, bulk.ErrIncomplete)
		r.job.Do, r.job.RerunUnknown = succeed, true
		r.run(1, bulk.Counts{Partial: 1}, bulk.ErrIncomplete)
		r.job.Describe = describe(bulk.Item{Redo: true})
		r.run(1, bulk.Counts{Done: 1}, nil)
	})
}

func TestItemWithNoClientIsUnknownAfterAPanicButNotAfterAnError(t *testing.T) {
	job := bulk.Job[int]{Journal: journalPath(t), Describe: describe(bulk.Item{}), Do: func(_ context.Context, n int) error {
		if n == 1 {
			panic("half way")
		}
		return errBroken
	}}
	runJob(t, upTo(2), job, bulk.Counts{Unknown: 1, Failed: 1}, bulk.ErrIncomplete)
	job.Do = succeed
	runJob(t, upTo(2), job, bulk.Counts{Unknown: 1, Done: 1}, bulk.ErrIncomplete)
}
