package wire

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit/internal/testing/h2fault"
)

// trusting makes a pool trust srv's certificate.
func trusting(srv *httptest.Server) func(*http.Transport) {
	return func(pool *http.Transport) {
		pool.TLSClientConfig = srv.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	}
}

func loopback(t *testing.T, start func(*httptest.Server), h http.HandlerFunc) *httptest.Server {
	srv := httptest.NewUnstartedServer(h)
	srv.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	start(srv)
	t.Cleanup(srv.Close)
	return srv
}

func startHTTP2(srv *httptest.Server) {
	srv.EnableHTTP2 = true
	srv.StartTLS()
}

func TestHTTP2WritesARequestOnce(t *testing.T) {
	for fault, withBody := range map[h2fault.Fault]Kind{
		h2fault.ProtocolError: Lost, h2fault.GoAwayAfter: Lost, h2fault.RefusedStream: Unsent, h2fault.GoAway: Unsent,
	} {
		for _, tc := range []struct {
			method, body string
			want         Kind
		}{{"POST", "{}", withBody}, {"PATCH", "", Lost}, {"GET", "", Lost}} {
			t.Run(string(fault)+" to "+tc.method, func(t *testing.T) {
				srv := h2fault.Serve(t, fault, 1)
				tr := own(t, trusting(srv.Server))
				attempt(tr, request(t.Context(), tc.method, srv.URL, tc.body)).is(t, tc.want, "")
				get(t, tr, srv.URL).is(t, succeeded, "")
				equal(t, "requests", srv.Requests.Load(), 2)
			})
		}
	}
}

func TestHTTP1WritesARequestOnceWhenAKeptConnectionDrops(t *testing.T) {
	for _, tc := range []struct{ method, body string }{{"GET", ""}, {"POST", ""}, {"POST", "{}"}} {
		for _, kept := range []int{1, 3} { // With a spare, net/http need not dial to resend.
			t.Run(fmt.Sprint(tc, kept), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var copies atomic.Int64
					tr := piped(t, func(_ http.ResponseWriter, r *http.Request) {
						time.Sleep(time.Second)
						if r.Header.Get("Idempotency-Key") != "" {
							copies.Add(1)
							panic(http.ErrAbortHandler)
						}
					})
					fillPool(t, tr, inMemory, kept)
					req := request(t.Context(), tc.method, inMemory, tc.body)
					req.Header.Set("Idempotency-Key", "k") // With it, net/http would resend a POST too.
					attempt(tr, req).is(t, Lost, "")
					time.Sleep(time.Minute)
					equal(t, "copies", copies.Load(), 1)
				})
			})
		}
	}
}

// Real connections show this only in a race: HTTP/1 may write before it looks at
// the context, and other requests may be using an HTTP/2 connection.
func TestOnlyAnHTTP1ConnectionIsClosedToStopAResend(t *testing.T) {
	for firstHeader, want := range map[string]bool{"Host": true, ":method": false} {
		conn, _ := net.Pipe()
		get(t, mocked(func(r *http.Request) (*http.Response, error) {
			trace := httptrace.ContextClientTrace(r.Context())
			trace.WroteHeaderField(firstHeader, nil)
			trace.GotConn(httptrace.GotConnInfo{Conn: conn})
			return nil, r.Context().Err()
		}), inMemory).is(t, Lost, "dropped")
		equal(t, "closed after "+firstHeader, conn.SetDeadline(time.Time{}) != nil, want)
	}
}

// fillPool makes n requests at once.
func fillPool(t *testing.T, tr *Transport, url string, n int) {
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() { get(t, tr, url).is(t, succeeded, "") })
	}
	wg.Wait()
}

func TestTheAttemptAfterATimeoutUsesANewConnection(t *testing.T) {
	for proto, start := range map[string]func(*httptest.Server){"HTTP/1.1": (*httptest.Server).StartTLS, "HTTP/2.0": startHTTP2} {
		t.Run(proto, func(t *testing.T) {
			const idle = 8
			var dead sync.Map
			var together sync.WaitGroup
			together.Add(idle)
			srv := loopback(t, start, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/last" { // The connection's last response.
					dead.Store(r.RemoteAddr, true)
					together.Done()
					together.Wait()
				} else if _, silent := dead.Load(r.RemoteAddr); silent {
					<-r.Context().Done()
				}
				_, _ = io.WriteString(w, r.Proto)
			})
			tr := own(t, trusting(srv))
			get(t, tr, srv.URL).is(t, succeeded, "") // So that HTTP/2 dials no more.
			fillPool(t, tr, srv.URL+"/last", idle)

			tr.Timeout = 20 * time.Millisecond
			if r := get(t, tr, srv.URL); r.err == nil || !strings.Contains(r.err.Error(), "timed out") {
				t.Errorf("a silent connection gave %+v", r)
			}
			tr.Timeout = 10 * time.Second
			equal(t, "the next attempt", get(t, tr, srv.URL), result{status: 200, body: proto})
		})
	}
}

func TestATimeoutLeavesAUsersConnectionsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := piped(t, func(_ http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			if r.Method == http.MethodPut {
				<-r.Context().Done()
			}
		})
		fillPool(t, tr, inMemory, 2)
		attempt(tr, request(t.Context(), "PUT", inMemory, "")).is(t, Lost, "timed out")
		var reused bool
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { reused = c.Reused }})
		attempt(tr, request(ctx, "GET", inMemory, "")).is(t, succeeded, "")
		equal(t, "reused", reused, true)
	})
}

func TestAProxysRefusalIsFinal(t *testing.T) {
	srv := loopback(t, (*httptest.Server).StartTLS, func(http.ResponseWriter, *http.Request) {})
	for _, tc := range []struct {
		status     string
		own, users Kind
	}{
		{"407 Proxy Authentication Required", Blocked, Blocked},
		{"403 Forbidden", Blocked, Blocked},
		{"407 Log in", Blocked, Unsent}, // A user's transport gives only the phrase.
		{"429 Too Many Requests", Unsent, Unsent},
		{"503 Service Unavailable", Unsent, Unsent},
	} {
		t.Run(tc.status, func(t *testing.T) {
			proxy := loopback(t, (*httptest.Server).Start, func(w http.ResponseWriter, _ *http.Request) {
				conn, _, _ := w.(http.Hijacker).Hijack()
				fmt.Fprintf(conn, "HTTP/1.1 %s\r\n\r\n", tc.status)
				_ = conn.Close()
			})
			via := func(*http.Request) (*url.URL, error) { return url.Parse(proxy.URL) }
			get(t, own(t, func(pool *http.Transport) { pool.Proxy = via }), srv.URL).is(t, tc.own, "")
			get(t, over(&http.Client{Transport: &http.Transport{Proxy: via}}), srv.URL).is(t, tc.users, "")
		})
	}
}

func TestAFailedHandshakeIsFinal(t *testing.T) {
	for says, start := range map[string]func(*httptest.Server){"certificate": (*httptest.Server).StartTLS, "TLS handshake": (*httptest.Server).Start} {
		srv := loopback(t, start, func(http.ResponseWriter, *http.Request) {})
		get(t, over(nil), "https://"+srv.Listener.Addr().String()).is(t, Blocked, says)
	}
}

// Real connections show these only in a race with a GOAWAY.
func TestAConnectionThatEndsBeforeAnythingIsWrittenSentNothing(t *testing.T) {
	for connections, says := range map[int]string{1: "GOAWAY", 2: "dropped"} {
		attempt(mocked(func(r *http.Request) (*http.Response, error) {
			for range connections {
				conn, _ := net.Pipe()
				httptrace.ContextClientTrace(r.Context()).GotConn(httptrace.GotConnInfo{Conn: conn})
			}
			return nil, cmp.Or(r.Context().Err(), errors.New("http2: Transport received GOAWAY from server"))
		}), request(t.Context(), "POST", inMemory, "{}")).is(t, Unsent, says)
	}
}

func TestAFailedDialForAResendIsNotUnsent(t *testing.T) {
	attempt(mocked(func(r *http.Request) (*http.Response, error) {
		httptrace.ContextClientTrace(r.Context()).WroteHeaderField(":method", nil)
		return nil, &net.OpError{Op: "dial", Err: errors.New("refused")}
	}), request(t.Context(), "POST", inMemory, "")).is(t, Lost, "refused")
}
