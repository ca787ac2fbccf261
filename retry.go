package harborkit

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/harborkit/harborkit/internal/window"
)

// retries is what a call remembers from one attempt to the next.
type retries struct {
	limited, failed int           // retries made after 429s, and after failures
	served          int           // the bucket's count of good answers at the last 429
	guesses         int           // 429s that named no wait
	firstGuess      time.Time     // when the first of those came
	renewed         bool          // a 401 has been answered with a new token
	wait            time.Duration // before the next attempt
	backoff         *backoff.ExponentialBackOff
}

// run makes attempts until one is final. Most calls need only the first, and
// are spared the cost of the retry loop.
func (c *call) run() (*Response, error) {
	if err := c.prepare(); err != nil {
		return nil, err
	}
	if c.send(); c.conclude() {
		c.retry()
	}
	if c.err != nil {
		return nil, c.err
	}
	return c.outcome.resp, nil
}

// retry makes the attempts after the first. go-retryablehttp loops and sleeps;
// the counting is ours, as it has one count for 429s and failures alike.
func (c *call) retry() {
	// The loop's first round stands for the attempt that has been made and concluded.
	isRetry := func() bool { return c.attempt.Number > 1 }
	loop := retryablehttp.Client{
		HTTPClient: &http.Client{Transport: sender(func() {
			if isRetry() {
				c.send()
			}
		})},
		RetryMax:   math.MaxInt,
		CheckRetry: func(context.Context, *http.Response, error) (bool, error) { return !isRetry() || c.conclude(), nil },
		Backoff:    func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return c.retries.wait },
		PrepareRetry: func(*http.Request) error {
			if err := c.prepare(); err != nil {
				c.err = c.afterLast(err)
			}
			return c.err
		},
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	_, err := loop.Do(&retryablehttp.Request{Request: c.request(c.ctx)}) //nolint:bodyclose // The body is http.NoBody.
	if err != nil && c.err == nil {
		c.err = c.afterLast(c.interrupted()) // The context ended during the sleep.
	}
}

// A sender is the loop's transport. An attempt leaves its outcome in its call, so
// the loop sees no body to drain and no redirect to follow.
type sender func()

func (send sender) RoundTrip(*http.Request) (*http.Response, error) {
	send()
	return &http.Response{Body: http.NoBody}, nil
}

// afterLast keeps the last attempt's error beside the one that ended the call.
func (c *call) afterLast(err error) error {
	return fmt.Errorf("%w; the last attempt: %w", err, c.outcome.err)
}

// conclude reports an attempt to the pacer and the listeners, and says whether
// another follows. If none does and the call has failed, it sets c.err.
func (c *call) conclude() bool {
	o := &c.outcome
	status := 0
	if o.resp != nil {
		status = o.resp.StatusCode
	}
	var pause time.Duration
	if status == http.StatusTooManyRequests && o.api.Code != CodeKeyLocked {
		if !o.api.waitGiven {
			o.api.RetryAfter = c.guessWait()
		}
		pause = max(o.api.RetryAfter, time.Millisecond)
	}
	c.client.pacer.report(c, pause)
	if o.unsent || status/100 == 4 {
		c.observers.notApplied(c.attempt)
	}
	if c.heard() {
		c.emit(AttemptEvent{c.attempt, status, o.endedAt.Sub(o.sentAt), o.err})
	}
	if o.err == nil {
		return false
	}

	wait, reason, err := c.decide(status)
	switch {
	case err != nil:
		c.err = err
	case c.ctx.Err() != nil:
		c.err = c.afterLast(c.interrupted())
	case wait > 0 && !c.canWait(wait):
		c.err = waitTooLong(wait, o.err)
	default:
		c.retries.wait = wait
		c.emit(RetryEvent{c.attempt, wait, o.err})
		if wait > 0 {
			next := c.attempt
			next.Number++
			c.emit(WaitEvent{next, reason, wait})
		}
	}
	return c.err == nil
}

func waitTooLong(wait time.Duration, cause error) error {
	return fmt.Errorf("%w (%v): %w", ErrWaitTooLong, roundWait(wait), cause)
}

// decide is the retry table: after a failed attempt it returns the wait before
// the next, or the call's error.
func (c *call) decide(status int) (time.Duration, WaitReason, error) {
	o, r := &c.outcome, &c.retries
	switch {
	case o.api != nil && o.api.Code == CodeKeyLocked:
		if c.token != nil {
			c.client.tokens.lockedOut(c.ctx, o.api)
		}
	case status == http.StatusTooManyRequests:
		return c.afterRateLimit()
	case status == http.StatusUnauthorized && c.token != nil && !r.renewed:
		r.renewed = true
		c.client.tokens.drop(c.token)
		return 0, "", nil
	case status >= 500:
		if c.req.Repeat == RepeatNever {
			return 0, "", fmt.Errorf("%w: %w", ErrOutcomeUnknown, o.err)
		}
		return c.afterFailure(o.api.RetryAfter)
	case o.lost:
		return c.afterLoss()
	}
	return 0, "", o.err
}

func (c *call) afterRateLimit() (time.Duration, WaitReason, error) {
	cfg, r, api := &c.client.cfg, &c.retries, c.outcome.api
	// The slot that a rolling hour's 429 promises can go to another call in line.
	// The budget is then moving, and this call's 429s are no sign of a fault.
	if b := c.turn.bucket; b.policy.Kind == window.RollingHour {
		if served := b.servedSoFar(); served != r.served {
			r.served, r.limited = served, 0
		}
	}
	// A guessed wait may be far too short, so guessing goes on until the window must have turned.
	guessing := !api.waitGiven && cfg.maxRetries > 0 && time.Since(r.firstGuess) < c.client.service.Window.kind.Length()
	if r.limited >= cfg.maxRetries && !guessing {
		return 0, "", api
	}
	r.limited++
	wait := api.RetryAfter
	if cfg.jitter > 0 {
		if jittered := wait + rand.N(cfg.jitter); jittered > wait && c.canWait(jittered) {
			wait = jittered
		}
	}
	if api.RetryAfter == 0 {
		wait = max(wait, cfg.backoffInitial)
	}
	return wait, WaitRateLimited, nil
}

// guessWait is the wait after a 429 that names none: the service's fallback,
// doubled for each such 429 that this call, or its bucket, has had in a row.
func (c *call) guessWait() time.Duration {
	r, service := &c.retries, &c.client.service
	if r.guesses == 0 {
		r.firstGuess = time.Now()
	}
	wait, longest := service.FallbackWait, max(service.FallbackWait, service.Window.kind.Length())
	for range max(r.guesses, c.turn.bucket.strike()) {
		wait = min(2*wait, longest)
	}
	r.guesses++
	return wait
}

func (c *call) afterLoss() (time.Duration, WaitReason, error) {
	o := &c.outcome
	err := o.err
	if c.ctx.Err() != nil {
		if err = c.interrupted(); o.api != nil {
			err = c.afterLast(err)
		}
	}
	switch {
	case !o.unsent && !c.repeatable():
		return 0, "", fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	case c.ctx.Err() != nil || failedHandshake(err):
		return 0, "", err
	}
	return c.afterFailure(0)
}

func (c *call) afterFailure(asked time.Duration) (time.Duration, WaitReason, error) {
	cfg, r := &c.client.cfg, &c.retries
	if r.failed >= cfg.maxRetries {
		return 0, "", c.outcome.err
	}
	r.failed++
	if r.backoff == nil {
		r.backoff = backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(cfg.backoffInitial),
			backoff.WithMaxInterval(cfg.backoffMax),
			backoff.WithMultiplier(2),
			backoff.WithMaxElapsedTime(0), // Else it stops after 15 minutes, pacing included.
		)
		if cfg.jitter == 0 {
			r.backoff.RandomizationFactor = 0
		}
	}
	// The library applies its maximum before its jitter.
	return max(asked, min(r.backoff.NextBackOff(), cfg.backoffMax)), WaitBackoff, nil
}

// repeatable reports whether the call may be resent after a lost answer.
func (c *call) repeatable() bool {
	if c.req.Repeat != RepeatByMethod {
		return c.req.Repeat == RepeatAlways
	}
	switch c.req.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}

// failedHandshake reports a bad certificate, or a server that does not speak TLS. Neither heals.
func failedHandshake(err error) bool {
	record, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return notTLS && record.Conn != nil || // Conn is set only for the first record.
		errors.As(err, new(*tls.CertificateVerificationError)) ||
		errors.As(err, new(x509.UnknownAuthorityError)) ||
		errors.As(err, new(x509.HostnameError)) ||
		errors.As(err, new(x509.CertificateInvalidError))
}

// parseRetryAfter reads seconds or a date, which it measures on the server's clock.
func parseRetryAfter(h http.Header) (time.Duration, bool) {
	value := h.Get("Retry-After")
	if until, err := http.ParseTime(value); err == nil {
		now, err := http.ParseTime(h.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		return min(max(0, until.Sub(now)), maxSeconds*time.Second), true
	}
	first, _, _ := strings.Cut(value, ",") // A proxy may have repeated it.
	return parseSeconds(first)
}

// maxSeconds keeps sums of waits from overflowing.
const maxSeconds = 1e9

// parseSeconds reads a number of seconds, bare or as a JSON string.
func parseSeconds(s string) (time.Duration, bool) {
	seconds, err := strconv.ParseFloat(strings.Trim(s, ` "`), 64)
	if err != nil || math.IsNaN(seconds) || seconds < 0 {
		return 0, false
	}
	return time.Duration(min(seconds, maxSeconds) * float64(time.Second)), true
}
