package harborkit_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	hk "github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

func TestAWriteIsNotSentWithNoTimeForItsResponse(t *testing.T) {
	for _, workers := range []int{4, 2500} {
		virtual(t, fmt.Sprint(workers, " workers"), func(t *testing.T) {
			srv := fake.NewLinkHarbor(fake.LinkHarborConfig{})
			records := srv.Collection("/records")
			lh := connect(t, load.Delay(memnet.Direct(srv), 40*time.Millisecond, 120*time.Millisecond, 1))
			time.Sleep(17 * time.Second)
			ctx := hk.ContextWithPriority(t.Context(), hk.Background)
			var done atomic.Int64
			work(workers, 2500/workers, func() {
				ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
				defer cancel()
				if err := lh.Do(ctx, "POST", "/records", struct{}{}, nil); err == nil {
					done.Add(1)
				} else if errors.Is(err, hk.ErrOutcomeUnknown) || !errors.Is(err, hk.ErrWaitTooLong) {
					t.Error(err)
				}
			})
			if n := done.Load(); n == 0 || int(n) != len(records.Records()) {
				t.Errorf("%d calls succeeded, and %d records are stored", n, len(records.Records()))
			}
		})
	}
	virtual(t, "unless it has not waited", func(t *testing.T) {
		_, rt := workspace(fake.LinkHarborConfig{})
		lh := connect(t, rt)
		must(t, get(t.Context(), lh))
		matches(t, lh.Do(within(t, 30*time.Millisecond), "POST", "/nowhere", nil, nil), hk.ErrNotFound)
	})
	virtual(t, "even if an observer took the time", func(t *testing.T) {
		srv, rt := workspace(fake.LinkHarborConfig{})
		lh := connect(t, rt)
		must(t, get(t.Context(), lh))
		before := len(srv.Calls())
		ctx := hk.ContextWithObserver(within(t, time.Second), hk.Observer{BeforeSend: func(hk.Attempt) error {
			time.Sleep(990 * time.Millisecond)
			return nil
		}})
		matches(t, lh.Do(ctx, "POST", "/nowhere", nil, nil), hk.ErrWaitTooLong)
		equal(t, "requests", len(srv.Calls()), before)
	})
}

func TestNoRequestLeavesInAPauseThatBeginsInBeforeSend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(counted("600", "599"), reply(429, "", "Retry-After", "20"), okay)
		lh := connect(t, s, hk.WithMaxRetries(0))
		must(t, get(t.Context(), lh))
		ctx := hk.ContextWithObserver(t.Context(), hk.Observer{BeforeSend: func(hk.Attempt) error {
			matches(t, get(t.Context(), lh), hk.ErrRateLimited)
			return nil
		}})
		must(t, get(ctx, lh))
		equal(t, "sent at", fmt.Sprint(s.times()), "[0s 0s 20s]")
	})
}

func TestDoSendsJSONAsItIs(t *testing.T) {
	const text = `{ "n": 9007199254740993, "s": "<&>" }`
	type named []byte
	path := filepath.Join(t.TempDir(), "body.json")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	file, err := os.Open(path)
	must(t, err)
	defer file.Close() //nolint:errcheck // It is only read.
	for _, in := range []any{
		file, strings.NewReader(text), bytes.NewBufferString(text), []byte(text), named(text), new([]byte(text)),
		new(strings.NewReader(text)), new(io.Reader(strings.NewReader(text))),
		hk.BytesBody("application/json", []byte(text)),
	} {
		s := newScript(reply(502, ""), okay)
		must(t, connect(t, s, hk.WithBackoff(1, 1)).Do(t.Context(), "PUT", "/x", in, nil))
		for _, r := range s.requests {
			equal(t, fmt.Sprintf("the body of a %T", in), r.Header.Get("Content-Type")+" "+bodyOf(t, r), "application/json "+text)
		}
	}
}

func TestDoRefusesABodyThatWouldBeChanged(t *testing.T) {
	for says, in := range map[string]any{
		"*strings.Reader, is not valid JSON": strings.NewReader("title=Shop"),
		"*bytes.Buffer, is not valid JSON":   new(bytes.Buffer),
		"[]uint8, is not valid JSON":         []byte("\x89PNG"),
		"nil *os.File":                       (*os.File)(nil),
		"bytes.Buffer, which has no":         *bytes.NewBufferString("{}"),
		"struct { title string }":            struct{ title string }{"Shop"},
		"json.RawMessage":                    `{"title": "Shop"}`,
		"needs its length":                   hk.Body{Open: hk.BytesBody("", []byte("{}")).Open},
		"32 MiB":                             io.LimitReader(zeros{}, 33<<20),
	} {
		s := newScript(okay)
		err := connect(t, s).Do(t.Context(), "PUT", "/x", in, nil)
		if !errors.Is(err, hk.ErrInvalidRequest) || !strings.Contains(err.Error(), says) || len(s.times()) > 0 {
			t.Errorf("a %T gave %v after %d requests, want %q", in, err, len(s.times()), says)
		}
	}
}

func TestDoKeepsEveryDigit(t *testing.T) {
	var out map[string]any
	must(t, connect(t, newScript(reply(200, `{"id":9007199254740993}`))).Do(t.Context(), "GET", "/x", nil, &out))
	equal(t, "id", out["id"], any(json.Number("9007199254740993")))
	matches(t, connect(t, newScript(reply(200, `{"id":1} {"id":2}`))).Do(t.Context(), "GET", "/x", nil, &out), hk.ErrBadResponse)
}

func TestHTTPClientSendsABodyThatWasReplaced(t *testing.T) {
	s := newScript(reply(502, ""), okay)
	client := connect(t, s, hk.WithBackoff(1, 1)).HTTPClient()
	req := httpRequest(t.Context(), t, "PUT", load.BaseURL+"/x", strings.NewReader("old"))
	req.Body = io.NopCloser(strings.NewReader("new"))
	_, err := roundTrip(client, req)
	must(t, err)
	equal(t, "bodies", bodyOf(t, s.requests[0])+bodyOf(t, s.requests[1]), "newnew")

	large := make([]byte, 33<<20)
	req = httpRequest(t.Context(), t, "PUT", load.BaseURL+"/x", bytes.NewReader(large))
	_, err = roundTrip(client, req)
	must(t, err)
	req.Body = io.NopCloser(io.MultiReader(strings.NewReader("!"), bytes.NewReader(large[1:])))
	_, err = roundTrip(client, req)
	matches(t, err, hk.ErrTooLarge)
	equal(t, "requests", len(s.times()), 3)
}

func TestATransportMayDumpItsRequests(t *testing.T) {
	srv := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	records := srv.Collection("/records")
	server := memnet.Serve(srv)
	defer server.Close()
	lh := connect(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
		if _, err := httputil.DumpRequestOut(r, true); err != nil {
			return nil, err
		}
		return server.Client().Transport.RoundTrip(r)
	}))
	must(t, lh.Do(t.Context(), "POST", "/records", struct{}{}, nil))
	srv.Inject(fake.Fault{At: fake.AfterWrite, Drop: true})
	matches(t, lh.Do(t.Context(), "POST", "/records", struct{}{}, nil), hk.ErrOutcomeUnknown)
	equal(t, "records", len(records.Records()), 2)
}

func TestNewLinkHarborHonoursTheBaseURLVariable(t *testing.T) {
	t.Setenv("LH_BASE_URL", "http://127.0.0.1:1")
	lh, err := hk.NewLinkHarbor("id", "secret")
	must(t, err)
	equal(t, "base URL", lh.BaseURL(), "http://127.0.0.1:1")
	equal(t, "base URL with the option", connect(t, newScript()).BaseURL(), load.BaseURL)
}

func TestHooksAddUpAndMayCloseTheClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var first, second recorder
		var lh *hk.LinkHarbor
		var once sync.Once
		lh, _ = harbortest.LinkHarbor(t, first.option(), second.option(), hk.WithHook(func(_ context.Context, e hk.Event) {
			if _, ok := e.(hk.TokenEvent); ok {
				once.Do(lh.Close)
			}
		}))
		must(t, get(t.Context(), lh))
		equal(t, "calls heard", len(recorded[hk.CallEvent](&first))+len(recorded[hk.CallEvent](&second)), 2)
	})
}
