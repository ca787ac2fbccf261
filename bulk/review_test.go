package bulk_test

import (
	"slices"
	"testing"

	"github.com/harborkit/harborkit/bulk"
)

func TestAReviewSeesEarlierItemsInOrderAndCanReopenThem(t *testing.T) {
	withEachJournal(t, func(t *testing.T, r *rig) {
		var seen []bulk.PastItem
		var again []string
		r.job.Workers = 1
		r.job.Describe = describe(bulk.Item{Note: "noted"})
		r.job.Review = func(past []bulk.PastItem) []string {
			seen = past
			return again
		}
		wantSeen := func(keys ...string) {
			t.Helper()
			var want []bulk.PastItem
			for _, key := range keys {
				want = append(want, bulk.PastItem{Key: key, Note: "noted", Done: true})
			}
			if !slices.Equal(seen, want) {
				t.Errorf("the review saw %v, want %v", seen, want)
			}
		}
		runJob(t, bulk.Values([]int{3, 1, 2}), r.job, bulk.Counts{Done: 3}, nil)
		wantSeen()

		again = []string{"1", "never run"}
		r.job.DryRun = true
		r.run(2, bulk.Counts{Planned: 1, Skipped: 1}, nil)
		r.job.DryRun = false
		r.run(2, bulk.Counts{Done: 1, Skipped: 1}, nil)
		wantSeen("3", "1", "2")
		r.wantStored(1, 1, 2, 3)

		again = nil
		r.run(2, bulk.Counts{Skipped: 2}, nil)
		wantSeen("3", "2", "1")

		r.job.Restart = true
		r.run(1, bulk.Counts{Done: 1}, nil)
		wantSeen()
	})
}
