package memnet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/harborkit/harborkit/internal/testing/memnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s %s %d %s", r.Method, r.Host, r.RequestURI, r.ContentLength, body)
}

// eachTransport runs test in a bubble, once over Serve and once over Direct.
func eachTransport(t *testing.T, h http.HandlerFunc, test func(*testing.T, *http.Client)) {
	t.Run("Serve", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := memnet.Serve(h)
			defer s.Close()
			test(t, s.Client())
		})
	})
	t.Run("Direct", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, &http.Client{Transport: memnet.Direct(h)}) })
	})
}

func post(ctx context.Context, c *http.Client, url string, body io.Reader) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return "", err
	}
	return send(c, req)
}

func send(c *http.Client, req *http.Request) (string, error) {
	resp, err := c.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	return string(data), err
}

func TestAnyURLReachesTheHandler(t *testing.T) {
	eachTransport(t, echo, func(t *testing.T, c *http.Client) {
		for url, want := range map[string]string{
			"http://a.test":               "POST a.test / 2 hi",
			"https://b.test:8/x%2Fy?q=1+": "POST b.test:8 /x%2Fy?q=1+ 2 hi",
		} {
			if got, err := post(t.Context(), c, url, strings.NewReader("hi")); got != want || err != nil {
				t.Errorf("%s: got %q, %v; want %q", url, got, err, want)
			}
			time.Sleep(time.Hour) // An idle connection must not stop the clock.
		}
	})
}

func TestContextEndsTheCall(t *testing.T) {
	stall := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	eachTransport(t, stall, func(t *testing.T, c *http.Client) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := post(ctx, c, "http://a.test", nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the deadline's error", err)
		}
	})
}

func TestAbortBreaksTheConnection(t *testing.T) {
	abort := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "half")
		if r.URL.Path == "/flushed" {
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	}
	eachTransport(t, abort, func(t *testing.T, c *http.Client) {
		if got, err := post(t.Context(), c, "http://a.test/", nil); got != "" || !errors.Is(err, io.EOF) {
			t.Errorf("before the header: got %q, %v", got, err)
		}
		if got, err := post(t.Context(), c, "http://a.test/flushed", nil); got != "half" || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("after the header: got %q, %v", got, err)
		}
	})
}

func TestBadRequestBodyFailsTheCall(t *testing.T) {
	eachTransport(t, echo, func(t *testing.T, c *http.Client) {
		broken := errors.New("disk failed")
		if _, err := post(t.Context(), c, "http://a.test", iotest.ErrReader(broken)); err == nil {
			t.Error("a body that cannot be read was sent")
		}
		req, _ := http.NewRequest(http.MethodPost, "http://a.test", strings.NewReader("short"))
		req.ContentLength = 9
		if _, err := send(c, req); err == nil {
			t.Error("a body shorter than declared was sent")
		}
	})
}

type closeSpy struct {
	*strings.Reader
	closed bool
}

func (c *closeSpy) Close() error {
	c.closed = true
	return nil
}

func TestDirectReadsAndClosesTheBody(t *testing.T) {
	calls := 0
	c := &http.Client{Transport: memnet.Direct(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls++ }))}
	body := &closeSpy{Reader: strings.NewReader("ignored")}
	if _, err := post(t.Context(), c, "http://a.test", body); err != nil || body.Len() != 0 || !body.closed {
		t.Errorf("error %v, %d bytes unread, closed %t", err, body.Len(), body.closed)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	body = &closeSpy{Reader: strings.NewReader("unsent")}
	if _, err := post(ctx, c, "http://a.test", body); !errors.Is(err, context.Canceled) || !body.closed || calls != 1 {
		t.Errorf("cancelled: error %v, closed %t, %d calls in all", err, body.closed, calls)
	}
}

// The bubble fails this test if a goroutine outlives Close.
func TestCloseLeavesNothingRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memnet.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/stall" {
				<-r.Context().Done()
			}
			fmt.Fprint(w, "unread")
		}))
		upload := func(path string) (string, error) {
			return post(t.Context(), s.Client(), "http://a.test"+path, bytes.NewReader(make([]byte, 1<<20)))
		}
		var stalled sync.WaitGroup
		stalled.Go(func() {
			if _, err := upload("/stall"); err == nil {
				t.Error("a call in progress survived Close")
			}
		})
		if got, err := upload("/early"); got != "unread" || err != nil {
			t.Errorf("early response: got %q, %v", got, err)
		}
		synctest.Wait()
		s.Close()
		s.Close()
		stalled.Wait()
		if _, err := upload("/"); err == nil {
			t.Error("a closed server responded")
		}
	})
}

func Example() {
	s := memnet.Serve(http.HandlerFunc(echo))
	defer s.Close()
	fmt.Println(post(context.Background(), s.Client(), "https://any.test/path", strings.NewReader("hello")))
	// Output: POST any.test /path 5 hello <nil>
}

func BenchmarkRoundTrip(b *testing.B) {
	s := memnet.Serve(http.HandlerFunc(echo))
	defer s.Close()
	for name, c := range map[string]*http.Client{
		"Serve":  s.Client(),
		"Direct": {Transport: memnet.Direct(http.HandlerFunc(echo))},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := post(b.Context(), c, "http://a.test", nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
