package bulk_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// A scene is a job of POSTs with default options and realistic round trips, from second 17.
type scene struct {
	server  *fake.LinkHarbor
	records *fake.Collection
	client  *harborkit.LinkHarbor
	job     bulk.Job[int]
}

func withScene(t *testing.T, n int, test func(*testing.T, *scene), opts ...harborkit.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &scene{server: fake.NewLinkHarbor(fake.LinkHarborConfig{LogSize: -1})}
		s.records = s.server.Collection(route)
		network := load.Delay(memnet.Direct(s.server), 40*time.Millisecond, 120*time.Millisecond, 1)
		s.client = harbortest.LinkHarborFor(t, s.server, append(opts, harborkit.WithHTTPClient(&http.Client{Transport: network}))...)
		s.job = bulk.Job[int]{Client: s.client, Total: n, Describe: describe(bulk.Item{}), Do: s.create}
		time.Sleep(17 * time.Second)
		test(t, s)
	})
}

func (s *scene) create(ctx context.Context, n int) error {
	return s.client.Do(ctx, http.MethodPost, route, numbered{n}, nil)
}

func TestAJobRidesOutAnOutage(t *testing.T) {
	for name, fault := range map[string]fake.Fault{"503s": {Status: 503}, "dropped connections": {Drop: true}} {
		t.Run(name, func(t *testing.T) {
			withScene(t, 2000, func(t *testing.T, s *scene) {
				fault.Times = always
				time.AfterFunc(30*time.Second, func() { s.server.Inject(fault) })
				time.AfterFunc(210*time.Second, s.server.ClearFaults)
				var waited bool
				s.job.OnProgress = func(p bulk.Progress) { waited = waited || p.WaitReason == harborkit.WaitBackoff }
				report, _ := bulk.Run(t.Context(), upTo(2000), s.job)
				stats := s.server.Stats()
				wasted := stats.Requests - stats.Exchanges - report.Done
				t.Logf("%v; %d wasted requests", report, wasted)
				if report.Done+report.Unknown != 2000 || report.Unknown > 8 || wasted > 30 || !waited || len(s.records.Records()) != report.Done {
					t.Errorf("%v, with %d records and %d wasted requests", report, len(s.records.Records()), wasted)
				}
			})
		})
	}
}

func TestAJobWaitsForTheTokenExchangeToComeBack(t *testing.T) {
	withScene(t, 20, func(t *testing.T, s *scene) {
		s.server.Inject(fake.Fault{Path: "/v1/token", Status: 503, Times: always})
		time.AfterFunc(3*time.Minute, s.server.ClearFaults)
		runJob(t, upTo(20), s.job, bulk.Counts{Done: 20}, nil)
	})
}

func TestAnOutageEndsAJobAfter15MinutesOrItsMaxWait(t *testing.T) {
	for maxWait, want := range map[time.Duration]time.Duration{time.Hour: 15 * time.Minute, 2 * time.Minute: 2 * time.Minute} {
		withScene(t, 100, func(t *testing.T, s *scene) {
			s.server.Inject(fake.Fault{Status: 503, Times: always})
			began := time.Now()
			report, err := bulk.Run(t.Context(), upTo(100), s.job)
			if took := time.Since(began); !errors.Is(err, bulk.ErrTryLater) || report.Unknown > 8 || (took-want).Abs() > 35*time.Second {
				t.Errorf("%v after %v: %v", report, took, err)
			}
			wantText(t, fmt.Sprint(err), "keeps failing", "503")
		}, harborkit.WithMaxWait(maxWait))
	}
}

func TestEightItemsThatAWorkingServiceLeavesUnknownEndAJob(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.server.Inject(fake.Fault{Path: route, Status: 500, Times: always})
		r.job.Workers = 1
		r.run(100, bulk.Counts{Unknown: 8}, bulk.ErrTryLater)
	})
}

func TestASyncGetsPastChangesThatAlwaysFail(t *testing.T) {
	withScene(t, 0, func(t *testing.T, s *scene) {
		s.server.Inject(fake.Fault{Path: "/broken", Status: 500, Times: always})
		plan, err := bulk.Sync(t.Context(), upTo(0), upTo(100), numbers(s.client, func(ctx context.Context, n int) error {
			if n > 10 && n <= 30 {
				return s.client.Do(ctx, http.MethodPost, "/broken", nil, nil)
			}
			return s.create(ctx, n)
		}))
		if err != nil {
			t.Fatal(err)
		}
		wantEnd(t, func() (bulk.Report, error) { return plan.Apply(t.Context()) }, bulk.Counts{Done: 80, Unknown: 20}, bulk.ErrIncomplete)
	})
}

// numbers syncs numbers, all of which that exist need an update.
func numbers(c bulk.Client, create func(context.Context, int) error) bulk.Syncer[int] {
	return bulk.Syncer[int]{
		Client: c, Key: strconv.Itoa, Equal: func(int, int) bool { return false },
		Create: create, Update: func(context.Context, int, int) error { return nil },
	}
}

func TestARefusalThatEveryItemMeetsStopsTheJob(t *testing.T) {
	capped := fake.Fault{Status: 403, Code: harborkit.CodeFeatureNotAvailable, Times: always}
	withRig(t, func(t *testing.T, r *rig) {
		r.job.Workers = 1
		r.server.Inject(fake.Fault{Status: 403, Code: harborkit.CodeInsufficientScope, Times: 19}, capped)
		report, err := bulk.Run(t.Context(), upTo(2000), r.job)
		if report.Failed != 39 || !errors.Is(err, harborkit.ErrForbidden) {
			t.Errorf("%v: %v", report, err)
		}
		wantText(t, fmt.Sprint(err), "20 items in a row", harborkit.CodeFeatureNotAvailable)
	})
	withRig(t, func(t *testing.T, r *rig) {
		r.server.Inject(capped)
		s := numbers(r.client, r.create)
		s.Workers = 1
		plan, err := bulk.Sync(t.Context(), upTo(5), upTo(105), s)
		if err != nil {
			t.Fatal(err)
		}
		report, err := plan.Apply(t.Context())
		if report.Counts != (bulk.Counts{Failed: 20, Blocked: 80, Done: 5}) || strings.Contains(fmt.Sprint(err), "deletes") {
			t.Errorf("in a sync: %v: %v", report, err)
		}
	})
}

func TestGivingWayEndsNoJob(t *testing.T) {
	t.Run("with a deadline for each item", func(t *testing.T) {
		withScene(t, 2500, func(t *testing.T, s *scene) {
			var runs atomic.Int32
			s.job.Do = func(ctx context.Context, n int) error {
				runs.Add(1)
				ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
				defer cancel()
				return s.create(ctx, n)
			}
			if runJob(t, upTo(2500), s.job, bulk.Counts{Done: 2500}, nil); runs.Load() != 2500 {
				t.Errorf("Do ran %d times", runs.Load())
			}
		})
	})
	t.Run("with two calls in that deadline", func(t *testing.T) {
		withScene(t, 700, func(t *testing.T, s *scene) {
			s.job.Do = func(ctx context.Context, n int) error {
				ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
				defer cancel()
				return cmp.Or(s.create(ctx, n), s.create(ctx, -n))
			}
			runJob(t, upTo(700), s.job, bulk.Counts{Done: 700}, nil)
		})
	})
	t.Run("with a short WithMaxWait, beside a burst that takes the rest", func(t *testing.T) {
		withScene(t, 1200, func(t *testing.T, s *scene) {
			time.AfterFunc(13500*time.Millisecond, func() { s.server.Spend(600 - s.server.Stats().Requests) })
			runJob(t, upTo(1200), s.job, bulk.Counts{Done: 1200}, nil)
		}, harborkit.WithMaxWait(2*time.Second))
	})
	t.Run("with a deadline of its own, which it does not wait out", func(t *testing.T) {
		withScene(t, 2000, func(t *testing.T, s *scene) {
			ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
			defer cancel()
			if report, _ := bulk.Run(ctx, upTo(2000), s.job); report.Done < 500 {
				t.Error(report)
			}
		})
	})
}

func TestAnItemThatRunsOutOfItsOwnTimeFailsAlone(t *testing.T) {
	within := func(d time.Duration, do func(context.Context, int) error) func(context.Context, int) error {
		return func(ctx context.Context, n int) error {
			ctx, cancel := context.WithTimeout(ctx, d)
			defer cancel()
			return do(ctx, n)
		}
	}
	t.Run("in its retries", func(t *testing.T) {
		withScene(t, 20, func(t *testing.T, s *scene) {
			s.server.Inject(fake.Fault{Path: "/broken", Status: 500, Times: always})
			s.job.Do = within(5*time.Second, func(ctx context.Context, n int) error {
				if n == 3 {
					return s.client.Do(ctx, http.MethodPut, "/broken", nil, nil)
				}
				return s.create(ctx, n)
			})
			runJob(t, upTo(20), s.job, bulk.Counts{Done: 19, Failed: 1}, bulk.ErrIncomplete)
		}, harborkit.WithBackoff(10*time.Second, time.Minute), harborkit.WithJitter(0))
	})
	t.Run("between two writes, as a burst takes the rest of the minute", func(t *testing.T) {
		withScene(t, 20, func(t *testing.T, s *scene) {
			s.job.Workers = 1
			s.job.Do = within(2*time.Second, func(ctx context.Context, n int) error {
				if err := s.create(ctx, n); err != nil {
					return err
				}
				if n == 3 {
					s.server.Spend(600)
				}
				return s.create(ctx, -n)
			})
			runJob(t, upTo(20), s.job, bulk.Counts{Done: 19, Partial: 1}, bulk.ErrIncomplete)
		})
	})
}

func TestEightItemsThatAWorkingServiceLeavesPartialEndAJob(t *testing.T) {
	withScene(t, 100, func(t *testing.T, s *scene) {
		s.server.Inject(fake.Fault{Path: "/broken", Status: 500, Times: always})
		s.job.Workers = 1
		s.job.Do = func(ctx context.Context, n int) error {
			return cmp.Or(s.create(ctx, n), s.client.Do(ctx, http.MethodPost, "/broken", nil, nil))
		}
		runJob(t, upTo(100), s.job, bulk.Counts{Partial: 8}, bulk.ErrTryLater)
	})
}

func TestBlipDoesNotEndTheJob(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.warmUp()
		r.server.Inject(fake.Fault{Status: 503, Delay: time.Millisecond, Times: always})
		time.AfterFunc(2*time.Second, r.server.ClearFaults)
		began := time.Now()
		report, _ := bulk.Run(t.Context(), upTo(100), r.job)
		if took := time.Since(began); report.Ended() != 100 || report.Unknown > 5 || took > 4*time.Second {
			t.Errorf("%v, in %v", report, took)
		}
	})
}

func TestPauseEndsWithTheJob(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.server.Inject(fake.Fault{Status: 503, Times: always})
		r.job.Workers, r.job.Journal = 1, ""
		began := time.Now()
		r.stopAtOnce(5, bulk.Counts{Unknown: 3})

		ctx, cancel := context.WithCancel(t.Context())
		wait := start(ctx, upTo(5), r.job)
		cancel()
		wantEnd(t, wait, bulk.Counts{}, context.Canceled)
		if took := time.Since(began); took != 0 {
			t.Errorf("ending took %v", took)
		}
	})
}

func TestSmallJobSaysToTryLaterIfAnOutageIsAllThatFailed(t *testing.T) {
	down := fake.Fault{Path: route, Status: 503, RetryAfter: time.Second, Times: 5}
	for name, c := range map[string]struct {
		second fake.Fault
		later  bool
	}{
		"beside a success":       {fake.Fault{}, true},
		"beside a refusal":       {fake.Fault{Status: 422}, false},
		"beside an unknown item": {lostResponse, false},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				c.second.Path = route
				r.server.Inject(down, c.second)
				r.job.Do, r.job.Workers = r.create, 1
				_, err := bulk.Run(t.Context(), upTo(2), r.job)
				if !errors.Is(err, bulk.ErrIncomplete) || errors.Is(err, bulk.ErrTryLater) != c.later {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}
