// Package doctor tests what harborkit assumes of the services against a real key. It
// makes no write, and its report holds no secret and no value of a record.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/store"
)

// A Config says what to check. Whatever is nil or empty is left out. The clients must
// be new, and should not retry.
type Config struct {
	Store      harborkit.Store
	State      store.State
	LinkHarbor *harborkit.LinkHarbor
	// Path is a listing of LinkHarbor's to find the settings of.
	Path string
	// Files gets one upload.
	Files *freefiletools.Client
}

// A Result is how a check ended.
type Result string

// The results.
const (
	OK       Result = "ok"
	Mismatch Result = "mismatch"
	Skipped  Result = "skipped" // what was seen shows nothing either way
)

// A Check is one assumption, and what was seen of it.
type Check struct {
	Name     string `json:"name"`
	Result   Result `json:"result"`
	Expected string `json:"expected"`
	Saw      string `json:"saw"`
	// Consequence is what follows from a mismatch.
	Consequence string `json:"consequence,omitzero"`
}

// A Report is all that was found.
type Report struct {
	Checks []Check `json:"checks"`
	// Settings are those that fit [Config.Path], if any do.
	Settings *Settings `json:"settings,omitzero"`
}

// Count returns how many checks have a result.
func (r Report) Count(result Result) (n int) {
	for _, c := range r.Checks {
		if c.Result == result {
			n++
		}
	}
	return n
}

// Run makes the checks. An error, such as an outage or a rejected key, has kept it from
// making them all. The report then has those before it.
func Run(ctx context.Context, cfg Config) (Report, error) {
	report := Report{Checks: []Check{checkStore(ctx, cfg.Store)}}
	if cfg.State != nil {
		report.add(checkState(ctx, cfg.State))
	}
	if cfg.LinkHarbor != nil {
		if err := examineLinkHarbor(ctx, &report, cfg.LinkHarbor, cfg.Path); err != nil {
			return report, safeError{"LinkHarbor", err}
		}
	}
	if cfg.Files != nil {
		if err := examineUpload(ctx, &report, cfg.Files); err != nil {
			return report, safeError{"FreeFileTools", err}
		}
	}
	return report, nil
}

func (r *Report) add(checks ...Check) { r.Checks = append(r.Checks, checks...) }

// An assumption is a check that has yet to be made.
type assumption struct{ name, expected string }

func (a assumption) ok(saw string) Check      { return Check{a.name, OK, a.expected, saw, ""} }
func (a assumption) skipped(saw string) Check { return Check{a.name, Skipped, a.expected, saw, ""} }
func (a assumption) mismatch(saw, consequence string) Check {
	return Check{a.name, Mismatch, a.expected, saw, consequence}
}

// unusable is the check of a header that is missing or malformed. It names the headers that may have taken its place.
func (a assumption) unusable(r harborkit.Response, header, consequence string) Check {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(r.Header)), func(name string) bool {
		known := func(ours string) bool { return strings.EqualFold(name, ours) }
		return !aboutLimits.MatchString(name) || slices.ContainsFunc([]string{limitHeader, remainingHeader, bucketHeader}, known)
	})
	switch {
	case r.Header.Get(header) != "":
		return a.mismatch("a value of another form", consequence)
	case r.StatusCode/100 != 2:
		return a.skipped("none, but the response was " + status(r.StatusCode))
	case len(others) > 0:
		return a.mismatch("no such header, but "+strings.Join(others[:min(len(others), 6)], ", "), consequence)
	}
	return a.mismatch("no such header", consequence)
}

// isFinding reports whether err is a response to judge, and not a reason to stop.
func isFinding(err error) bool {
	stops := []error{
		harborkit.ErrServer, harborkit.ErrNetwork, harborkit.ErrRateLimited, harborkit.ErrWaitTooLong,
		harborkit.ErrKeyLocked, harborkit.ErrNoToken,
	}
	return errors.As(err, new(*harborkit.APIError)) && !slices.ContainsFunc(stops, func(stop error) bool { return errors.Is(err, stop) })
}

// identifier matches a code or a bucket's name. Other text of the server's is not
// shown, as it may quote a record or a credential.
var identifier = regexp.MustCompile(`^[a-z]+([_.-][a-z0-9]{1,15}){0,4}$`)

// describe is err's text without the server's prose.
func describe(err error) string {
	api, ok := errors.AsType[*harborkit.APIError](err)
	if !ok || api.StatusCode == 0 {
		return err.Error()
	}
	text := status(api.StatusCode)
	if errors.Is(err, harborkit.ErrNoToken) { // Any other path may be a next link's.
		text = fmt.Sprintf("%s %s: %s", api.Method, api.Path, text)
	}
	switch {
	case api.StatusCode/100 == 2:
		text += " with a body that cannot be used"
	case identifier.MatchString(api.Code):
		text += ": " + api.Code
	}
	if api.RetryAfter > 0 {
		text += fmt.Sprintf(" (retry in %v)", api.RetryAfter.Round(time.Second))
	}
	return text
}

func status(code int) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", code, http.StatusText(code)))
}

// A safeError matches what its cause does, and can be pasted into a bug report.
type safeError struct {
	service string
	cause   error
}

func (e safeError) Unwrap() error { return e.cause }

func (e safeError) Error() string {
	if errors.Is(e.cause, harborkit.ErrUnauthorized) {
		return e.service + " rejected the key: " + describe(e.cause)
	}
	return "the checks of " + e.service + " could not be finished: " + describe(e.cause)
}
