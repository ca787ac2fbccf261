package harborkit_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

// A oneShot is a body that net/http cannot make a GetBody for.
type oneShot struct {
	io.Reader
	closes atomic.Int32
}

func (b *oneShot) Close() error { b.closes.Add(1); return nil }

func httpRequest(ctx context.Context, t *testing.T, method, target string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, target, body)
	expect.NoError(t, err)
	return req
}

// A wholeResponse is a response, read to its end.
type wholeResponse struct {
	status  int
	header  http.Header
	length  int64
	body    string
	readErr error
}

func roundTrip(c *http.Client, req *http.Request) (wholeResponse, error) {
	resp, err := c.Do(req)
	if err != nil {
		return wholeResponse{}, err
	}
	body, readErr := io.ReadAll(resp.Body)
	return wholeResponse{resp.StatusCode, resp.Header, resp.ContentLength, string(body), readErr}, resp.Body.Close()
}

func TestHTTPClientResendsEveryKindOfBodyAndLeavesTheRequestAlone(t *testing.T) {
	const record = `{"id":"a"}`
	for name, shape := range map[string]func(*http.Request){
		"read once":                   func(*http.Request) {},
		"read once, of known length":  func(r *http.Request) { r.ContentLength = int64(len(record)) },
		"reopened, of unknown length": func(r *http.Request) { r.GetBody = harborkit.BytesBody("", []byte(record)).Open },
		"reopened": func(r *http.Request) {
			r.GetBody = harborkit.BytesBody("", []byte(record)).Open
			r.ContentLength = int64(len(record))
		},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			lh, srv := harbortest.LinkHarbor(t)
			srv.Collection("/records")
			srv.Inject(fake.Fault{Status: 429, RetryAfter: time.Minute}, fake.Fault{Status: 401}, fake.Fault{Status: 503, RetryAfter: time.Second})
			body := &oneShot{Reader: strings.NewReader(record)}
			req := httpRequest(t.Context(), t, "POST", lh.BaseURL()+"/records?a=1#part", body)
			req.Header = http.Header{"Authorization": {"Bearer theirs"}, "authorization": {"too"}, "Accept-Encoding": {"br"}}
			req.URL.User = url.UserPassword("their", "password")
			shape(req)
			before := req.Clone(t.Context())

			got, err := roundTrip(lh.HTTPClient(harborkit.Header("X-A", "b"), harborkit.Query(url.Values{"b": {"2"}})), req)
			expect.NoError(t, err)
			expect.Equal(t, "the response", fmt.Sprint(got.status, " ", strings.TrimSpace(got.body)), "201 "+record)
			expect.Equal(t, "the query", srv.Calls()[1].Query, "a=1&b=2")
			expect.Equal(t, "closes", body.closes.Load(), 1)
			if !reflect.DeepEqual(req.Header, before.Header) || req.URL.String() != before.URL.String() || req.Body != before.Body {
				t.Errorf("the request has changed to %v", req)
			}
		})
	}
}

func TestHTTPClientKeepsOpenAFileThatGetBodyRewinds(t *testing.T) {
	rig.Virtual(t, "until the call has ended", func(t *testing.T) {
		lh, srv := harbortest.LinkHarbor(t)
		records := srv.Collection("/records")
		path := filepath.Join(t.TempDir(), "record.json")
		expect.NoError(t, os.WriteFile(path, []byte("{}"), 0o600))
		f, err := os.Open(path)
		expect.NoError(t, err)
		req := httpRequest(t.Context(), t, "POST", lh.BaseURL()+"/records", f)
		req.GetBody = func() (io.ReadCloser, error) {
			_, err := f.Seek(0, io.SeekStart)
			return io.NopCloser(f), err
		}
		_, err = roundTrip(lh.HTTPClient(), req)
		expect.NoError(t, err)
		expect.Equal(t, "records", len(records.Records()), 1)
		expect.Is(t, f.Close(), os.ErrClosed)
	})
}

func TestHTTPClientGivesTheLastResponseAsAResponse(t *testing.T) {
	for _, tc := range []struct {
		name             string
		status, attempts int
		retryAfter       string
		opts             []harborkit.CallOption
	}{
		{name: "a refusal", status: 404, attempts: 1},
		{name: "a redirect", status: 307, attempts: 1},
		{name: "an outage", status: 503, attempts: 5, retryAfter: "1"},
		{name: "a write that is not resent", status: 502, attempts: 1},
		{name: "a write that is safe to repeat", status: 502, attempts: 5, opts: []harborkit.CallOption{harborkit.Repeatable()}},
		{name: "a new token refused too", status: 401, attempts: 2},
		{name: "429s without end", status: 429, attempts: 5, retryAfter: "1"},
		{name: "a 429 too long to wait for", status: 429, attempts: 1, retryAfter: "86400"},
	} {
		rig.Virtual(t, tc.name, func(t *testing.T) {
			s := rig.NewScript(rig.Reply(tc.status, "no", "Location", "/elsewhere", "Retry-After", tc.retryAfter))
			got, err := roundTrip(rig.Connect(t, s).HTTPClient(tc.opts...), httpRequest(t.Context(), t, "POST", load.BaseURL+"/x", nil))
			expect.NoError(t, errors.Join(err, got.readErr))
			expect.Equal(t, "the response", fmt.Sprint(got.status, got.header.Get("Location"), got.body), fmt.Sprint(tc.status, "/elsewhere", "no"))
			expect.Equal(t, "attempts", len(s.Times()), tc.attempts)
		})
	}
}

func TestHTTPClientGivesAnErrorForWhatIsNotTheServicesResponse(t *testing.T) {
	badKey := fake.Fault{Path: "/v1/token", Status: 401}
	errVeto := errors.New("veto")
	for _, tc := range []struct {
		name   string
		faults []fake.Fault
		want   error
	}{
		{"a failed exchange", []fake.Fault{badKey}, harborkit.ErrNoToken},
		{"a failed exchange after a 401", []fake.Fault{{Path: "/v1/token"}, {Status: 401}, badKey}, harborkit.ErrNoToken},
		{"a lost response", []fake.Fault{{At: fake.AfterWrite, Drop: true}}, harborkit.ErrOutcomeUnknown},
		{"a 2xx that is cut off", []fake.Fault{{At: fake.MidAnswer, Drop: true}}, harborkit.ErrOutcomeUnknown},
		{"cancelled before a retry", []fake.Fault{{Status: 503, RetryAfter: time.Hour}}, context.Canceled},
		{"stopped by an observer", []fake.Fault{{Status: 503, RetryAfter: time.Second, Times: 2}}, errVeto},
	} {
		rig.Virtual(t, tc.name, func(t *testing.T) {
			lh, srv := harbortest.LinkHarbor(t)
			srv.Collection("/records")
			srv.Inject(tc.faults...)
			ctx := harborkit.ContextWithObserver(rig.CancelledAfter(t, time.Minute), harborkit.Observer{BeforeSend: func(a harborkit.Attempt) error {
				return map[int]error{3: errVeto}[a.Number]
			}})
			_, err := roundTrip(lh.HTTPClient(), httpRequest(ctx, t, "POST", lh.BaseURL()+"/records", strings.NewReader("{}")))
			expect.Is(t, err, tc.want)
		})
	}
}

func TestHTTPClientRefusesWithoutSending(t *testing.T) {
	const limit = 32 << 20
	unread := iotest.ErrReader(io.ErrNoProgress)
	for _, tc := range []struct {
		name, url string
		body      io.Reader
		length    int64
		opts      []harborkit.CallOption
		want      error
	}{
		{name: "another host", url: "https://other.test/x"},
		{name: "another port", url: load.BaseURL + ":8443/x"},
		{name: "another scheme", url: strings.Replace(load.BaseURL, "https", "http", 1)},
		{name: "a large body", body: io.LimitReader(zeros{}, limit+1), want: harborkit.ErrTooLarge},
		{name: "a body declared large", body: unread, length: limit + 1, want: harborkit.ErrTooLarge},
		{name: "a body that fails", body: unread, want: io.ErrNoProgress},
		{name: "a short body", length: 3},
		{name: "a nil option", opts: []harborkit.CallOption{nil}},
		{name: "fields to omit", opts: []harborkit.CallOption{harborkit.Omit("id")}},
		{name: "a capture", opts: []harborkit.CallOption{harborkit.CaptureResponse(new(harborkit.Response))}},
	} {
		rig.Virtual(t, tc.name, func(t *testing.T) {
			s, body := rig.NewScript(rig.Okay), &oneShot{Reader: cmp.Or[io.Reader](tc.body, strings.NewReader("{}"))}
			req := httpRequest(t.Context(), t, "POST", cmp.Or(tc.url, load.BaseURL), body)
			req.ContentLength = tc.length
			_, err := roundTrip(rig.Connect(t, s).HTTPClient(tc.opts...), req)
			expect.Is(t, err, harborkit.ErrInvalidRequest, cmp.Or(tc.want, harborkit.ErrInvalidRequest))
			expect.Equal(t, "requests", s.GetTotalCallCount(), 0)
			expect.Equal(t, "closes", body.closes.Load(), 1)
		})
	}
	rig.Virtual(t, "but not a body at the limit, or a larger one that can be reopened", func(t *testing.T) {
		s := rig.NewScript(rig.Okay)
		for _, body := range []io.Reader{io.LimitReader(zeros{}, limit), strings.NewReader(strings.Repeat("x", limit+1))} {
			_, err := roundTrip(rig.Connect(t, s).HTTPClient(), httpRequest(t.Context(), t, "PUT", load.BaseURL, body))
			expect.NoError(t, err)
		}
		expect.Equal(t, "the lengths", s.Requests[0].ContentLength+s.Requests[1].ContentLength, 2*limit+1)
	})
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestHTTPClientFollowsTheContext(t *testing.T) {
	rig.Virtual(t, "a deadline ends a body that stalls", func(t *testing.T) {
		stalled, _ := io.Pipe()
		_, err := roundTrip(rig.Connect(t, rig.NewScript(rig.Okay)).HTTPClient(), httpRequest(rig.Within(t, time.Second), t, "PUT", load.BaseURL, stalled))
		expect.Is(t, err, context.DeadlineExceeded)
	})
	rig.Virtual(t, "a deadline before the next window fails at once, and the foreground goes first", func(t *testing.T) {
		srv, rt := rig.Workspace(fake.LinkHarborConfig{Limit: 1})
		c := rig.Connect(t, rt).HTTPClient()
		fetch := func(ctx context.Context, query string) error {
			_, err := roundTrip(c, httpRequest(ctx, t, "GET", load.BaseURL+"/v1/pages?"+query, nil))
			return err
		}
		expect.NoError(t, fetch(t.Context(), "first"))
		expect.Is(t, fetch(rig.Within(t, time.Second), "hurried"), harborkit.ErrWaitTooLong, harborkit.ErrRateLimited)

		job := make(chan error)
		go func() { job <- fetch(harborkit.ContextWithPriority(t.Context(), harborkit.Background), "job") }()
		time.Sleep(time.Second)
		expect.NoError(t, errors.Join(fetch(t.Context(), "user"), <-job))
		expect.Equal(t, "the order", srv.Calls()[2].Query+" "+srv.Calls()[3].Query, "user job")
	})
}

func TestHTTPClientRedactsAnEcho(t *testing.T) {
	for _, status := range []int{200, 404} {
		for _, zipped := range []bool{false, true} {
			rig.Virtual(t, fmt.Sprint(status, " zipped ", zipped), func(t *testing.T) {
				lh, srv := harbortest.LinkHarbor(t)
				srv.Handle("/echo", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					echo := r.Header.Get("Authorization") + " " + fake.KeySecret
					w.Header().Set("X-Echo", echo)
					if zipped {
						w.Header().Set("Content-Encoding", "gzip")
					}
					w.WriteHeader(status)
					if zipped {
						z := gzip.NewWriter(w)
						fmt.Fprint(z, echo)
						_ = z.Close()
						return
					}
					fmt.Fprint(w, echo)
				}))
				req := httpRequest(t.Context(), t, "GET", lh.BaseURL()+"/echo", nil)
				req.Header.Set("Accept-Encoding", "gzip")
				got, err := roundTrip(lh.HTTPClient(), req)
				expect.NoError(t, err)
				const want = "Bearer [redacted] [redacted]"
				expect.Equal(t, "the body", got.body, want)
				expect.Equal(t, "the header", got.header.Get("X-Echo"), want)
				expect.Equal(t, "ContentLength", got.length, int64(len(want)))
				if !zipped {
					expect.Equal(t, "Content-Length", got.header.Get("Content-Length"), strconv.Itoa(len(want)))
				}
			})
		}
	}
}

func TestHTTPClientNeverGivesPartOfABodyAsAll(t *testing.T) {
	rig.Virtual(t, "a long refusal", func(t *testing.T) {
		got, err := roundTrip(rig.Connect(t, rig.NewScript(rig.Reply(404, strings.Repeat("x", 1<<20+1)))).HTTPClient(), httpRequest(t.Context(), t, "GET", load.BaseURL, nil))
		expect.NoError(t, err)
		if got.status != 404 || got.readErr == nil {
			t.Errorf("status %d, and %d bytes read with error %v", got.status, len(got.body), got.readErr)
		}
	})
	rig.Virtual(t, "a long success", func(t *testing.T) {
		c := rig.Connect(t, rig.NewScript(rig.Reply(200, strings.Repeat("x", 101))), harborkit.WithMaxResponseBytes(100))
		_, err := roundTrip(c.HTTPClient(), httpRequest(t.Context(), t, "GET", load.BaseURL, nil))
		expect.Is(t, err, harborkit.ErrBadResponse)
	})
	rig.Virtual(t, "but HEAD has only a length", func(t *testing.T) {
		got, err := roundTrip(rig.Connect(t, rig.NewScript(rig.Reply(200, "", "Content-Length", "7"))).HTTPClient(), httpRequest(t.Context(), t, "HEAD", load.BaseURL, nil))
		expect.NoError(t, errors.Join(err, got.readErr))
		expect.Equal(t, "the length", fmt.Sprint(got.length, got.header["Content-Length"]), "7 [7]")
	})
}

func TestFreeFileToolsLendsItsKeyAndItsHour(t *testing.T) {
	rig.Virtual(t, "51 requests", func(t *testing.T) {
		client, srv := harbortest.FreeFileTools(t)
		srv.Handle("/tool", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		start := time.Now()
		for range 51 {
			req := httpRequest(t.Context(), t, "POST", client.BaseURL()+"/tool", nil)
			req.Header.Set("X-Api-Key", "theirs")
			got, err := roundTrip(client.HTTPClient(), req)
			expect.NoError(t, err)
			expect.Equal(t, "the status", got.status, 200)
		}
		expect.Between(t, "the time", time.Since(start), time.Hour, 2*time.Hour)
		expect.Equal(t, "429s", srv.Stats().RateLimited, 0)
	})
}

func TestHTTPClientSendsABodyThatWasReplaced(t *testing.T) {
	s := rig.NewScript(rig.Reply(502, ""), rig.Okay)
	client := rig.Connect(t, s, harborkit.WithBackoff(1, 1)).HTTPClient()
	req := httpRequest(t.Context(), t, "PUT", load.BaseURL+"/x", strings.NewReader("old"))
	req.Body = io.NopCloser(strings.NewReader("new"))
	_, err := roundTrip(client, req)
	expect.NoError(t, err)
	expect.Equal(t, "bodies", bodyOf(t, s.Requests[0])+bodyOf(t, s.Requests[1]), "newnew")

	large := make([]byte, 33<<20)
	req = httpRequest(t.Context(), t, "PUT", load.BaseURL+"/x", bytes.NewReader(large))
	_, err = roundTrip(client, req)
	expect.NoError(t, err)
	req.Body = io.NopCloser(io.MultiReader(strings.NewReader("!"), bytes.NewReader(large[1:])))
	_, err = roundTrip(client, req)
	expect.Is(t, err, harborkit.ErrTooLarge)
	expect.Equal(t, "requests", len(s.Times()), 3)
}

func TestATransportMayDumpItsRequests(t *testing.T) {
	srv := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	records := srv.Collection("/records")
	server := memnet.Serve(srv)
	defer server.Close()
	lh := rig.Connect(t, rig.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if _, err := httputil.DumpRequestOut(r, true); err != nil {
			return nil, err
		}
		return server.Client().Transport.RoundTrip(r)
	}))
	expect.NoError(t, lh.Do(t.Context(), "POST", "/records", struct{}{}, nil))
	srv.Inject(fake.Fault{At: fake.AfterWrite, Drop: true})
	expect.Is(t, lh.Do(t.Context(), "POST", "/records", struct{}{}, nil), harborkit.ErrOutcomeUnknown)
	expect.Equal(t, "records", len(records.Records()), 2)
}
