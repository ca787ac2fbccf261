package bulk

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/plain"
)

// How many items in a row must be spoiled one by one, or refused with one 403 code, to stop the job.
const maxSpoiled, maxForbidden = 8, 20

func isOutage(err error) bool {
	return errors.Is(err, harborkit.ErrServer) || errors.Is(err, harborkit.ErrNetwork)
}

// isUnusable reports an outage, or a service that still refuses after all the retries for a 429.
func isUnusable(err error) bool { return isOutage(err) || errors.Is(err, harborkit.ErrRateLimited) }

// streaks follows runs of items that fail alike. The client's brake deals with a service
// that is down; these are failures of one that is up.
type streaks struct {
	gate      chan struct{} // held by an item that runs alone
	oneClient bool          // otherwise one workspace's 403s say nothing of the next

	mu        sync.Mutex
	failing   bool // the last item to end found the service unusable
	spoiled   int  // those of them in a row that running again would not cure
	forbidden map[string]refusals
}

// refusals are the latest 403s to items of one kind.
type refusals struct {
	code string
	n    int
	err  error // set once the kind is stopped
}

func newStreaks(oneClient bool) *streaks {
	return &streaks{oneClient: oneClient, gate: make(chan struct{}, 1), forbidden: map[string]refusals{}}
}

// enter returns when an item may start. After one has found the service unusable,
// they go one at a time until one does not. An item that goes alone must leave.
func (s *streaks) enter() (alone bool) {
	s.gate <- struct{}{}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.failing {
		s.leave()
	}
	return s.failing
}

func (s *streaks) leave() { <-s.gate }

// stopped returns why no more items of a kind are run, if that is so.
func (s *streaks) stopped(kind string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.forbidden[kind].err
}

// ended notes how an item ended, and returns an error if the job must.
func (s *streaks) ended(it Item, alone bool, outcome Outcome, err error) error {
	unusable := isUnusable(err)
	spoiled := unusable && (outcome == Partial || outcome == Unknown && !it.listable || !isOutage(err))
	api, _ := errors.AsType[*harborkit.APIError](err)

	s.mu.Lock()
	defer s.mu.Unlock()
	counts := alone || !s.failing // Those that were in flight together count as one.
	if s.failing = unusable; !unusable {
		s.spoiled = 0
	} else if spoiled && counts {
		if s.spoiled++; s.spoiled == maxSpoiled {
			return fmt.Errorf("%w: %d items in a row found the service unusable; the last: %w", ErrTryLater, maxSpoiled, err)
		}
	}

	run := s.forbidden[it.kind]
	switch {
	case run.err != nil || !s.oneClient:
		return nil
	case api == nil || api.StatusCode != http.StatusForbidden:
		delete(s.forbidden, it.kind)
		return nil
	case api.Code != run.code:
		run = refusals{code: api.Code}
	}
	if run.n++; run.n == maxForbidden {
		run.err = fmt.Errorf("%d items in a row were refused with 403 %s, so the rest are not sent; the last: %w",
			run.n, plain.Short(cmp.Or(run.code, "Forbidden"), 100), err)
	}
	if s.forbidden[it.kind] = run; it.kind != "" {
		return nil
	}
	return run.err
}
