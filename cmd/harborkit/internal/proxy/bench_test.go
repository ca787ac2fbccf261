package proxy

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/store/file"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// onLoopback serves service and a proxy in front of it, and returns the proxy and the service's URL.
func onLoopback(b *testing.B, service http.Handler, store harborkit.Store) (*Server, string) {
	upstream := httptest.NewServer(service)
	b.Cleanup(upstream.Close)
	lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(upstream.URL), harborkit.WithStore(store))
	check(b, err)
	s, err := Listen(0, Config{LinkHarbor: lh})
	check(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	var serving sync.WaitGroup
	serving.Go(func() { _ = s.Serve(ctx, nil) }) // If it fails, so do the calls.
	b.Cleanup(func() { cancel(); serving.Wait() })
	return s, upstream.URL
}

func timeCall(b *testing.B, url, token string) time.Duration {
	start := time.Now()
	req, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url+"/v1/pages", nil)
	check(b, err)
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	check(b, err)
	_, err = io.Copy(io.Discard, resp.Body)
	check(b, err)
	check(b, resp.Body.Close())
	if resp.StatusCode != http.StatusOK {
		b.Fatal(resp.Status)
	}
	return time.Since(start)
}

// BenchmarkAddedLatency times a small GET made directly and through the proxy, in turn.
func BenchmarkAddedLatency(b *testing.B) {
	unlimited := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-RateLimit-Limit", "1000000000")
		w.Header().Set("X-RateLimit-Remaining", "999999999")
		fmt.Fprint(w, `{"items":[],"token":"for-the-exchange"}`)
	})
	folder, err := file.New(b.TempDir())
	check(b, err)
	for name, store := range map[string]harborkit.Store{"memory": harborkit.NewMemoryStore(), "file": folder} {
		b.Run(name, func(b *testing.B) {
			s, direct := onLoopback(b, unlimited, store)
			var added []time.Duration
			for b.Loop() {
				added = append(added, timeCall(b, s.URL(), s.token)-timeCall(b, direct, s.token))
			}
			slices.Sort(added)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(added[len(added)/2].Seconds()*1e3, "median-ms")
			b.ReportMetric(added[len(added)*99/100].Seconds()*1e3, "p99-ms")
		})
	}
}

// BenchmarkWaitingCallers measures the whole process, with the callers' bare
// sockets and the fake, while 1,000 POSTs of 1 KiB wait out a 429.
func BenchmarkWaitingCallers(b *testing.B) {
	const callers, size = 1000, 1 << 10
	harbor := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	harbor.Inject(fake.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Hour})
	s, _ := onLoopback(b, harbor, harborkit.NewMemoryStore())
	request := fmt.Sprintf("POST /records HTTP/1.1\r\nHost: %v\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
		s.addr, s.token, size, strings.Repeat("x", size))
	awaitHeld := func(n int64) {
		for deadline := time.Now().Add(time.Minute); s.held.total() != n; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				b.Fatalf("the proxy holds %d bytes, not %d", s.held.total(), n)
			}
		}
	}
	var m runtime.MemStats
	for b.Loop() {
		var conns []net.Conn
		for range callers {
			conn, err := net.Dial("tcp", s.addr.String())
			check(b, err)
			_, err = io.WriteString(conn, request)
			check(b, err)
			conns = append(conns, conn)
		}
		awaitHeld(callers * size)
		time.Sleep(100 * time.Millisecond) // For the last to reach the queue.
		runtime.ReadMemStats(&m)
		for _, conn := range conns {
			check(b, conn.Close())
		}
		awaitHeld(0)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(m.HeapInuse)/(1<<20), "heap-MiB")
	b.ReportMetric(float64(m.StackInuse)/(1<<20), "stacks-MiB")
}

// BenchmarkLargeResponses measures the whole process, with its callers and the service,
// while 64 callers each ask for 30 MiB at once, and wait a little before they read it.
func BenchmarkLargeResponses(b *testing.B) {
	const callers, size = 64, 30 << 20
	block := make([]byte, 1<<20)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := zipper.Write(make([]byte, size))
	check(b, errors.Join(err, zipper.Close()))
	for _, form := range []string{"length", "chunked", "gzip"} {
		b.Run(form, func(b *testing.B) {
			harbor := fake.NewLinkHarbor(fake.LinkHarborConfig{})
			service := http.NewServeMux() // The fake would hold each body whole.
			service.Handle("/v1/token", harbor)
			service.HandleFunc("/v1/pages", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("X-RateLimit-Limit", "1000000000")
				w.Header().Set("X-RateLimit-Remaining", "999999999")
				switch form {
				case "gzip":
					w.Header().Set("Content-Encoding", "gzip")
					_, _ = w.Write(zipped.Bytes())
					return
				case "length":
					w.Header().Set("Content-Length", fmt.Sprint(size))
				}
				for range size / len(block) {
					_, _ = w.Write(block)
				}
			})
			s, _ := onLoopback(b, service, harborkit.NewMemoryStore())
			for b.Loop() {
				var calls errgroup.Group
				for range callers {
					calls.Go(func() error { return download(b.Context(), s, size) })
				}
				check(b, calls.Wait())
			}
			var m runtime.MemStats
			runtime.ReadMemStats(&m)
			b.ReportMetric(float64(m.Sys)/(1<<20), "MiB") // It never falls, so run each form alone.
		})
	}
}

func download(ctx context.Context, s *Server, size int64) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL()+"/v1/pages", nil)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+s.token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close() //nolint:errcheck // It is only read.
	time.Sleep(200 * time.Millisecond)
	if n, err := io.Copy(io.Discard, resp.Body); err != nil || n != size {
		return errors.Join(err, fmt.Errorf("got %s with %d bytes", resp.Status, n))
	}
	return nil
}
