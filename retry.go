package harborkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/vault"
	"github.com/harborkit/harborkit/internal/wire"
)

// errSleepCut is retry's error when the context ends between two attempts.
var errSleepCut = errors.New("the wait before a retry was cut short")

// retry has go-retryablehttp send req until a decision is final, and returns the
// error of that decision or of prepare. The counting is ours, as the library has
// one count for 429s and failures alike.
func retry(transport http.RoundTripper, req *http.Request, prepare func(*http.Request) error, conclude func(*http.Response, error) decision) error {
	if err := prepare(req); err != nil { // The library prepares only retries.
		return err
	}
	var last decision
	client := retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax: math.MaxInt,
		CheckRetry: func(_ context.Context, resp *http.Response, err error) (bool, error) {
			last = conclude(resp, err)
			return last.retry, last.err
		},
		Backoff: func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return last.wait },
		PrepareRetry: func(req *http.Request) error {
			last = decision{err: prepare(req)}
			return last.err
		},
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	_, _ = client.Do(&retryablehttp.Request{Request: req}) //nolint:bodyclose // conclude has seen the result, whose body is in memory.
	if last.retry {
		return errSleepCut
	}
	return last.err
}

// An outcome is what became of an attempt.
type outcome struct {
	resp  *Response    // nil if no headers came
	err   error        // nil for a usable 2xx
	api   *APIError    // the part of err that describes resp
	token *vault.Token // the one that was sent, if any
	cut   *wire.Error  // why resp's body is not whole

	uncompressed bool  // net/http has undone the body's Content-Encoding
	lost         bool  // no response came, or only part of a 2xx
	unsent       bool  // provably, the server has not acted on the request
	permanent    bool  // a retry would be lost in the same way
	webPage      bool  // the 2xx is an HTML page, where JSON was asked for
	interrupted  error // the caller's context has ended

	effect callctx.Effect
}

func (o *outcome) status() int {
	if o.resp == nil {
		return 0
	}
	return o.resp.StatusCode
}

func (o *outcome) header() http.Header {
	if o.resp == nil {
		return nil
	}
	return o.resp.Header
}

func (o *outcome) locked() bool      { return o.api != nil && o.api.Code == CodeKeyLocked }
func (o *outcome) rateLimited() bool { return o.status() == http.StatusTooManyRequests && !o.locked() }

// refused reports whether the server turned the request away, or never had it.
// Assumption: a 4xx had no effect, and neither had a 503 that names a wait, though
// [RepeatNever] does not rely on the second.
func (o *outcome) refused(r Repeat) bool {
	if o.unsent || o.locked() {
		return true
	}
	switch o.status() {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true // They ask for the same request elsewhere. A 302 or a 303 may follow a success.
	case http.StatusServiceUnavailable:
		return o.api.waitGiven && r != RepeatNever
	}
	return o.status()/100 == 4
}

// writeEffect is the effect of a write that was not refused.
func (o *outcome) writeEffect() callctx.Effect {
	if o.status()/100 == 2 && !o.webPage {
		return callctx.Applied
	}
	return callctx.MaybeApplied
}

// inDoubt reports whether a write may have been applied, and its result has not come whole.
func (o *outcome) inDoubt() bool {
	return o.effect == callctx.MaybeApplied || o.effect == callctx.Applied && o.lost
}

// finalError is the call's error if this attempt is its last. A response that was lost
// because the caller's context ended is reported as that.
func (o *outcome) finalError() error {
	switch {
	case !o.lost || o.interrupted == nil:
		return o.err
	case o.api != nil:
		return o.before(o.interrupted)
	}
	return o.interrupted
}

// fail makes api the error of an attempt that got a response.
func (o *outcome) fail(api *APIError) {
	api.Body = startOf(o.resp.Body, o.cut != nil)
	if api.exchange && o.status()/100 == 2 { // It may hold a token under a name that we do not know.
		api.Body = nil
	}
	o.api = api
	o.err = api
}

// failed notes a failure of the transport, and returns its error.
func (o *outcome) failed(f *wire.Error) error {
	o.unsent = f.Kind == wire.Unsent || f.Kind == wire.Blocked || f.Kind == wire.BadBody
	o.permanent = f.Kind == wire.Blocked
	switch f.Kind {
	case wire.BadBody:
		return unreadable(f)
	case wire.TooLong:
		return fmt.Errorf("%w (see WithMaxResponseBytes)", f)
	}
	o.lost = true
	return fmt.Errorf("%w: %w", ErrNetwork, f)
}

// decode gives a 2xx to [Request.Decode], or returns why it cannot be used.
func (o *outcome) decode(req *Request) error {
	o.webPage = req.wantsJSON && wire.IsWebPage(o.resp.Header, o.resp.Body)
	switch {
	case o.cut != nil && o.webPage:
		return fmt.Errorf("%w; %w", o.failed(o.cut), wire.ErrWebPage)
	case o.cut != nil:
		return o.failed(o.cut)
	case o.webPage:
		return wire.ErrWebPage
	case req.Decode == nil:
		return nil
	}
	err := req.Decode(o.resp)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return o.failed(&wire.Error{Kind: wire.Lost, Cause: err})
	}
	return err
}

// before adds the attempt's error, if it has one, to the later error that ended its call.
func (o *outcome) before(err error) error {
	switch {
	case o.err == nil:
		return err
	case o.token != nil && o.status() == http.StatusUnauthorized:
		// Not wrapped: a token that was being replaced says nothing of the key.
		return fmt.Errorf("%w; the last attempt: %s", err, o.err.Error())
	}
	return fmt.Errorf("%w; the last attempt: %w", err, o.err)
}

// deleted is the outcome that stands for a DELETE's 404, when its own earlier attempt is the cause.
func deleted(notFound *Response) outcome {
	header := notFound.Header.Clone()
	maps.DeleteFunc(header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Content-") })
	return outcome{resp: &Response{StatusCode: http.StatusNoContent, Header: header}}
}

func unreadable(cause error) error {
	return fmt.Errorf("%w: reading its body: %w", ErrInvalidRequest, cause)
}

// rules are what a call's retries depend on.
type rules struct {
	retryConfig
	repeatable       bool
	fallback, window time.Duration // the service's
	longestWait      time.Duration // that the call can afford now
}

// longestWait returns the longest wait that is within maxWait and ends before ctx does.
func longestWait(ctx context.Context, maxWait time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(maxWait, time.Until(deadline)-1)
	}
	return maxWait
}

// counts are what a call remembers from one attempt to the next.
type counts struct {
	limited, failed, renewed int           // retries after 429s, after failures, and with a new token
	guesses                  int           // 429s that named no wait
	guessed                  time.Duration // and the waits that followed those
}

// A decision is a wait before another attempt, or else the call's end and its error.
type decision struct {
	retry  bool
	wait   time.Duration
	reason WaitReason
	err    error
}

// decide is the retry table. It does no I/O and reads no clock.
func decide(o outcome, n counts, r rules) (decision, counts) {
	d := decision{err: o.finalError()}
	status := o.status()
	switch {
	case o.err == nil, o.locked():
	case status == http.StatusTooManyRequests:
		// A guessed wait may be far too short, so guessing goes on until the window must have ended.
		guessing := !o.api.waitGiven && r.maxRetries > 0 && n.guessed < r.window
		if n.limited < r.maxRetries || guessing {
			d = decision{retry: true, wait: r.afterRateLimit(o.api.RetryAfter), reason: WaitRateLimited}
		}
		n.limited++
		if !o.api.waitGiven {
			n.guesses++
			n.guessed += d.wait
		}
	case status == http.StatusUnauthorized && o.token != nil:
		// A replacement that came from the store may have been dead already.
		if n.renewed == 0 || n.renewed == 1 && !o.token.Fetched {
			d = decision{retry: true}
		}
		n.renewed++
	case o.inDoubt() && !r.repeatable:
		d.err = unknownError{d.err}
	case status >= 500, o.lost && !o.permanent && o.interrupted == nil:
		if n.failed < r.maxRetries {
			asked := cmp.Or(o.api, &APIError{}).RetryAfter
			d = decision{retry: true, wait: max(asked, r.backoff(n.failed)), reason: WaitBackoff}
		}
		n.failed++
	}

	switch {
	case d.retry && o.interrupted != nil:
		d = decision{err: o.before(o.interrupted)}
	case d.wait > max(0, r.longestWait):
		d = decision{err: waitError{d.wait, o.err}}
	}
	return d, n
}

// afterRateLimit adds jitter to the wait that a 429 asks for, if the call can afford it.
func (r rules) afterRateLimit(asked time.Duration) time.Duration {
	wait := asked
	if r.jitter > 0 {
		jittered := wait + rand.N(r.jitter)
		if jittered > wait && jittered <= r.longestWait {
			wait = jittered
		}
	}
	if asked == 0 {
		return max(wait, r.backoffInitial)
	}
	return wait
}

// guess is the wait after a 429 that names none: the service's fallback, doubled
// for each such 429 before it.
func (r rules) guess(earlier int) time.Duration {
	wait := r.fallback
	for range earlier {
		wait = min(2*wait, max(r.fallback, r.window))
	}
	return wait
}

// backoff is the wait after a failure that had the given number before it.
func (c retryConfig) backoff(earlier int) (wait time.Duration) {
	intervals := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(c.backoffInitial),
		backoff.WithMaxInterval(c.backoffMax),
		backoff.WithMultiplier(2),
		backoff.WithMaxElapsedTime(0),
	)
	if c.jitter == 0 {
		intervals.RandomizationFactor = 0
	}
	for range min(earlier, 64) + 1 { // By then it has stopped growing.
		wait = intervals.NextBackOff()
	}
	return min(wait, c.backoffMax) // The library applies its maximum before its jitter.
}
