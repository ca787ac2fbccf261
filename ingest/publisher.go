package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/sync/semaphore"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
)

const (
	minInterval      = time.Second     // between requests, until Close
	minStall         = 3 * time.Second // no request counts as stalled sooner
	assumedRoundTrip = 2 * time.Second // until a response has been timed
)

var errOutdated = errors.New("not sent, as a newer card has been set")

// A Publisher keeps an integration's card up to date in the background. It sends
// the latest card that was set, and skips one that the server already has. It makes
// one request at a time and, until Close, at most one a second. It is safe for
// concurrent use.
//
// It keeps trying through an outage, at most 30 s apart unless the server names a
// longer wait. A card that the server refuses, as for a wrong secret, is sent again
// only at the heartbeat and by Close. [Publisher.Err] tells whether it is failing, and
// the client's events report every failure: see [harborkit.WithLogger] and [harborkit.WithHook].
//
// It assumes that nothing else sets the card, so give [Client.Send] only events without one.
type Publisher struct {
	client  *Client
	changed chan struct{}      // has a value if latest may have changed
	stop    context.CancelFunc // ends run once its request in flight has finished
	cutOff  context.CancelFunc // ends that request

	sending     *semaphore.Weighted       // held by run and then by each Close; guards unconfirmed
	unconfirmed struct{ card, id string } // the last send, until it succeeds

	// The cards are held as JSON.
	mu        sync.Mutex
	closed    bool
	latest    string        // the last card that was set; empty before the first Set
	confirmed string        // the card that the server has; empty if that is not known
	sent      string        // the card of the last request
	sentAt    time.Time     // when that request left
	roundTrip time.Duration // of the last request that succeeded
	err       error         // see Err
}

// NewPublisher returns a publisher that sends through c. It repeats the card when
// nothing has been sent for heartbeat, or never if that is zero or less. The vendor
// advises a few minutes. The caller must call [Publisher.Close].
func NewPublisher(c *Client, heartbeat time.Duration) *Publisher {
	ctx, cutOff := context.WithCancel(context.Background())
	stopping, stop := context.WithCancel(ctx)
	p := &Publisher{
		client:    c,
		changed:   make(chan struct{}, 1),
		stop:      stop,
		cutOff:    cutOff,
		sending:   semaphore.NewWeighted(1),
		roundTrip: assumedRoundTrip,
	}
	p.sending.TryAcquire(1) // Nobody else has p yet.
	go func() {
		defer p.sending.Release(1)
		p.run(ctx, stopping, heartbeat)
	}()
	return p
}

// Set makes a copy of card the one to publish, and never waits. It fails with
// [harborkit.ErrInvalidRequest], and keeps the earlier card, if this one is nil or
// [Event.Validate] refuses it, or after Close.
func (p *Publisher) Set(card State) error {
	e := Event{State: card}
	if e.card() == nil {
		return fmt.Errorf("ingest: %w: the card is nil", harborkit.ErrInvalidRequest)
	}
	if err := e.Validate(); err != nil {
		return err
	}
	encoded, _ := encode(card.jsonFields()) // Validate has encoded it.

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return fmt.Errorf("ingest: %w: the publisher is closed", harborkit.ErrInvalidRequest)
	}
	if p.latest != string(encoded) {
		p.latest = string(encoded)
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
	return nil
}

// Err returns the error of the last request that failed, or nil if none has failed
// since a card last arrived. It never waits, so it knows nothing of a request that is
// still in flight. After a wrong secret it matches [harborkit.ErrUnauthorized].
func (p *Publisher) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// Close stops the publisher, and returns nil once the server has the last card
// that was set. It keeps trying until the server refuses the card or ctx ends, so
// give ctx a deadline. It leaves no goroutine, and may be called again after an error.
//
// A request in flight may finish first, so that the cards arrive in order. It is cut
// off if it has stalled, or if it would leave the last card too little time. The order
// cannot hold if the server still applies that request later.
func (p *Publisher) Close(ctx context.Context) error {
	p.mu.Lock()
	p.closed = true
	grace := p.grace(ctx)
	p.mu.Unlock()

	p.stop()
	graceTimer := time.AfterFunc(grace, p.cutOff)
	defer graceTimer.Stop()
	unwatch := context.AfterFunc(ctx, p.cutOff)
	defer unwatch()

	// This waits for run to end even if ctx has, so that no goroutine is left. It cannot fail.
	_ = p.sending.Acquire(context.WithoutCancel(ctx), 1)
	defer p.sending.Release(1)
	if err := p.publish(ctx, ctx, newBackoff(), false); err != nil {
		return fmt.Errorf("ingest: the last card may not have arrived: %w", err)
	}
	return nil
}

// grace returns how much longer Close lets a request in flight take. p.mu is held.
func (p *Publisher) grace(ctx context.Context) time.Duration {
	if p.confirmed == p.latest && p.sent == p.latest {
		return 0 // It is only a heartbeat.
	}
	stalledAt := p.sentAt.Add(max(minStall, 2*p.roundTrip))
	grace := time.Until(stalledAt)
	if deadline, ok := ctx.Deadline(); ok && p.sent != p.latest {
		spare := time.Until(deadline) - p.roundTrip // The last card needs a round trip of its own.
		grace = min(grace, spare/2)
	}
	return grace
}

// run publishes at each change and heartbeat. When stopping ends, it stops waiting and
// sends nothing more. When ctx ends, its request in flight is cut off too.
func (p *Publisher) run(ctx, stopping context.Context, heartbeat time.Duration) {
	ctx, release := callctx.WithStop(ctx, stopping, func() bool { return false })
	defer release()
	pauses := newBackoff()
	var beat <-chan time.Time
	for {
		repeat := false
		select {
		case <-stopping.Done():
			return
		case <-p.changed:
		case <-beat:
			repeat = true
		}
		if err := p.publish(ctx, stopping, pauses, repeat); err != nil {
			_ = callctx.Sleep(stopping, pauses.NextBackOff()) // Or a wrong secret would be tried every second.
		}
		if heartbeat > 0 {
			p.mu.Lock()
			beat = time.After(heartbeat - time.Since(p.sentAt))
			p.mu.Unlock()
		}
	}
}

// publish sends the latest card until the server has it or refuses it, or stopping
// ends. With repeat, it sends the card even if the server already has it.
func (p *Publisher) publish(ctx, stopping context.Context, pauses backoff.BackOff, repeat bool) error {
	var lastErr error
	for {
		_ = p.awaitInterval(stopping) // The end of stopping is handled below.
		card, confirmed := p.takeLatest()
		switch {
		case confirmed && !repeat:
			return nil
		case stopping.Err() != nil && lastErr != nil:
			return fmt.Errorf("%w, after: %w", callctx.Err(stopping), lastErr)
		case stopping.Err() != nil:
			return callctx.Err(stopping)
		}

		attemptErr, err := p.send(ctx, stopping, card)
		outdated := errors.Is(err, errOutdated)
		api, _ := errors.AsType[*harborkit.APIError](err)
		switch {
		case err == nil:
			pauses.Reset()
			repeat = false
			lastErr = nil
			continue
		case outdated && attemptErr == nil: // Nothing has failed.
			continue
		case !outdated && isRefusal(api):
			return err
		}

		if ctx.Err() == nil || attemptErr != nil {
			lastErr = cmp.Or(attemptErr, err)
		}
		pause := pauses.NextBackOff()
		if api != nil && !outdated { // An outdated call has already waited for its Retry-After.
			pause = max(pause, api.RetryAfter)
		}
		_ = callctx.Sleep(stopping, pause)
	}
}

// awaitInterval waits until the last request is minInterval old. After Close it does not wait.
func (p *Publisher) awaitInterval(stopping context.Context) error {
	p.mu.Lock()
	wait := time.Until(p.sentAt.Add(minInterval))
	closed := p.closed
	p.mu.Unlock()
	if closed || wait <= 0 {
		return nil
	}
	return callctx.Sleep(stopping, wait)
}

// takeLatest returns the latest card, and whether the server has it.
func (p *Publisher) takeLatest() (card string, confirmed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.changed:
	default:
	}
	return p.latest, p.latest == p.confirmed
}

// send makes one call, with the client's retries. Once a newer card has been set, the call
// ends with errOutdated instead of making an attempt. attemptErr is that of its last failed attempt.
func (p *Publisher) send(ctx, stopping context.Context, card string) (attemptErr, err error) {
	if p.unconfirmed.card != card { // A card that may have arrived keeps its id, so that it counts once.
		p.unconfirmed.card = card
		p.unconfirmed.id = randomID()
	}
	body, _ := encode(struct { // The card is valid JSON.
		ID    string          `json:"event_id"`
		State json.RawMessage `json:"state"`
	}{p.unconfirmed.id, json.RawMessage(card)})

	afterAttempt := func(r callctx.Result) {
		attemptErr = cmp.Or(r.Err, attemptErr)
		if r.Err != nil && ctx.Err() == nil { // A request that Close cut off has not failed.
			p.mu.Lock()
			defer p.mu.Unlock()
			p.err = r.Err
		}
	}
	// Before each attempt these hooks run from last to first: the interval, the order of cards, beginAttempt.
	call := callctx.WithHooks(ctx, callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
		return afterAttempt, p.beginAttempt(card)
	}})
	call = p.client.order.follow(call)
	call = callctx.WithHooks(call, callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
		return nil, p.awaitInterval(stopping)
	}})
	_, err = p.client.postBody(call, p.unconfirmed.id, body)

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err == nil:
		p.roundTrip = time.Since(p.sentAt)
	case errors.Is(err, errSuperseded): // It gave way to a card from Client.Send, and must not be sent again.
	case attemptErr == nil && errors.Is(err, harborkit.ErrWaitTooLong): // It failed without a request.
		p.err = err
		return nil, err
	default:
		return attemptErr, err
	}
	p.confirmed = card
	p.unconfirmed.card = ""
	p.err = nil
	return attemptErr, nil
}

// beginAttempt records that card is about to be sent, unless a newer one has been set.
func (p *Publisher) beginAttempt(card string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if card != p.latest {
		return errOutdated
	}
	if card != p.confirmed {
		p.confirmed = "" // Even an attempt that fails may replace the server's card.
	}
	p.sent = card
	p.sentAt = time.Now()
	return nil
}

// newBackoff gives the pauses between failed calls. With their jitter they reach 30 s.
func newBackoff() backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(time.Second), backoff.WithMaxInterval(20*time.Second), backoff.WithMaxElapsedTime(0))
}

// isRefusal reports whether e, which may be nil, is a response that waiting will not change.
func isRefusal(e *harborkit.APIError) bool {
	return e != nil && e.StatusCode >= 300 && e.StatusCode < 500 &&
		e.StatusCode != http.StatusTooManyRequests && e.StatusCode != http.StatusRequestTimeout
}
