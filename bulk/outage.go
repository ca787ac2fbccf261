package bulk

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/plain"
)

const (
	// maxSpoiled items in a row stop the job if an unusable service leaves each in a state that a rerun would not cure.
	maxSpoiled = 8
	// maxForbidden items in a row stop it if they are refused with one 403 code.
	maxForbidden = 20
)

func isOutage(err error) bool {
	return errors.Is(err, harborkit.ErrServer) || errors.Is(err, harborkit.ErrNetwork)
}

// isUnusable reports an outage, or a service that still refuses after all the retries for a 429.
func isUnusable(err error) bool { return isOutage(err) || errors.Is(err, harborkit.ErrRateLimited) }

// streaks follows runs of items that fail alike. The client's circuit breaker deals with a service
// that is down; these are failures of one that is up.
type streaks struct {
	gate      *semaphore.Weighted // held by an item that runs alone
	oneClient bool                // otherwise one workspace's 403s say nothing of the next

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
	return &streaks{oneClient: oneClient, gate: semaphore.NewWeighted(1), forbidden: map[string]refusals{}}
}

// enter returns when an item may start. After one has found the service unusable,
// they go one at a time until one does not. An item that goes alone must leave.
func (s *streaks) enter() (alone bool) {
	acquire(s.gate)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.failing {
		s.leave()
	}
	return s.failing
}

func (s *streaks) leave() { s.gate.Release(1) }

// stopped returns why no more items of a kind are run, if that is so.
func (s *streaks) stopped(kind string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.forbidden[kind].err
}

// ended notes how an item ended, and returns an error if the job must end too.
func (s *streaks) ended(it Item, alone bool, outcome Outcome, err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stop := s.countSpoiled(it, alone, outcome, err); stop != nil {
		return stop
	}
	return s.countForbidden(it.kind, err)
}

func (s *streaks) countSpoiled(it Item, alone bool, outcome Outcome, err error) error {
	wasFailing := s.failing
	s.failing = isUnusable(err)
	if !s.failing {
		s.spoiled = 0
		return nil
	}
	needsALook := outcome == Partial || outcome == Unknown && !it.listable
	onlyRateLimited := !isOutage(err)
	withTheLast := wasFailing && !alone // Items that were in flight together count as one.
	if withTheLast || !needsALook && !onlyRateLimited {
		return nil
	}
	s.spoiled++
	if s.spoiled != maxSpoiled {
		return nil
	}
	return fmt.Errorf("%w: %d items in a row found the service unusable; the last: %w", ErrTryLater, maxSpoiled, err)
}

// countForbidden stops the items of a kind after too many 403s. Those of no kind are all the job's, so it then returns an error.
func (s *streaks) countForbidden(kind string, err error) error {
	run := s.forbidden[kind]
	isStopped := run.n >= maxForbidden
	api, _ := errors.AsType[*harborkit.APIError](err)
	switch {
	case isStopped || !s.oneClient:
		return nil
	case api == nil || api.StatusCode != http.StatusForbidden:
		delete(s.forbidden, kind)
		return nil
	case api.Code != run.code:
		run = refusals{code: api.Code}
	}
	run.n++
	if run.n == maxForbidden {
		run.err = fmt.Errorf("%d items in a row were refused with 403 %s, so the rest are not sent; the last: %w",
			run.n, plain.Short(cmp.Or(run.code, "Forbidden"), 100), err)
	}
	s.forbidden[kind] = run
	if kind != "" {
		return nil
	}
	return run.err
}
