package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/wire"
)

const (
	pagesPath = "/v1/pages"
	// missingPath is meant not to exist, so that it draws an error and changes nothing.
	missingPath = "/v1/harborkit-doctor-expects-an-error"

	minuteLimit   = 600
	tokenLifetime = 15 * time.Minute
	maxSkew       = 2 * time.Second
)

var (
	exchange    = assumption{"token", `POST /v1/token gives a "token" that other routes accept`}
	tokenLife   = assumption{"token life", `an "expires_in" of 15 minutes`}
	clock       = assumption{"clock", "a Date header within 2 s of this machine's clock"}
	errorFormat = assumption{"error format", `a 4xx with "error" and "message" in JSON, from a route that does not exist`}
)

// A sample is the response to one GET.
type sample struct {
	harborkit.Response
	path           string
	sent, received time.Time
	err            error // of a response that is not a 2xx, which is there to be judged
}

func (s sample) succeeded() bool { return s.StatusCode/100 == 2 }

// get fails only if there is no response to judge.
func get(ctx context.Context, c harborkit.Doer, path string) (sample, error) {
	s := sample{path: path}
	ctx = harborkit.ContextWithObserver(ctx, harborkit.Observer{Event: func(e harborkit.Event) {
		if attempt, ok := e.(harborkit.AttemptEvent); ok {
			s.received = time.Now()
			s.sent = s.received.Add(-attempt.Duration)
		}
	}})
	s.err = c.Do(ctx, http.MethodGet, path, nil, nil, harborkit.CaptureResponse(&s.Response))
	if !isFinding(s.err) {
		return s, s.err
	}
	return s, nil
}

func examineLinkHarbor(ctx context.Context, r *Report, lh *harborkit.LinkHarbor, path string) error {
	pages, ok, err := examineToken(ctx, r, lh)
	if !ok {
		return err
	}
	var theirs sample
	metered := pages // the response whose rate-limit headers are checked
	if path != "" {
		theirs, err = get(ctx, lh, path)
		if err != nil {
			return err
		}
		if !pages.succeeded() { // The key may have a scope for that route only.
			metered = theirs
		}
	}
	r.add(checkLimit("", metered.Response, minuteLimit), checkRemaining("", metered.Response), checkBucket(metered.Response))
	count, err := checkCount(ctx, lh, metered)
	if err != nil {
		return err
	}
	r.add(count, checkClock(metered))

	missing, err := get(ctx, lh, missingPath)
	if err != nil {
		return err
	}
	r.add(checkErrorFormat(missing))
	if err := examinePages(ctx, r, lh, pages); err != nil {
		return err
	}
	if path == "" {
		return nil
	}
	return examinePath(ctx, r, lh, theirs)
}

// examineToken makes an exchange, whatever the store holds, and lists the pages with its
// token. It reports whether there is a token to go on with.
func examineToken(ctx context.Context, r *Report, lh *harborkit.LinkHarbor) (pages sample, ok bool, err error) {
	const useless = "No call to LinkHarbor can work. Check LH_BASE_URL, and any gateway on the way."
	var trial callctx.Trial
	pages, err = get(callctx.WithTrial(ctx, &trial), lh, pagesPath)
	expiresIn := trial.ExpiresIn.Load()
	refusal, _ := errors.AsType[*harborkit.APIError](err)
	switch {
	case expiresIn == nil && refusal != nil && isFinding(refusal) && !errors.Is(err, harborkit.ErrUnauthorized):
		r.add(exchange.mismatch(describe(err), useless))
	case err != nil:
		return pages, false, err
	case pages.StatusCode == http.StatusUnauthorized:
		r.add(exchange.mismatch("a token, and then "+describe(pages.err), useless))
	default:
		r.add(exchange.ok("a token, which was accepted"), checkLifetime(*expiresIn))
		return pages, true, nil
	}
	return pages, false, nil
}

func checkLifetime(d time.Duration) Check {
	switch {
	case d == 0:
		return tokenLife.mismatch("none that is a number of seconds",
			"A token is taken to last 15 minutes. If it ends sooner, calls get a 401 and are sent again.")
	case (d - tokenLifetime).Abs() > 5*time.Second:
		return tokenLife.mismatch(d.String(), "Tokens are renewed by that time. If it is not in seconds, calls get a 401 and are sent again.")
	}
	return tokenLife.ok(d.String())
}

func checkClock(s sample) Check {
	date, err := http.ParseTime(s.Header.Get("Date"))
	if err != nil {
		return clock.mismatch("no Date that can be read", "Minutes are counted on this machine's clock. If that is ahead, 429s follow each busy minute.")
	}
	// Date is rounded down to the second, at some moment during the request.
	least := date.Sub(s.received)
	most := date.Add(time.Second).Sub(s.sent)
	const consequence = "Pacing follows the server's clock, so a client's first calls may meet a 429. " +
		"Set this machine's clock: those that share a store must agree within a minute."
	skew := (least/2 + most/2).Round(time.Second)
	switch {
	case least > maxSkew:
		return clock.mismatch(fmt.Sprintf("the server is about %v ahead", skew), consequence)
	case most < -maxSkew:
		return clock.mismatch(fmt.Sprintf("the server is about %v behind", -skew), consequence)
	}
	return clock.ok("the clocks agree")
}

func checkErrorFormat(s sample) Check {
	const consequence = "Errors are told apart only by their status, so a locked key or a missing scope is not recognised."
	var body struct{ Error, Message *string }
	malformed := json.Unmarshal(s.Body, &body) != nil
	saw := status(s.StatusCode)
	switch {
	case s.StatusCode/100 != 4:
		return errorFormat.mismatch(saw, "A mistyped path may pass for a success. Check LH_BASE_URL, and any gateway on the way.")
	case wire.IsWebPage(s.Header, s.Body):
		return errorFormat.mismatch(saw+" with a web page", "If only unknown routes do that, nothing. Otherwise: "+consequence)
	case malformed || body.Error == nil || *body.Error == "":
		return errorFormat.mismatch(saw+` with no text under "error"`, consequence)
	case body.Message == nil:
		return errorFormat.mismatch(saw+` with no "message"`, "Errors show a code, and no explanation.")
	default:
		return errorFormat.ok(saw + " with both")
	}
}
