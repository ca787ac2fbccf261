package ingest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/ingest"
)

func card(name, title string) ingest.Event {
	return ingest.Event{Name: name, State: ingest.Status{Title: title}}
}

// sendAside starts a Send that must succeed, and returns when it is waiting.
func sendAside(t *testing.T, client *ingest.Client, e ingest.Event) <-chan ingest.Receipt {
	return sendAsideAs(t, harborkit.Foreground, client, e)
}

func sendAsideAs(t *testing.T, p harborkit.Priority, client *ingest.Client, e ingest.Event) <-chan ingest.Receipt {
	done := make(chan ingest.Receipt, 1)
	go func() {
		receipt, err := client.Send(harborkit.ContextWithPriority(t.Context(), p), e)
		if err != nil {
			t.Error(err)
		}
		done <- receipt
	}()
	synctest.Wait()
	return done
}

// history gives each event that the server took as its name and its card's title.
func history(server *fake.Ingest) (events []string) {
	for _, e := range server.Events() {
		var state struct{ Title string }
		_ = json.Unmarshal(e.State, &state) // It may have no card.
		events = append(events, e.Name+":"+state.Title)
	}
	return events
}

func TestOlderCardNeverOverwritesANewerOne(t *testing.T) {
	for name, tc := range map[string]struct {
		fault      fake.Fault
		event      string
		held       time.Duration // how long the newer card waits
		superseded bool
		want       []string
	}{
		"in backoff":        {fake.Fault{Status: 503}, "joined", 0, true, []string{"b:new", "joined:"}},
		"with no name":      {fake.Fault{Status: 503}, "", 0, true, []string{"b:new", "state.updated:"}},
		"its response lost": {fake.Fault{At: fake.AfterWrite, Drop: true}, "joined", 0, true, []string{"joined:old", "b:new"}},
		"in flight":         {fake.Fault{Delay: time.Second}, "joined", time.Second, false, []string{"joined:old", "b:new"}},
		"slow to fail":      {fake.Fault{Delay: time.Second, Status: 503}, "joined", time.Second, true, []string{"b:new", "joined:"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := fake.NewIngest(fake.IngestConfig{SigningKey: "key"})
				client := harbortest.IngestFor(t, server, ingest.Config{SigningKey: "key"})
				send(t, client, ping)
				server.Inject(tc.fault)
				older := sendAside(t, client, card(tc.event, "old"))
				began := time.Now()
				if newer := send(t, client, card("b", "new")); newer.Superseded || time.Since(began) != tc.held {
					t.Errorf("the newer card got %+v after %v, want %v", newer, time.Since(began), tc.held)
				}
				if got := <-older; got.Superseded != tc.superseded || got.Number == 0 {
					t.Errorf("the older card got %+v", got)
				}
				if got := history(server)[1:]; !slices.Equal(got, tc.want) {
					t.Errorf("the server took %q, want %q", got, tc.want)
				}
			})
		})
	}
}

func TestOnlyACardThatIsSentSupersedesAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := harbortest.Ingest(t)
		send(t, client, ping)
		server.Inject(fake.Fault{Delay: 10 * time.Second, Status: 503})
		older := sendAside(t, client, card("a", "old"))
		began := time.Now()
		send(t, client, ping)
		if time.Since(began) != 0 {
			t.Errorf("an event without a card waited %v", time.Since(began))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := client.Send(ctx, card("b", "late")); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
			t.Errorf("a card with a deadline: %v after %v", err, time.Since(began))
		}
		if got := <-older; got.Superseded || history(server)[2] != "a:old" {
			t.Errorf("the older card got %+v, and the server %q", got, history(server))
		}
	})
}

func TestCardThatAnObserverStopsSupersedesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := harbortest.Ingest(t)
		server.Inject(fake.Fault{Status: 503})
		older := sendAside(t, client, card("a", "old"))
		ctx := harborkit.ContextWithObserver(t.Context(), harborkit.Observer{BeforeSend: func(harborkit.Attempt) error { return bulk.ErrStopped }})
		if _, err := client.Send(ctx, card("b", "stopped")); !errors.Is(err, bulk.ErrStopped) {
			t.Errorf("the stopped card: %v", err)
		}
		if got := <-older; got.Superseded || history(server)[0] != "a:old" {
			t.Errorf("the older card got %+v, and the server %q", got, history(server))
		}
	})
}

func TestCardsKeepTheirOrderAndLoseNoEventUnderFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cards = 200
		random := rand.New(rand.NewPCG(1, 2))
		client, server := harbortest.Ingest(t, harborkit.WithMaxRetries(cards))
		for range cards {
			f := []fake.Fault{{}, {Status: 503}, {Status: 429, RetryAfter: time.Second}, {At: fake.AfterWrite, Drop: true}}[random.IntN(4)]
			f.Delay = time.Duration(1+random.IntN(300)) * time.Millisecond
			server.Inject(f)
		}
		var receipts []<-chan ingest.Receipt
		for i := range cards {
			p := []harborkit.Priority{harborkit.Foreground, harborkit.Background}[random.IntN(2)]
			receipts = append(receipts, sendAsideAs(t, p, client, card("e", fmt.Sprintf("%03d", i))))
			time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		}
		for _, done := range receipts {
			<-done
		}
		events := history(server)
		shown := slices.DeleteFunc(slices.Clone(events), func(e string) bool { return e == "e:" })
		if len(events) != cards || len(shown) == cards || !slices.IsSorted(shown) || shown[len(shown)-1] != "e:199" {
			t.Errorf("%d events, with the cards %q", len(events), shown)
		}
	})
}

func TestPanickingObserverHoldsUpNoCard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := harbortest.Ingest(t)
		send(t, client, ping)
		var first sync.WaitGroup
		first.Go(func() {
			defer func() { _ = recover() }()
			ctx := harborkit.ContextWithObserver(t.Context(), harborkit.Observer{BeforeSend: func(harborkit.Attempt) error { panic("on purpose") }})
			_, err := client.Send(ctx, card("a", "old"))
			t.Errorf("no panic, but %v", err)
		})
		first.Wait()
		send(t, client, card("b", "new"))
	})
}

func TestJobThatSendsCardsCanSendOneFromItsCallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := harbortest.Ingest(t)
		server.Inject(fake.Fault{Delay: time.Second, Times: 8})
		_, err := bulk.Run(t.Context(), bulk.Values([]int{1, 2, 3, 4}), bulk.Job[int]{
			Client:   client,
			Describe: func(n int) bulk.Item { return bulk.Item{Key: strconv.Itoa(n)} },
			Do: func(ctx context.Context, _ int) error {
				_, err := client.Send(ctx, card("item", "t"))
				return err
			},
			OnResult: func(int, bulk.Result) {
				if _, err := client.Send(t.Context(), card("progress", "t")); err != nil {
					t.Error(err)
				}
			},
		})
		if err != nil || len(server.Events()) != 8 {
			t.Errorf("%v, and the server took %q", err, history(server))
		}
	})
}

func TestForegroundCardWaitsForOneBackgroundAttemptAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cards = 20
		client, server := harbortest.Ingest(t)
		send(t, client, ping)
		server.Inject(fake.Fault{Delay: time.Second, Times: cards + 1})
		var receipts []<-chan ingest.Receipt
		for range cards {
			receipts = append(receipts, sendAsideAs(t, harborkit.Background, client, card("e", "old")))
		}
		began := time.Now()
		send(t, client, card("e", "new"))
		if time.Since(began) != 2*time.Second {
			t.Errorf("the foreground card took %v", time.Since(began))
		}
		for _, done := range receipts {
			<-done
		}
		want := append([]string{"e:old", "e:new"}, slices.Repeat([]string{"e:"}, cards-1)...)
		if got := history(server)[1:]; !slices.Equal(got, want) {
			t.Errorf("the server took %q, want %q", got, want)
		}
	})
}

func TestCardsThatWaitForAnotherHeedA429(t *testing.T) {
	for name, tc := range map[string]struct {
		refused  ingest.Event
		inFlight []string // when the 429 comes
	}{
		"to a card":               {card("e", "refused"), nil},
		"to an event without one": {ping, []string{"e:0"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, server := harbortest.Ingest(t)
				send(t, client, ping)
				server.Inject(fake.Fault{Delay: time.Second, Status: 429, RetryAfter: time.Minute})
				server.Inject(fake.Fault{Delay: 2 * time.Second})
				receipts := []<-chan ingest.Receipt{sendAside(t, client, tc.refused)}
				for i := range 5 {
					receipts = append(receipts, sendAside(t, client, card("e", strconv.Itoa(i))))
				}
				time.Sleep(time.Minute)
				if !slices.Equal(history(server)[1:], tc.inFlight) {
					t.Errorf("sent during the pause: %q", history(server)[1:])
				}
				for _, done := range receipts {
					<-done
				}
				if events := history(server); len(events) != 7 || !strings.Contains(string(server.Card()), `"4"`) {
					t.Errorf("the server took %q", events)
				}
			})
		})
	}
}
