package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
)

var errOutdated = errors.New("not sent, as a newer card has been set")

// newBackoff gives the pauses between failed calls. With their jitter they reach 30 s.
func newBackoff() backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(time.Second), backoff.WithMaxInterval(20*time.Second), backoff.WithMaxElapsedTime(0))
}

// run publishes at each change and heartbeat. The end of stopping ends its waits,
// and that of ctx its request in flight too.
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
		if p.publish(ctx, stopping, pauses, repeat) != nil {
			_ = callctx.Sleep(stopping, pauses.NextBackOff()) // Or a wrong secret would be tried at every change.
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
		card, confirmed := p.takeLatest()
		if confirmed && !repeat {
			return nil
		}
		if stopping.Err() != nil {
			if lastErr == nil {
				return callctx.Err(stopping)
			}
			return fmt.Errorf("%w, after: %w", callctx.Err(stopping), lastErr)
		}
		attemptErr, err := p.send(ctx, card)
		api, _ := errors.AsType[*harborkit.APIError](err)
		switch outdated := errors.Is(err, errOutdated); {
		case err == nil, errors.Is(err, errSuperseded): // The latter gave way to a card from Client.Send.
			pauses.Reset()
			repeat, lastErr = false, nil
		case outdated && attemptErr == nil: // Nothing has failed.
		case !outdated && isRefusal(api):
			return err
		default:
			pause := pauses.NextBackOff()
			if api != nil && !outdated { // An outdated call has had its wait.
				pause = max(pause, api.RetryAfter)
			}
			if ctx.Err() == nil || attemptErr != nil {
				lastErr = cmp.Or(attemptErr, err)
			}
			_ = callctx.Sleep(stopping, pause)
		}
	}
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

// send makes one call, which ends with errOutdated rather than make an attempt once a
// newer card has been set. It also returns the error of the call's last attempt, if any.
func (p *Publisher) send(ctx context.Context, card string) (attemptErr, err error) {
	if p.unconfirmed.card != card { // A card that may have arrived keeps its id, so that it counts once.
		p.unconfirmed.card, p.unconfirmed.id = card, randomID()
	}
	body, _ := encode(struct { // The card is valid JSON.
		ID    string          `json:"event_id"`
		State json.RawMessage `json:"state"`
	}{p.unconfirmed.id, json.RawMessage(card)})

	ctx = callctx.WithHooks(ctx, callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if card != p.latest {
			return nil, errOutdated
		}
		if card != p.confirmed {
			p.confirmed = "" // Even an attempt that fails may replace it.
		}
		p.sent, p.sentAt = card, time.Now()
		return func(r callctx.Result) { attemptErr = cmp.Or(r.Err, attemptErr) }, nil
	}})
	_, err = p.client.postBody(p.client.order.follow(ctx), p.unconfirmed.id, body)

	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.roundTrip = time.Since(p.sentAt)
	}
	if err == nil || errors.Is(err, errSuperseded) {
		p.confirmed, p.unconfirmed.card = card, ""
	}
	return attemptErr, err
}

// isRefusal reports whether e, which may be nil, is a response that waiting will not change.
func isRefusal(e *harborkit.APIError) bool {
	return e != nil && e.StatusCode >= 300 && e.StatusCode < 500 &&
		e.StatusCode != http.StatusTooManyRequests && e.StatusCode != http.StatusRequestTimeout
}
