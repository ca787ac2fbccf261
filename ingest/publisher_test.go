package ingest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/ingest"
)

// A game has a publisher and its fake, in virtual time. A goroutine that is left fails its test.
type game struct {
	*testing.T
	*ingest.Publisher
	client   *ingest.Client
	server   *fake.Ingest
	failures atomic.Int32 // that the client's events reported
}

func withGame(t *testing.T, name string, heartbeat time.Duration, test func(*game), opts ...harborkit.Option) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			g := &game{T: t, server: fake.NewIngest(fake.IngestConfig{})}
			handler := http.HandlerFunc(g.server.ServeHTTP) // A bare handler, so that a test may leave faults unused.
			countFailures := harborkit.WithHook(func(_ context.Context, e harborkit.Event) {
				if attempt, ok := e.(harborkit.AttemptEvent); ok && attempt.Err != nil {
					g.failures.Add(1)
				}
			})
			g.client = harbortest.IngestFor(t, handler, ingest.Config{}, append(opts, countFailures)...)
			g.Publisher = ingest.NewPublisher(g.client, heartbeat)
			test(g)
			_, _ = g.closeWithin(0) // Each test checks the Close that it is about.
		})
	})
}

// set sets a card with the given value, and lets d pass.
func (g *game) set(value any, d time.Duration) {
	g.Helper()
	if err := g.Set(ingest.Status{Value: fmt.Sprint(value)}); err != nil {
		g.Fatal(err)
	}
	time.Sleep(d)
	synctest.Wait()
}

func (g *game) closeWithin(d time.Duration) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(g.Context(), d)
	defer cancel()
	start := time.Now()
	err := g.Close(ctx)
	return time.Since(start), err
}

func valueOf(card json.RawMessage) string {
	var status ingest.Status
	_ = json.Unmarshal(card, &status) // With no card the value is empty.
	return status.Value
}

func (g *game) shows(want any) {
	g.Helper()
	if got := valueOf(g.server.Card()); got != fmt.Sprint(want) {
		g.Errorf("the card shows %q, want %v", got, want)
	}
}

// recorded checks the values of all the cards that the server has taken.
func (g *game) recorded(want string) {
	g.Helper()
	var got []string
	for _, e := range g.server.Events() {
		got = append(got, valueOf(e.State))
	}
	if fmt.Sprint(got) != want {
		g.Errorf("the server recorded %v, want %s", got, want)
	}
}

func (g *game) requestsAtMost(n int) {
	g.Helper()
	if got := g.server.Stats().Requests; got > n {
		g.Errorf("%d requests, want at most %d", got, n)
	}
}

func TestPublisherSendsTheLatestCard(t *testing.T) {
	withGame(t, "when changes outrun responses", time.Minute, func(g *game) {
		g.server.Inject(fake.Fault{Delay: 3 * time.Second, Times: 1000})
		for change := 1; change <= 120; change++ {
			g.set(change, time.Second)
		}
		if got := valueOf(g.server.Card()); len(got) != 3 || got < "115" {
			g.Errorf("the card shows change %s of 120", got)
		}
		g.set("offline", 0)
		if took, err := g.closeWithin(10 * time.Second); err != nil || took > 6*time.Second {
			g.Errorf("Close took %v: %v", took, err)
		}
		g.shows("offline")
		g.requestsAtMost(42) // One at a time.
	})
	withGame(t, "once, until the heartbeat", time.Minute, func(g *game) {
		time.Sleep(time.Hour) // There is nothing to repeat yet.
		for range 59 {
			g.set("a", time.Second)
		}
		g.recorded("[a]")
		g.set("a", 31*time.Second)
		g.set("b", 59*time.Second)
		g.recorded("[a a b]")
		g.set("b", time.Second)
		g.recorded("[a a b b]")
	})
	withGame(t, "but not one that changed back in time", 0, func(g *game) {
		g.server.Inject(fake.Fault{Delay: time.Second})
		g.set("a", 0)
		g.set("b", 0)
		g.set("a", time.Hour)
		g.recorded("[a]")
	})
	withGame(t, "again, if a failed one may have replaced it", 0, func(g *game) {
		g.set("a", time.Second)
		g.server.Inject(fake.Fault{At: fake.AfterWrite, Drop: true})
		g.set("b", 0)
		g.set("a", time.Minute)
		g.recorded("[a b a]")
	})
	withGame(t, "as it was when it was set", 0, func(g *game) {
		g.server.Inject(fake.Fault{Status: http.StatusBadGateway, Times: 7})
		card := &ingest.GameServer{Name: "a", Online: true, Players: []string{"p1"}}
		if err := g.Set(card); err != nil {
			g.Fatal(err)
		}
		card.Name = "b"
		card.Players[0] = "p2"
		time.Sleep(time.Minute)
		if err := json.Unmarshal(g.server.Card(), card); err != nil || card.Name != "a" || card.Players[0] != "p1" {
			g.Errorf("the card is %s (%v)", g.server.Card(), err)
		}
	})
}

// leastGap returns the shortest time between two requests.
func (g *game) leastGap() time.Duration {
	calls := g.server.Calls()
	least := time.Hour
	for i := 1; i < len(calls); i++ {
		least = min(least, calls[i].Time.Sub(calls[i-1].Time))
	}
	return least
}

func TestPublisherSendsAtMostOneRequestASecond(t *testing.T) {
	withGame(t, "when the card changes 20 times a second", time.Minute, func(g *game) {
		g.server.Inject(fake.Fault{Delay: 70 * time.Millisecond, Times: 10_000})
		for change := range 1199 {
			g.set(change, 50*time.Millisecond)
		}
		g.set(1199, 0)
		if got := g.server.Stats().Requests; got != 60 {
			g.Errorf("%d requests in a minute, want 60", got)
		}
		time.Sleep(5 * time.Second)
		calls := g.server.Calls()
		if gap := calls[len(calls)-1].Time.Sub(calls[len(calls)-2].Time); gap != time.Second {
			g.Errorf("the last card came %v after the one before", gap)
		}
		g.shows(1199)
	})
	withGame(t, "counting retries and heartbeats", 10*time.Millisecond, func(g *game) {
		g.server.Inject(fake.Fault{Status: http.StatusBadGateway, Times: 3}, fake.Fault{Status: http.StatusUnauthorized, Times: 3})
		g.set("a", time.Minute)
		g.shows("a")
		if gap := g.leastGap(); gap != time.Second {
			g.Errorf("two requests were %v apart", gap)
		}
	})
	withGame(t, "but the first card after a lull goes at once, and so does Close's", 0, func(g *game) {
		g.set("a", time.Second)
		g.set("b", 0)
		g.set("c", 0)
		g.recorded("[a b]")
		if took, err := g.closeWithin(time.Minute); err != nil || took > 0 {
			g.Errorf("Close took %v: %v", took, err)
		}
		g.recorded("[a b c]")
	})
}

func TestPublisherTellsItsLastError(t *testing.T) {
	wantErr := func(g *game, want error) {
		g.Helper()
		if err := g.Err(); !errors.Is(err, want) {
			g.Errorf("Err() = %v, want %v", err, want)
		}
	}
	withGame(t, "for a wrong secret, until a card arrives", 0, func(g *game) {
		wantErr(g, nil)
		g.server.Inject(fake.Fault{Status: http.StatusUnauthorized})
		g.set("a", time.Hour)
		wantErr(g, harborkit.ErrUnauthorized)
		g.set("b", time.Second)
		wantErr(g, nil)
	})
	withGame(t, "from the first failed request of an outage, while cards change", 0, func(g *game) {
		g.server.Inject(fake.Fault{Status: http.StatusBadGateway, Times: 1000})
		for change := range 100 {
			g.set(change, 300*time.Millisecond)
			wantErr(g, harborkit.ErrServer)
		}
		g.server.ClearFaults()
		time.Sleep(time.Minute)
		wantErr(g, nil)
	})
	withGame(t, "when another event's 429 keeps its card from being sent", 0, func(g *game) {
		g.server.Inject(fake.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Hour})
		if _, err := g.client.Send(g.Context(), ingest.Event{Name: "joined"}); err == nil {
			g.Error("the event waited for an hour")
		}
		g.set("a", time.Second)
		wantErr(g, harborkit.ErrRateLimited)
	}, harborkit.WithMaxWait(time.Minute))
	withGame(t, "but not for a heartbeat that Close cut off", time.Minute, func(g *game) {
		g.set("a", 0)
		g.server.Inject(fake.Fault{Delay: time.Hour})
		time.Sleep(time.Minute + time.Second)
		if _, err := g.closeWithin(time.Minute); err != nil {
			g.Error(err)
		}
		wantErr(g, nil)
	})
}

func TestPublisherRefusesABadCardAndKeepsTheLast(t *testing.T) {
	withGame(t, "", 0, func(g *game) {
		g.set("a", 0)
		for _, card := range []ingest.State{nil, (*ingest.Status)(nil), ingest.Status{State: "asleep"}} {
			if err := g.Set(card); !errors.Is(err, harborkit.ErrInvalidRequest) {
				g.Errorf("Set(%v) = %v", card, err)
			}
		}
		if _, err := g.closeWithin(time.Second); err != nil {
			g.Error(err)
		}
		if err := g.Set(ingest.Status{}); !errors.Is(err, harborkit.ErrInvalidRequest) {
			g.Errorf("after Close, Set = %v", err)
		}
		g.recorded("[a]")
	})
}

func TestPublisherInTrouble(t *testing.T) {
	withGame(t, "backs off in an outage, however often the card changes", 0, func(g *game) {
		g.server.Inject(fake.Fault{Status: http.StatusServiceUnavailable, Times: 40})
		for change := range 300 {
			g.set(change, time.Second)
		}
		g.requestsAtMost(39)
		time.Sleep(10 * time.Minute)
		g.recorded("[299]")
		if got := g.failures.Load(); got != 40 {
			g.Errorf("the events reported %d failures of 40", got)
		}
	})
	withGame(t, "records a card once, however many responses are lost", 0, func(g *game) {
		g.server.Inject(fake.Fault{At: fake.AfterWrite, Drop: true, Times: 12})
		g.set("a", 10*time.Minute)
		g.recorded("[a]")
	})
	withGame(t, "obeys a 429, and then sends the latest", 0, func(g *game) {
		g.server.Inject(fake.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Minute})
		for change := range 59 {
			g.set(change, time.Second)
		}
		g.requestsAtMost(1)
		time.Sleep(10 * time.Second)
		g.recorded("[58]")
	})
	withGame(t, "leaves a refused card until the heartbeat", time.Hour, func(g *game) {
		g.server.Inject(fake.Fault{Status: http.StatusUnauthorized})
		g.set("a", 59*time.Minute)
		g.requestsAtMost(1)
		time.Sleep(2 * time.Minute)
		g.recorded("[a]")
	})
	withGame(t, "does not try a wrong secret at every change, and Close reports it", 0, func(g *game) {
		g.server.Inject(fake.Fault{Status: http.StatusUnauthorized, Times: 1000})
		for change := range 300 {
			g.set(change, time.Second)
		}
		g.requestsAtMost(39)
		if took, err := g.closeWithin(time.Minute); !errors.Is(err, harborkit.ErrUnauthorized) || took > 0 {
			g.Errorf("Close took %v: %v", took, err)
		}
	})
}

func TestPublisherClose(t *testing.T) {
	const s = time.Second
	for name, tc := range map[string]struct {
		fault    fake.Fault // of the request for b
		last     string
		deadline time.Duration
		took     time.Duration
		recorded string
	}{
		"lets a request finish":               {fake.Fault{Delay: 2 * s}, "c", time.Minute, 2 * s, "[a b c]"},
		"sends nothing after the last card":   {fake.Fault{Delay: 2 * s}, "b", 3 * s, 2 * s, "[a b]"},
		"cuts off a stalled request":          {fake.Fault{Delay: time.Hour}, "c", time.Minute, 3 * s, "[a c]"},
		"sooner, for a short deadline":        {fake.Fault{Delay: time.Hour}, "c", s, s / 2, "[a c]"},
		"also one for the last card":          {fake.Fault{At: fake.AfterWrite, Delay: time.Hour}, "b", time.Minute, 3 * s, "[a b]"},
		"undoes what a cut-off request wrote": {fake.Fault{At: fake.AfterWrite, Delay: time.Hour}, "a", time.Minute, 3 * s, "[a b a]"},
		"does not wait for a backoff":         {fake.Fault{Status: http.StatusBadGateway}, "c", time.Minute, 0, "[a c]"},
	} {
		withGame(t, name, 0, func(g *game) {
			g.set("a", time.Second)
			g.server.Inject(tc.fault)
			g.set("b", 0)
			g.set(tc.last, 0)
			if took, err := g.closeWithin(tc.deadline); err != nil || took != tc.took {
				g.Errorf("Close took %v, want %v: %v", took, tc.took, err)
			}
			g.recorded(tc.recorded)
		})
	}
	withGame(t, "has nothing to do with no card", time.Minute, func(g *game) {
		if _, err := g.closeWithin(0); err != nil {
			g.Error(err)
		}
		g.requestsAtMost(0)
	})
	withGame(t, "does not wait for a heartbeat", time.Minute, func(g *game) {
		g.set("a", 0)
		g.server.Inject(fake.Fault{Delay: time.Hour})
		g.set("a", time.Minute)
		if took, err := g.closeWithin(time.Minute); err != nil || took > 0 {
			g.Errorf("Close took %v: %v", took, err)
		}
	})
	withGame(t, "names the outage at its deadline, and can be called again", 0, func(g *game) {
		g.server.Inject(fake.Fault{Status: http.StatusBadGateway, Times: 9})
		g.set("a", 0)
		if took, err := g.closeWithin(2 * s); !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, harborkit.ErrServer) || took != 2*s {
			g.Errorf("Close took %v: %v", took, err)
		}
		if _, err := g.closeWithin(time.Hour); err != nil {
			g.Error(err)
		}
		g.recorded("[a]")
	})
}

func TestPublisherEndsOnTheLastCardWhateverTheFaults(t *testing.T) {
	faults := []fake.Fault{
		{}, {Delay: 2 * time.Second}, {Delay: time.Hour}, {Status: http.StatusBadGateway}, {Status: http.StatusTooManyRequests},
		{At: fake.AfterWrite, Drop: true}, {At: fake.AfterWrite, Delay: time.Hour},
	}
	for seed := range uint64(50) {
		withGame(t, fmt.Sprint(seed), 7*time.Second, func(g *game) {
			random := rand.New(rand.NewPCG(seed, 0))
			last := 0
			for range 20 {
				g.server.Inject(faults[random.IntN(len(faults))])
				last = random.IntN(3)
				g.set(last, time.Duration(random.IntN(8000))*time.Millisecond)
			}
			if _, err := g.closeWithin(time.Hour); err != nil {
				g.Error(err)
			}
			g.shows(last)
		})
	}
}
