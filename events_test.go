package harborkit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	hk "github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

func TestEvents(t *testing.T) {
	t.Parallel()
	virtual(t, "the hook hears the whole call", func(t *testing.T) {
		var got []string
		lh := connect(t, newScript(reply(429, "", "Retry-After", "3"), reply(500, ""), okay), hk.WithJitter(0),
			hk.WithHook(func(_ context.Context, e hk.Event) {
				switch e := e.(type) {
				case hk.AttemptEvent:
					got = append(got, fmt.Sprint("attempt ", e.Number, " ", e.Path, " ", e.StatusCode))
				case hk.WaitEvent:
					got = append(got, fmt.Sprint("wait ", e.Reason, " ", e.Duration))
				case hk.RetryEvent:
					got = append(got, fmt.Sprint("retry ", e.Wait))
				case hk.TokenEvent:
					got = append(got, fmt.Sprint("token ", e.Lifetime))
				}
			}))
		must(t, get(t.Context(), lh))
		equal(t, "events", strings.Join(got, "; "), "attempt 1 /v1/token 200; token 15m0s; "+
			"attempt 1 /v1/pages 429; retry 3s; wait rate_limited 3s; "+
			"attempt 2 /v1/pages 500; retry 500ms; wait backoff 500ms; attempt 3 /v1/pages 200")
	})

	observe := func(ctx context.Context, log *[]string, name string, stop error) context.Context {
		return hk.ContextWithObserver(ctx, hk.Observer{
			BeforeSend: func(a hk.Attempt) error {
				*log = append(*log, fmt.Sprint(name, "send ", a.Number))
				return stop
			},
			NotApplied: func(a hk.Attempt) { *log = append(*log, fmt.Sprint(name, "void ", a.Number)) },
		})
	}
	virtual(t, "an observer hears which attempts had no effect", func(t *testing.T) {
		var log []string
		s := newScript(reply(429, "", "Retry-After", "1"), reply(401, ""), reply(500, ""), httpmock.NewErrorResponder(errors.New("reset")), okay)
		must(t, get(observe(t.Context(), &log, "", nil), connect(t, s)))
		equal(t, "log", strings.Join(log, "; "), "send 1; void 1; send 2; void 2; send 3; send 4; send 5")
	})
	virtual(t, "an observer can stop an attempt, which frees its permit", func(t *testing.T) {
		var log []string
		s, stop := newScript(okay), errors.New("not now")
		lh := connect(t, s)
		matches(t, get(observe(observe(t.Context(), &log, "outer ", stop), &log, "inner ", nil), lh), stop)
		equal(t, "log", strings.Join(log, "; "), "inner send 1; outer send 1; inner void 1")
		equal(t, "requests", len(s.times()), 0)
		must(t, get(t.Context(), lh))
		equal(t, "elapsed", time.Since(s.start), 0)
	})
}

func TestSecretsAreNeverPrinted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug}))
		echo := reply(401, fmt.Sprintf(`{"message":"bad %s","details":["%s"]}`, mockToken, fake.KeySecret))
		lh := connect(t, newScript(echo), hk.WithLogger(logger))
		err := get(t.Context(), lh)
		synctest.Wait() // fmt reads the client's fields without its locks, so the exchange must be over.
		cred := hk.BearerKey(fake.KeySecret)

		for _, v := range []any{lh, *lh, lh.Client, *lh.Client, lh.Pages, *lh.Pages, cred, hk.Service{Credential: cred}, err, *asAPIError(t, err)} {
			for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
				fmt.Fprintf(&out, verb+"\n", v)
			}
			logger.Info("value", "v", v)
		}
		for _, secret := range []string{mockToken, fake.KeySecret} {
			if strings.Contains(out.String(), secret) {
				t.Errorf("%q was printed", secret)
			}
		}
		for _, want := range []string{"token refreshed", "status=401", "bad [redacted]"} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%q was not printed", want)
			}
		}
	})
}
