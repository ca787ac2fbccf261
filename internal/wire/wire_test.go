package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

func virtual(t *testing.T, name string, f func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

func TestTimeoutCountsOnlyTimeWithoutProgress(t *testing.T) {
	for _, tc := range []struct {
		name        string
		chunk       int
		total, took time.Duration
		want        Kind
	}{
		{"a slow download goes on", 8 << 10, 0, 200 * time.Second, succeeded},
		{"a trickle is cut off", 1, 0, 30 * time.Second, Lost},
		{"the user's own timeout covers the whole attempt", 8 << 10, 50 * time.Second, 50 * time.Second, Lost},
	} {
		virtual(t, tc.name, func(t *testing.T) {
			start := time.Now()
			tr := piped(t, func(w http.ResponseWriter, r *http.Request) {
				for i := 0; i < 10 && r.Context().Err() == nil; i++ {
					_, _ = w.Write(make([]byte, tc.chunk))
					w.(http.Flusher).Flush()
					time.Sleep(20 * time.Second)
				}
			})
			tr.Client.Timeout = tc.total
			r := get(t, tr, inMemory)
			r.is(t, tc.want, "timed out after "+tc.took.String())
			equal(t, "whole", len(r.body) == 10*tc.chunk, tc.want == succeeded)
			equal(t, "elapsed", time.Since(start), tc.took)
		})
	}
	virtual(t, "a slow upload goes on, and has time to drain", func(t *testing.T) {
		var got int64
		tr := piped(t, func(_ http.ResponseWriter, r *http.Request) {
			for n := int64(1); n > 0; got += n {
				n, _ = io.CopyN(io.Discard, r.Body, 64<<10)
				time.Sleep(10 * time.Second)
			}
			time.Sleep(time.Minute)
		})
		attempt(tr, request(t.Context(), "POST", inMemory, strings.Repeat("x", 2<<20))).is(t, succeeded, "")
		equal(t, "bytes", got, 2<<20)
	})
	virtual(t, "a transport's large buffer does not hide progress", func(t *testing.T) {
		attempt(mocked(func(r *http.Request) (*http.Response, error) {
			for buf, n := make([]byte, 512<<10), 1; n > 0; {
				n, _ = r.Body.Read(buf)
				time.Sleep(time.Duration(n>>13) * time.Second) // 8 KiB a second
			}
			return &http.Response{StatusCode: http.StatusOK}, r.Context().Err()
		}), request(t.Context(), "POST", inMemory, strings.Repeat("x", 2<<20))).is(t, succeeded, "")
	})
}

func TestABodyThatIsNotAsPromisedIsNeverWhole(t *testing.T) {
	for says, source := range map[string]io.Reader{
		"ended after 3 of 5": strings.NewReader("abc"),
		"longer than the 5":  strings.NewReader("abcdef"),
		"disk is gone":       iotest.ErrReader(errors.New("disk is gone")),
	} {
		virtual(t, says, func(t *testing.T) {
			req := request(t.Context(), "PUT", inMemory, "")
			req.Body = io.NopCloser(source)
			req.ContentLength = 5
			attempt(piped(t, func(_ http.ResponseWriter, r *http.Request) {
				if _, err := io.ReadAll(r.Body); err == nil {
					t.Error("the server got a whole body")
				}
			}), req).is(t, BadBody, says)
		})
	}
}

// withFile returns a request whose body, like a file, fails once it is closed.
func withFile(ctx context.Context) (_ *http.Request, file io.Reader) {
	req := request(ctx, "PUT", inMemory, "")
	req.Body, _ = io.Pipe()
	req.ContentLength = 5
	return req, req.Body
}

func TestAReadAfterTheTransportClosedTheBodyIsNotTheBodysFault(t *testing.T) {
	req, _ := withFile(t.Context())
	attempt(mocked(func(r *http.Request) (*http.Response, error) {
		_ = r.Body.Close()
		_, err := io.ReadAll(r.Body)
		return nil, err
	}), req).is(t, Lost, "")
}

func TestAnEndedContextSendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		req, file := withFile(ctx)
		attempt(mocked(func(r *http.Request) (*http.Response, error) {
			t.Error("the transport was called")
			return nil, r.Body.Close()
		}), req).is(t, Unsent, "canceled")
		_, err := file.Read(make([]byte, 1))
		equal(t, "reading the body", err, io.ErrClosedPipe)
	})
}

func TestResponsesAreReadWithinABound(t *testing.T) {
	const limit = 10
	for name, tc := range map[string]struct {
		method         string
		status         int
		declared, sent int
		want           Kind
		kept           int
	}{
		"at the limit":              {"GET", 200, -1, limit, succeeded, limit},
		"over it":                   {"GET", 200, -1, 5000, TooLong, limit + 1},
		"declared over it":          {"GET", 200, limit + 1, limit + 1, TooLong, 0},
		"declared so to a HEAD":     {"HEAD", 200, limit + 1, 0, succeeded, 0},
		"shorter than declared":     {"GET", 200, limit, 4, Lost, 4},
		"a refusal has its own":     {"GET", 404, -1, MaxErrorBody, succeeded, MaxErrorBody},
		"a refusal over that limit": {"GET", 404, -1, 2 * MaxErrorBody, TooLong, MaxErrorBody + 1},
	} {
		t.Run(name, func(t *testing.T) {
			tr := mocked(func(*http.Request) (*http.Response, error) {
				body := io.NopCloser(strings.NewReader(strings.Repeat("x", tc.sent)))
				return &http.Response{StatusCode: tc.status, ContentLength: int64(tc.declared), Body: body}, nil
			})
			tr.MaxBody = limit
			r := attempt(tr, request(t.Context(), tc.method, inMemory, ""))
			r.is(t, tc.want, "")
			equal(t, "status", r.status, tc.status)
			equal(t, "bytes", len(r.body), tc.kept)
		})
	}
}

func TestWhatOtherTransportsReturn(t *testing.T) {
	for name, tc := range map[string]struct {
		resp *http.Response
		err  error
		want Kind
	}{
		"no body":              {resp: &http.Response{StatusCode: http.StatusOK, ContentLength: 5}},
		"a malformed Location": {resp: &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {"%zz"}}}},
		"nothing":              {want: Lost},
		"a failed dial":        {err: &net.OpError{Op: "dial", Err: io.EOF}, want: Unsent},
		"a failed look-up":     {err: &net.DNSError{}, want: Unsent},
		"a failed read":        {err: &net.OpError{Op: "read", Err: io.EOF}, want: Lost},
		"a reason phrase":      {err: errors.New("Forbidden"), want: Lost},
		"its own timeout":      {err: context.DeadlineExceeded, want: Lost},
	} {
		t.Run(name, func(t *testing.T) {
			r := get(t, mocked(func(*http.Request) (*http.Response, error) { return tc.resp, tc.err }), inMemory)
			r.is(t, tc.want, "")
			equal(t, "looks like the caller's deadline", errors.Is(r.err, context.DeadlineExceeded), false)
		})
	}
}

func TestIsWebPage(t *testing.T) {
	for _, tc := range []struct {
		contentType, body string
		want              bool
	}{
		{"text/html", "<html>", true},
		{"Text/HTML ; charset=utf-8", "Please log in", true},
		{"text/html", " \r\n", false},
		{"text/html", `{"ok":true}`, false},
		{"text/plain", "<html>", false},
	} {
		equal(t, tc.contentType+" "+tc.body, IsWebPage(http.Header{"Content-Type": {tc.contentType}}, []byte(tc.body)), tc.want)
	}
}
