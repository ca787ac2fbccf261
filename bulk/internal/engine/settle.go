package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/listing"
)

var errRespelled = errors.New("stored in another form")

// settle reads, and waits where it must, until it is known what came of each pending write.
func (s *Session) settle(ctx context.Context, c *collection) error {
	for c.Pending != nil {
		verdicts, needs := c.Settle()
		s.verdicts = append(s.verdicts, verdicts...)
		for _, v := range verdicts {
			if v.Respelled != nil {
				s.notes = append(s.notes, &merge.Change{Action: merge.Note, Collection: c.Collection, Key: v.Key, Fields: v.Respelled, Why: errRespelled})
			}
		}

		due := slices.DeleteFunc(slices.Clone(needs), func(n merge.Need) bool { return n.After.After(time.Now()) })
		if len(due) == 0 && needs != nil {
			if s.DryRun { // The writes may be those of a sync that is running now.
				return nil
			}
			last := slices.MaxFunc(needs, func(a, b merge.Need) int { return a.After.Compare(b.After) })
			if err := s.sleepUntil(ctx, last.After); err != nil {
				return err
			}
			due = needs
		}
		if err := s.satisfy(ctx, c, due); err != nil {
			return err
		}
	}
	return nil
}

// satisfy makes the readings that some writes need, or the first of them: one listing may serve for all.
func (s *Session) satisfy(ctx context.Context, c *collection, needs []merge.Need) error {
	count := map[merge.Means]int{}
	for _, need := range needs {
		count[need.By]++
	}
	// With no base, the next run has only the listing to tell it which records exist.
	mustBeListed := c.NoBase && slices.ContainsFunc(c.Pending, func(w *merge.Write) bool { return w.Action != merge.Update })
	switch {
	case len(needs) == 0:
		return nil
	case count[merge.ByDetail] > 0 && c.isDetailOpen():
		first := slices.IndexFunc(needs, func(n merge.Need) bool { return n.By == merge.ByDetail })
		return s.learnDetail(ctx, c, needs[first].Unread)
	case count[merge.ByTwoListings] > 0:
		return s.listToConfirm(ctx, c)
	case count[merge.ByListing] > 0, c.NoReadByID:
		return s.list(ctx, c)
	case count[merge.ByEither] > 0 && !c.shifts && (mustBeListed || c.report.Responses <= count[merge.ByEither]):
		if err := s.list(ctx, c); !errors.Is(err, listing.ErrChanged) {
			return err
		}
	}
	for _, need := range needs {
		if err := s.fetch(ctx, c, need.Unread); err != nil || c.NoReadByID {
			return err
		}
	}
	return nil
}
