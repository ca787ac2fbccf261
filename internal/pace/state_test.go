package pace

import (
	"encoding/json"
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil { // The command line is parsed later, and overrules.
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A world is a state, and a model of the server that it is pacing for. Requests
// arrive and responses return in any order.
type world struct {
	*rapid.T
	policy     Policy
	state      state
	now        time.Time
	charged    []time.Time
	background []time.Time // those of charged
	flights    []flight
}

type flight struct {
	permit   Permit
	response Response
	arrived  bool
}

func newWorld(t *rapid.T) *world {
	limit := rapid.IntRange(1, 12).Draw(t, "limit")
	return &world{T: t, now: epoch, policy: Policy{
		Kind:            rapid.SampledFrom([]Kind{FixedMinute, RollingHour}).Draw(t, "kind"),
		Limit:           limit,
		Threshold:       rapid.SampledFrom([]float64{0, 0.2, 1}).Draw(t, "threshold"),
		Reserve:         rapid.IntRange(0, limit/2).Draw(t, "reserve"),
		Backoff:         func(int) time.Duration { return time.Second },
		SpreadAll:       rapid.Bool().Draw(t, "spread all"),
		BackgroundLimit: rapid.IntRange(0, limit).Draw(t, "background limit"),
	}}
}

func (w *world) used() int { return w.counting(w.charged) }

// counting returns how many of some requests count now.
func (w *world) counting(requests []time.Time) (n int) {
	for _, at := range requests {
		if w.policy.Kind == RollingHour && w.now.Sub(at) < time.Hour ||
			w.policy.Kind == FixedMinute && at.Truncate(time.Minute).Equal(w.now.Truncate(time.Minute)) {
			n++
		}
	}
	return n
}

func (w *world) take() wait {
	permit, refusal := w.state.take(w.policy, Want{Background: rapid.Bool().Draw(w.T, "background")}, w.now)
	if refusal.reason == Go {
		w.flights = append(w.flights, flight{permit: permit})
	} else if !refusal.until.After(w.now) || refusal.until.Sub(w.now) > w.policy.Kind.Length()+2*time.Minute {
		w.Fatalf("at %v told to wait until %v", w.now, refusal.until)
	}
	return refusal
}

// advance moves flight i a step: to the server, or back from it.
func (w *world) advance(i int) {
	f := &w.flights[i]
	if f.arrived {
		w.state.report(w.policy, w.now, f.permit, f.response)
		w.flights = slices.Delete(w.flights, i, i+1)
		return
	}
	free := rapid.IntRange(0, 9).Draw(w.T, "free") == 0
	if w.used() >= w.policy.Limit-w.policy.Reserve {
		w.Fatalf("at %v a request found %d spent under %+v", w.now, w.used(), w.policy)
	}
	if !free {
		w.charged = append(w.charged, w.now)
	}
	if !free && f.permit.background {
		w.background = append(w.background, w.now)
	}
	if n := w.counting(w.background); w.policy.BackgroundLimit > 0 && n > w.policy.BackgroundLimit {
		w.Fatalf("at %v the background had spent %d under %+v", w.now, n, w.policy)
	}
	f.arrived = true
	f.response = Response{Charged: !free, Served: true, sent: f.permit.at, Date: w.now.Truncate(time.Second)}
	if rapid.Bool().Draw(w.T, "headers") {
		f.response.Limit = w.policy.Limit
		f.response.Left = w.policy.Limit - w.used()
		f.response.HasLeft = true
	} else if w.policy.Kind == FixedMinute && !free {
		f.response.Failed = rapid.Bool().Draw(w.T, "failed")
	}
}

// sleep passes time. No round trip lasts longer than a permit is carried.
func (w *world) sleep(d time.Duration) {
	for len(w.flights) > 0 && w.now.Add(d).Sub(w.flights[0].permit.at) >= carryFor {
		w.advance(0)
	}
	w.now = w.now.Add(d)
}

func (w *world) play() {
	for range rapid.IntRange(0, 200).Draw(w.T, "steps") {
		switch step := rapid.IntRange(0, 9).Draw(w.T, "step"); {
		case step < 4:
			w.take()
		case step < 7 && len(w.flights) > 0:
			w.advance(rapid.IntRange(0, len(w.flights)-1).Draw(w.T, "flight"))
		case step < 9:
			w.sleep(time.Duration(rapid.IntRange(0, 3000).Draw(w.T, "ms")) * time.Millisecond)
		default:
			if refusal := w.take(); refusal.reason != Go {
				w.sleep(refusal.until.Sub(w.now))
			}
		}
	}
}

func TestNeverOverspendsAndThenGrantsAWholeWindow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		w.play()
		w.sleep(w.policy.Kind.Length() + carryFor)
		w.now = w.now.Truncate(time.Minute).Add(2 * time.Minute)
		budget := w.policy.Limit - w.policy.Reserve
		if d := estimate(&w.state, w.policy, false, w.now, budget); d >= w.policy.Kind.Length() {
			t.Fatalf("a fresh window's budget takes %v", d)
		}
		if d := estimate(&w.state, w.policy, false, w.now, budget+1); d < w.policy.Kind.Length() {
			t.Fatalf("more than a window's budget takes only %v", d)
		}
	})
}

func TestStoringMergingAndLookingChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		w.play()
		encode := func(s *state) string {
			data, err := json.Marshal(s)
			if err != nil {
				t.Fatal(err)
			}
			return string(data)
		}
		want := encode(&w.state)
		var stored state
		if err := json.Unmarshal([]byte(want), &stored); err != nil {
			t.Fatal(err)
		}
		w.state.view(w.policy, w.now.Add(time.Minute))
		estimate(&w.state, w.policy, true, w.now, 30)
		stored.merge(&w.state)
		if got := encode(&stored); got != want || encode(&w.state) != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestTheHoursLogStaysSmallAndNeverFreesASlotEarly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := Policy{Kind: RollingHour, Limit: 5000}
		now := epoch
		var s state
		var sent []time.Time
		for range 300 {
			now = now.Add(time.Duration(rapid.IntRange(0, 30).Draw(t, "gap")) * time.Second)
			permit, _ := s.take(p, Want{}, now)
			s.report(p, now, permit, Response{Charged: true, Served: true})
			sent = append(sent, now)
		}
		now = now.Add(time.Duration(rapid.IntRange(0, 3600).Draw(t, "later")) * time.Second)
		held := len(slices.DeleteFunc(sent, func(at time.Time) bool { return now.Sub(at) >= time.Hour }))
		if left := s.view(p, now).Left; left > p.Limit-held || len(s.Hour.Slots) > maxSlots {
			t.Fatalf("%d left with %d held, in %d entries", left, held, len(s.Hour.Slots))
		}
	})
}

func TestADeadProcessesPermitsDoNotBlock(t *testing.T) {
	for kind, lease := range map[Kind]time.Duration{FixedMinute: 2 * time.Second, RollingHour: 10 * time.Second} {
		p := Policy{Kind: kind, Limit: 50}
		var s state
		s.take(p, Want{}, epoch)
		if _, refusal := s.take(p, Want{}, epoch); refusal != (wait{reason: Probing, until: epoch.Add(lease)}) {
			t.Errorf("wait = %v, want one lease", refusal)
		}
		now := epoch.Add(permitLease)
		permit, _ := s.take(p, Want{}, now)
		s.report(p, now, permit, Response{Charged: true, Served: true, Limit: 50, Left: 49, HasLeft: true})
		if left := s.view(p, now).Left; left != 49 {
			t.Errorf("left = %d, want the header's 49", left)
		}
	}
}

func TestSpreadingGoesOnAfterTheLimitChanges(t *testing.T) {
	var s state
	now := epoch.Add(20 * time.Second)
	respond := func(limit, left int) {
		permit, _ := s.take(minutely, Want{Urgent: true}, now)
		s.report(minutely, now, permit, Response{Charged: true, Served: true, Limit: limit, Left: left, HasLeft: true})
	}
	respond(600, 100)
	s.take(minutely, Want{}, now) // Spreading begins.
	respond(300, 50)              // Others now seem to have spent less than they had.
	if _, w := s.take(minutely, Want{}, now); w.reason != Spreading || w.until.Sub(now) > time.Second {
		t.Errorf("wait = %v, want under a second of spreading", w)
	}
}
