package ingest

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/harborkit/harborkit"
)

const (
	minStall    = 3 * time.Second // no request counts as stalled sooner
	guessedTrip = 2 * time.Second // stands in until a response has been timed
)

// A Publisher keeps an integration's card up to date in the background. It sends
// the latest card that was set, one request at a time, and skips one that the
// server already has. It is safe for concurrent use.
//
// It keeps trying through an outage, at most 30 s apart unless the server names a
// longer wait. A card that the server refuses, as for a wrong secret, is sent again
// only at the heartbeat and by Close. The client's events report every failure: see
// [harborkit.WithLogger] and [harborkit.WithHook].
//
// It assumes that nothing else sets the card, so give [Client.Send] only events without one.
type Publisher struct {
	client  *Client
	changed chan struct{}      // has a value if latest may have changed
	stop    context.CancelFunc // ends run once its request in flight has finished
	cutOff  context.CancelFunc // ends that request
	sender  chan struct{}      // a lock on sending and on unconfirmed, held by run and then by each Close

	unconfirmed struct{ card, id string } // the last send, until it succeeds

	mu        sync.Mutex
	closed    bool
	latest    string // as JSON, like the other cards; empty before the first Set
	confirmed string // what the server has; empty if that is not known
	sent      string // in the last attempt
	sentAt    time.Time
	roundTrip time.Duration // of the last attempt that succeeded
}

// NewPublisher returns a publisher that sends through c. It repeats the card when
// nothing has been sent for heartbeat, or never if that is zero or less. The vendor
// advises a few minutes. The caller must call [Publisher.Close].
func NewPublisher(c *Client, heartbeat time.Duration) *Publisher {
	ctx, cutOff := context.WithCancel(context.Background())
	stopping, stop := context.WithCancel(ctx)
	p := &Publisher{
		client: c, stop: stop, cutOff: cutOff, roundTrip: guessedTrip,
		changed: make(chan struct{}, 1), sender: make(chan struct{}, 1),
	}
	p.sender <- struct{}{}
	go func() {
		defer func() { <-p.sender }()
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
	encoded, _ := encode(card.wire()) // Validate has encoded it.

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
	defer time.AfterFunc(grace, p.cutOff).Stop()
	defer context.AfterFunc(ctx, p.cutOff)()

	p.sender <- struct{}{}
	defer func() { <-p.sender }()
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
	grace := time.Until(p.sentAt.Add(max(minStall, 2*p.roundTrip)))
	if deadline, ok := ctx.Deadline(); ok && p.sent != p.latest {
		grace = min(grace, (time.Until(deadline)-p.roundTrip)/2)
	}
	return grace
}
