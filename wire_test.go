package harborkit_test

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	hk "github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// piped returns a transport to h over real HTTP/1.1, in memory.
func piped(t *testing.T, h http.Handler) http.RoundTripper {
	srv := memnet.Serve(h)
	t.Cleanup(srv.Close)
	return srv.Client().Transport
}

func TestTimeoutCountsOnlyTimeWithoutProgress(t *testing.T) {
	t.Parallel()
	drip := func(chunk int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			for i := 0; i < 10 && r.Context().Err() == nil; i++ {
				_, _ = w.Write(make([]byte, chunk))
				w.(http.Flusher).Flush()
				time.Sleep(20 * time.Second)
			}
		}
	}
	virtual(t, "a slow download goes on", func(t *testing.T) {
		resp, err := hourly(t, piped(t, drip(8<<10))).Send(t.Context(), hk.Request{})
		must(t, err)
		equal(t, "bytes", len(resp.Body), 80<<10)
	})
	virtual(t, "a trickle is cut off", func(t *testing.T) {
		start := time.Now()
		matches(t, get(t.Context(), hourly(t, piped(t, drip(1)), hk.WithMaxRetries(0))), hk.ErrNetwork)
		equal(t, "elapsed", time.Since(start), 30*time.Second)
	})
	virtual(t, "the user's own timeout covers the whole attempt", func(t *testing.T) {
		start, hc := time.Now(), &http.Client{Transport: piped(t, drip(8<<10)), Timeout: 50 * time.Second}
		matches(t, get(t.Context(), hourly(t, nil, hk.WithHTTPClient(hc), hk.WithMaxRetries(0))), hk.ErrNetwork)
		equal(t, "elapsed", time.Since(start), 50*time.Second)
	})
	virtual(t, "a slow upload goes on", func(t *testing.T) {
		var got int64
		c := hourly(t, piped(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			for n := int64(1); n > 0; got += n {
				n, _ = io.CopyN(io.Discard, r.Body, 64<<10)
				time.Sleep(10 * time.Second)
			}
		})))
		_, err := c.Send(t.Context(), hk.Request{Method: "POST", Body: hk.BytesBody("", make([]byte, 2<<20))})
		must(t, err)
		equal(t, "bytes", got, 2<<20)
	})
}

func TestABodyThatIsNotAsPromisedIsFinalAndNeverWhole(t *testing.T) {
	t.Parallel()
	source := func(s string) func() (io.ReadCloser, error) {
		return func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(s)), nil }
	}
	for want, open := range map[string]func() (io.ReadCloser, error){
		"ended after 3 of 5": source("abc"),
		"longer than the 5":  source("abcdef"),
		"file is gone":       func() (io.ReadCloser, error) { return nil, errors.New("file is gone") },
	} {
		virtual(t, want, func(t *testing.T) {
			start := time.Now()
			c := hourly(t, piped(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if _, err := io.ReadAll(r.Body); err == nil {
					t.Error("the server got a whole body")
				}
			})))
			_, err := c.Send(t.Context(), hk.Request{Method: "PUT", Body: hk.Body{Length: 5, Open: open}})
			matches(t, err, hk.ErrInvalidRequest)
			equal(t, "names the cause", strings.Contains(err.Error(), want), true)
			equal(t, "elapsed", time.Since(start), 0)
		})
	}
}

func TestAReadAfterTheTransportClosedTheBodyIsRetried(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		breaks := func(r *http.Request) (*http.Response, error) {
			must(t, r.Body.Close())
			_, err := io.ReadAll(r.Body)
			return nil, err
		}
		server := newScript(breaks, okay)
		open := func() (io.ReadCloser, error) {
			r, _ := io.Pipe() // Like a file, it fails once it is closed.
			return r, nil
		}
		_, err := hourly(t, server).Send(t.Context(), hk.Request{Method: "PUT", Body: hk.Body{Length: 5, Open: open}})
		must(t, err)
		equal(t, "attempts", len(server.times()), 2)
	})
}

func TestNetHTTPDoesNotResendBehindOurBack(t *testing.T) {
	t.Parallel()
	for name, in := range map[string]any{"with a body": struct{}{}, "without": nil} {
		virtual(t, name, func(t *testing.T) {
			srv := fake.NewLinkHarbor(fake.LinkHarborConfig{})
			srv.Inject(fake.Fault{At: fake.AfterWrite, Drop: true})
			err := connect(t, piped(t, srv)).Do(t.Context(), "POST", "/v1/things", in, nil, hk.AtMostOnce(), hk.Header("Idempotency-Key", "k"))
			matches(t, err, hk.ErrOutcomeUnknown)
			equal(t, "requests, with the exchange", srv.Stats().Requests, 2)
		})
	}
}

func TestOverLoopback(t *testing.T) {
	t.Parallel()
	var dials atomic.Int64
	start := func(t *testing.T, how func(*httptest.Server)) string {
		srv := httptest.NewUnstartedServer(http.NotFoundHandler())
		srv.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
		srv.Config.ConnState = func(_ net.Conn, s http.ConnState) {
			if s == http.StateNew {
				dials.Add(1)
			}
		}
		dials.Store(0)
		how(srv)
		t.Cleanup(srv.Close)
		return srv.Listener.Addr().String()
	}
	post := func(t *testing.T, url string, times int) (err error) {
		c, err := hk.NewClient(hk.Service{BaseURL: url, Credential: hk.BearerKey("key")}, hk.WithBackoff(1, 1))
		must(t, err)
		defer c.Close()
		for range times {
			err = c.Do(t.Context(), "POST", "/", nil, nil)
		}
		return err
	}
	for name, how := range map[string]func(*httptest.Server){
		"an untrusted certificate is final": (*httptest.Server).StartTLS,
		"a server without TLS is final":     (*httptest.Server).Start,
	} {
		t.Run(name, func(t *testing.T) {
			err := post(t, "https://"+start(t, how), 1)
			matches(t, err, hk.ErrNetwork)
			matchesNone(t, err, hk.ErrOutcomeUnknown)
			equal(t, "connections", dials.Load(), 1)
		})
	}
	t.Run("errors keep their connection", func(t *testing.T) {
		matches(t, post(t, "http://"+start(t, (*httptest.Server).Start), 10), hk.ErrNotFound)
		equal(t, "connections", dials.Load(), 1)
	})
}
