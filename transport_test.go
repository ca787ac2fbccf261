package harborkit_test

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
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
	"github.com/harborkit/harborkit/internal/testing/load"
)

func ExampleClient_HTTPClient() {
	lh, harbor, stop := demo()
	defer stop()
	harbor.Inject(fake.Fault{Status: http.StatusServiceUnavailable})

	resp, err := lh.HTTPClient().Get(lh.BaseURL() + "/v1/pages") // With a token, and retried.
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close() //nolint:errcheck // It is only read.
	fmt.Println(resp.Status)
	// Output: 200 OK
}

// A oneShot is a body that net/http cannot make a GetBody for.
type oneShot struct {
	io.Reader
	closes atomic.Int32
}

func (b *oneShot) Close() error { b.closes.Add(1); return nil }

func httpRequest(ctx context.Context, t *testing.T, method, target string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, target, body)
	must(t, err)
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
			r.GetBody, r.ContentLength = harborkit.BytesBody("", []byte(record)).Open, int64(len(record))
		},
	} {
		virtual(t, name, func(t *testing.T) {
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
			must(t, err)
			equal(t, "the response", fmt.Sprint(got.status, " ", strings.TrimSpace(got.body)), "201 "+record)
			equal(t, "the query", srv.Calls()[1].Query, "a=1&b=2")
			equal(t, "closes", body.closes.Load(), 1)
			if !reflect.DeepEqual(req.Header, before.Header) || req.URL.String() != before.URL.String() || req.Body != before.Body {
				t.Errorf("the request has changed to %v", req)
			}
		})
	}
}

func TestHTTPClientKeepsOpenAFileThatGetBodyRewinds(t *testing.T) {
	virtual(t, "until the call has ended", func(t *testing.T) {
		lh, srv := harbortest.LinkHarbor(t)
		records := srv.Collection("/records")
		path := filepath.Join(t.TempDir(), "record.json")
		must(t, os.WriteFile(path, []byte("{}"), 0o600))
		f, err := os.Open(path)
		must(t, err)
		req := httpRequest(t.Context(), t, "POST", lh.BaseURL()+"/records", f)
		req.GetBody = func() (io.ReadCloser, error) {
			_, err := f.Seek(0, io.SeekStart)
			return io.NopCloser(f), err
		}
		_, err = roundTrip(lh.HTTPClient(), req)
		must(t, err)
		equal(t, "records", len(records.Records()), 1)
		matches(t, f.Close(), os.ErrClosed)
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
		virtual(t, tc.name, func(t *testing.T) {
			s := newScript(reply(tc.status, "no", "Location", "/elsewhere", "Retry-After", tc.retryAfter))
			got, err := roundTrip(connect(t, s).HTTPClient(tc.opts...), httpRequest(t.Context(), t, "POST", load.BaseURL+"/x", nil))
			must(t, errors.Join(err, got.readErr))
			equal(t, "the response", fmt.Sprint(got.status, got.header.Get("Location"), got.body), fmt.Sprint(tc.status, "/elsewhere", "no"))
			equal(t, "attempts", len(s.times()), tc.attempts)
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
		virtual(t, tc.name, func(t *testing.T) {
			lh, srv := harbortest.LinkHarbor(t)
			srv.Collection("/records")
			srv.Inject(tc.faults...)
			ctx := harborkit.ContextWithObserver(cancelledAfter(t, time.Minute), harborkit.Observer{BeforeSend: func(a harborkit.Attempt) error {
				return map[int]error{3: errVeto}[a.Number]
			}})
			_, err := roundTrip(lh.HTTPClient(), httpRequest(ctx, t, "POST", lh.BaseURL()+"/records", strings.NewReader("{}")))
			matches(t, err, tc.want)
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
		{name: "a capture", opts: []harborkit.CallOption{harborkit.CaptureResponse(new(harborkit.Response))}},
	} {
		virtual(t, tc.name, func(t *testing.T) {
			s, body := newScript(okay), &oneShot{Reader: cmp.Or[io.Reader](tc.body, strings.NewReader("{}"))}
			req := httpRequest(t.Context(), t, "POST", cmp.Or(tc.url, load.BaseURL), body)
			req.ContentLength = tc.length
			_, err := roundTrip(connect(t, s).HTTPClient(tc.opts...), req)
			matches(t, err, harborkit.ErrInvalidRequest, cmp.Or(tc.want, harborkit.ErrInvalidRequest))
			equal(t, "requests", s.GetTotalCallCount(), 0)
			equal(t, "closes", body.closes.Load(), 1)
		})
	}
	virtual(t, "but not a body at the limit, or a larger one that can be reopened", func(t *testing.T) {
		s := newScript(okay)
		for _, body := range []io.Reader{io.LimitReader(zeros{}, limit), strings.NewReader(strings.Repeat("x", limit+1))} {
			_, err := roundTrip(connect(t, s).HTTPClient(), httpRequest(t.Context(), t, "PUT", load.BaseURL, body))
			must(t, err)
		}
		equal(t, "the lengths", s.requests[0].ContentLength+s.requests[1].ContentLength, 2*limit+1)
	})
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestHTTPClientFollowsTheContext(t *testing.T) {
	virtual(t, "a deadline ends a body that stalls", func(t *testing.T) {
		stalled, _ := io.Pipe()
		_, err := roundTrip(connect(t, newScript(okay)).HTTPClient(), httpRequest(within(t, time.Second), t, "PUT", load.BaseURL, stalled))
		matches(t, err, context.DeadlineExceeded)
	})
	virtual(t, "a deadline before the next window fails at once, and the foreground goes first", func(t *testing.T) {
		srv, rt := workspace(fake.LinkHarborConfig{Limit: 1})
		c := connect(t, rt).HTTPClient()
		fetch := func(ctx context.Context, query string) error {
			_, err := roundTrip(c, httpRequest(ctx, t, "GET", load.BaseURL+"/v1/pages?"+query, nil))
			return err
		}
		must(t, fetch(t.Context(), "first"))
		matches(t, fetch(within(t, time.Second), "hurried"), harborkit.ErrWaitTooLong, harborkit.ErrRateLimited)

		job := make(chan error)
		go func() { job <- fetch(harborkit.ContextWithPriority(t.Context(), harborkit.Background), "job") }()
		time.Sleep(time.Second)
		must(t, errors.Join(fetch(t.Context(), "user"), <-job))
		equal(t, "the order", srv.Calls()[2].Query+" "+srv.Calls()[3].Query, "user job")
	})
}

func TestHTTPClientRedactsAnEcho(t *testing.T) {
	for _, status := range []int{200, 404} {
		for _, zipped := range []bool{false, true} {
			virtual(t, fmt.Sprint(status, " zipped ", zipped), func(t *testing.T) {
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
				must(t, err)
				const want = "Bearer [redacted] [redacted]"
				equal(t, "the body", got.body, want)
				equal(t, "the header", got.header.Get("X-Echo"), want)
				equal(t, "ContentLength", got.length, int64(len(want)))
				if !zipped {
					equal(t, "Content-Length", got.header.Get("Content-Length"), strconv.Itoa(len(want)))
				}
			})
		}
	}
}

func TestHTTPClientNeverGivesPartOfABodyAsAll(t *testing.T) {
	virtual(t, "a long refusal", func(t *testing.T) {
		got, err := roundTrip(connect(t, newScript(reply(404, strings.Repeat("x", 1<<20+1)))).HTTPClient(), httpRequest(t.Context(), t, "GET", load.BaseURL, nil))
		if must(t, err); got.status != 404 || got.readErr == nil {
			t.Errorf("status %d, and %d bytes read with error %v", got.status, len(got.body), got.readErr)
		}
	})
	virtual(t, "a long success", func(t *testing.T) {
		c := connect(t, newScript(reply(200, strings.Repeat("x", 101))), harborkit.WithMaxResponseBytes(100))
		_, err := roundTrip(c.HTTPClient(), httpRequest(t.Context(), t, "GET", load.BaseURL, nil))
		matches(t, err, harborkit.ErrBadResponse)
	})
	virtual(t, "but HEAD has only a length", func(t *testing.T) {
		got, err := roundTrip(connect(t, newScript(reply(200, "", "Content-Length", "7"))).HTTPClient(), httpRequest(t.Context(), t, "HEAD", load.BaseURL, nil))
		must(t, errors.Join(err, got.readErr))
		equal(t, "the length", fmt.Sprint(got.length, got.header["Content-Length"]), "7 [7]")
	})
}

func TestFreeFileToolsLendsItsKeyAndItsHour(t *testing.T) {
	virtual(t, "51 requests", func(t *testing.T) {
		client, srv := harbortest.FreeFileTools(t)
		srv.Handle("/tool", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		start := time.Now()
		for range 51 {
			req := httpRequest(t.Context(), t, "POST", client.BaseURL()+"/tool", nil)
			req.Header.Set("X-Api-Key", "theirs")
			got, err := roundTrip(client.HTTPClient(), req)
			must(t, err)
			equal(t, "the status", got.status, 200)
		}
		between(t, "the time", time.Since(start), time.Hour, 2*time.Hour)
		equal(t, "429s", srv.Stats().RateLimited, 0)
	})
}
