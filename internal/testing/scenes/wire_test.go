package scenes_test

// These tests show what a call makes of the results of internal/wire, which has its own.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/h2fault"
	"github.com/harborkit/harborkit/internal/testing/memnet"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

// piped returns a transport to h over real HTTP/1.1, in memory.
func piped(t *testing.T, h http.Handler) http.RoundTripper {
	srv := memnet.Serve(h)
	t.Cleanup(srv.Close)
	return srv.Client().Transport
}

// hasty returns a client that hardly backs off, for tests in real time.
func hasty(t *testing.T, url string, opts ...harborkit.Option) *harborkit.Client {
	c, err := harborkit.NewClient(harborkit.Service{BaseURL: url, Credential: harborkit.BearerKey("key")}, append(opts, harborkit.WithBackoff(1, 1))...)
	expect.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestEveryCopyOfARequestIsAnAttempt(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		fault  h2fault.Fault
		method string
		in     any
		copies int
	}{
		{h2fault.ProtocolError, "POST", struct{}{}, 1},
		{h2fault.ProtocolError, "PATCH", nil, 1},
		{h2fault.ProtocolError, "GET", nil, 5},
		{h2fault.RefusedStream, "POST", struct{}{}, 5},
		{h2fault.GoAway, "POST", struct{}{}, 5},
	} {
		t.Run(string(tc.fault)+" to "+tc.method, func(t *testing.T) {
			var events rig.Recorder
			srv := h2fault.Serve(t, tc.fault, 10)
			err := hasty(t, srv.URL, harborkit.WithHTTPClient(srv.Client()), events.Option()).Do(t.Context(), tc.method, "/", tc.in, nil)
			expect.Is(t, err, harborkit.ErrNetwork)
			expect.Equal(t, "ErrOutcomeUnknown", errors.Is(err, harborkit.ErrOutcomeUnknown), tc.copies == 1)
			expect.Equal(t, "copies", int(srv.Requests.Load()), tc.copies)
			expect.Equal(t, "attempts", len(rig.Recorded[harborkit.AttemptEvent](&events)), tc.copies)
		})
	}
	rig.Virtual(t, "a GET on a kept connection that drops", func(t *testing.T) {
		srv, start := fake.NewLinkHarbor(fake.LinkHarborConfig{}), time.Now()
		srv.Inject(fake.Fault{At: fake.AfterWrite, Drop: true})
		expect.NoError(t, rig.Get(t.Context(), rig.Connect(t, piped(t, srv), harborkit.WithJitter(0))))
		expect.Equal(t, "requests, with the exchange", srv.Stats().Requests, 3)
		expect.Equal(t, "backoff", time.Since(start), 500*time.Millisecond)
	})
}

func TestABodyThatCannotBeReadIsFinal(t *testing.T) {
	t.Parallel()
	for want, open := range map[string]func() (io.ReadCloser, error){
		"ended after 3 of 5": func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("abc")), nil },
		"file is gone":       func() (io.ReadCloser, error) { return nil, errors.New("file is gone") },
	} {
		rig.Virtual(t, want, func(t *testing.T) {
			start, notApplied := time.Now(), 0
			ctx := harborkit.ContextWithObserver(t.Context(), harborkit.Observer{NotApplied: func(harborkit.Attempt) { notApplied++ }})
			_, err := rig.Hourly(t, memnet.Direct(http.NotFoundHandler())).Send(ctx, harborkit.Request{Method: "PUT", Body: harborkit.Body{Length: 5, Open: open}})
			expect.Is(t, err, harborkit.ErrInvalidRequest)
			expect.Equal(t, "names the cause", strings.Contains(err.Error(), want), true)
			expect.Equal(t, "elapsed", time.Since(start), 0)
			expect.Equal(t, "attempts not applied", notApplied, 1)
		})
	}
}

func TestAnEchoOfTheTokenIsRedactedWhereverItIs(t *testing.T) {
	t.Parallel()
	for name, response := range map[string]string{
		"the status line": "HTTP/1.1 %s OK\r\n\r\n",
		"a header line":   "HTTP/1.1 200 OK\r\n%s\r\n\r\n",
		"a trailer":       "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n%s\r\n\r\n",
		"a header":        "HTTP/1.1 404 Not Found\r\nX-Echo: %s\r\n\r\n",
		"a 2xx's type":    "HTTP/1.1 200 OK\r\nContent-Type: %s\r\n\r\nnot JSON",
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			mux := http.NewServeMux()
			mux.HandleFunc("/v1/token", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"token":%q}`, rig.MockToken) })
			mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
				conn, _, _ := w.(http.Hijacker).Hijack()
				fmt.Fprintf(conn, response, rig.MockToken)
				_ = conn.Close()
			})
			err := rig.Connect(t, piped(t, mux)).Do(t.Context(), "GET", "/", nil, new(struct{}))
			shown := fmt.Sprint(err)
			if api, ok := errors.AsType[*harborkit.APIError](err); ok {
				shown += fmt.Sprint(api.Header, api.Unwrap())
			} else {
				expect.Is(t, err, harborkit.ErrNetwork)
			}
			if strings.Contains(shown, rig.MockToken) || !strings.Contains(shown, "[redacted]") {
				t.Error(shown)
			}
		})
	}
}

func TestOverLoopback(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name, scheme string
		start        func(*httptest.Server)
		isProxy      bool
		calls        int
		want         error
	}{
		{"an untrusted certificate is final", "https", (*httptest.Server).StartTLS, false, 1, harborkit.ErrNetwork},
		{"a server without TLS is final", "https", (*httptest.Server).Start, false, 1, harborkit.ErrNetwork},
		{"a proxy's 407 to CONNECT is final", "https", (*httptest.Server).Start, true, 1, harborkit.ErrNetwork},
		{"errors keep their connection", "http", (*httptest.Server).Start, false, 10, harborkit.ErrNotFound},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var dials atomic.Int64
			srv := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(map[string]int{"CONNECT": 407, "POST": 404}[r.Method])
			}))
			srv.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
			srv.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
				dials.Add(1)
				return ctx
			}
			tc.start(srv)
			defer srv.Close()
			addr := srv.Listener.Addr().String()
			var opts []harborkit.Option
			if tc.isProxy {
				opts = append(opts, harborkit.WithHTTPClient(&http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: addr})}}))
			}
			c := hasty(t, tc.scheme+"://"+addr, opts...)
			for range tc.calls {
				err := c.Do(t.Context(), "POST", "/", nil, nil)
				expect.Is(t, err, tc.want)
				expect.IsNot(t, err, harborkit.ErrOutcomeUnknown)
			}
			expect.Equal(t, "connections", dials.Load(), 1)
			c.Close()
			expect.Is(t, c.Do(t.Context(), "POST", "/", nil, nil), tc.want)
			expect.Equal(t, "connections after Close", dials.Load(), 2)
		})
	}
}
