package freefiletools_test

import (
	"bytes"
	"image/jpeg"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
)

var protocols = []string{"HTTP/1.1", "HTTP/2.0"}

// overTLS returns a client with short waits that reaches h on loopback.
func overTLS(tb testing.TB, protocol string, h http.Handler) *freefiletools.Client {
	tb.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Proto != protocol || r.ContentLength <= 0 {
			tb.Errorf("the request came over %s with Content-Length %d", r.Proto, r.ContentLength)
		}
		h.ServeHTTP(w, r)
	}))
	server.EnableHTTP2 = protocol == "HTTP/2.0"
	server.StartTLS()
	tb.Cleanup(server.Close)
	client, err := freefiletools.New(freefiletools.Config{APIKey: fake.APIKey},
		harborkit.WithBaseURL(server.URL), harborkit.WithHTTPClient(server.Client()),
		harborkit.WithJitter(0), harborkit.WithBackoff(time.Millisecond, time.Millisecond))
	must(tb, err)
	return client
}

func TestJPEGSurvivesEveryFault(t *testing.T) {
	t.Parallel()
	// Padding after the picture makes the upload outgrow the network's buffers.
	original := append(photo(128), noise(1500).Pix...)
	path := onDisk(t, "cat.jpg", original)
	for _, protocol := range protocols {
		for source, file := range map[string]freefiletools.File{
			"path":   freefiletools.FromPath(path),
			"bytes":  freefiletools.FromBytes("cat.jpg", original),
			"reader": freefiletools.FromReader("cat.jpg", iotest.HalfReader(bytes.NewBuffer(original))),
		} {
			t.Run(protocol+" from "+source, func(t *testing.T) {
				t.Parallel() // Each waits a second of real time after its 429.
				server := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
				server.Inject(
					fake.Fault{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"0"}}},
					fake.Fault{Status: http.StatusServiceUnavailable},
					fake.Fault{At: fake.MidUpload, Drop: true},
					fake.Fault{At: fake.MidAnswer, Drop: true},
				)
				got, err := overTLS(t, protocol, server).CompressImage(t.Context(), file, freefiletools.CompressParams{Quality: 50})
				must(t, err)
				if picture, err := jpeg.Decode(bytes.NewReader(got.Data)); err != nil || picture.Bounds().Dx() != 128 {
					t.Errorf("the result is not the picture: %v", err)
				}

				calls := server.Calls()
				var statuses []int
				for i, call := range calls {
					statuses = append(statuses, call.Status)
					if call.Status != 0 && call.BodySHA256 != calls[0].BodySHA256 {
						t.Errorf("attempt %d sent other bytes than the first", i+1)
					}
				}
				if !slices.Equal(statuses, []int{429, 503, 0, 200, 200}) {
					t.Errorf("the statuses were %v", statuses)
				}
				if uploads := server.Uploads(); len(uploads) != 2 || uploads[1].SHA256 != sum(original) {
					t.Errorf("the server got %+v", uploads)
				}
			})
		}
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// When an HTTP/2 stream breaks, one goroutine closes the body while another still reads it.
func TestReadAfterCloseIsNotBlamedOnTheFile(t *testing.T) {
	attempts := 0
	transport := roundTripFunc(func(r *http.Request) (*http.Response, error) {
		attempts++
		_, _ = io.CopyN(io.Discard, r.Body, 1000)
		_ = r.Body.Close()
		_, _ = io.CopyN(io.Discard, r.Body, 1000)
		return nil, io.ErrClosedPipe
	})
	client, err := freefiletools.New(freefiletools.Config{APIKey: fake.APIKey}, harborkit.WithBaseURL("https://tools.invalid"),
		harborkit.WithHTTPClient(&http.Client{Transport: transport}), harborkit.WithBackoff(time.Millisecond, time.Millisecond))
	must(t, err)
	_, err = client.Call(t.Context(), echoOf(freefiletools.FromPath(zeros(t, 10_000))))
	wantError(t, err, harborkit.ErrNetwork)
	if attempts != 5 {
		t.Errorf("made %d attempts, want 5", attempts)
	}
}

func TestTimeoutSparesASlowLineButNotAStalledOne(t *testing.T) {
	t.Parallel()
	bubble(t, "slow", func(t *testing.T) {
		attempts := 0
		client := harbortest.FreeFileToolsFor(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			attempts++
			for err := error(nil); err == nil; time.Sleep(time.Second) {
				_, err = io.CopyN(io.Discard, r.Body, 32<<10) // 256 kbit/s
			}
			_, _ = io.WriteString(w, "done")
		}), freefiletools.Config{})
		start := time.Now()
		_, err := client.Call(t.Context(), echoOf(freefiletools.FromPath(zeros(t, 25<<20))))
		if err != nil || attempts != 1 || time.Since(start) < 800*time.Second {
			t.Errorf("got %v after %d attempts and %v", err, attempts, time.Since(start))
		}
	})
	bubble(t, "stalled", func(t *testing.T) {
		client, server := connect(t, freefiletools.Config{})
		server.Inject(fake.Fault{At: fake.MidUpload, Delay: time.Hour})
		start := time.Now()
		echo(t, client, strings.Repeat("x", 256<<10))
		if got := time.Since(start); got != 2*time.Minute+time.Second/2 {
			t.Errorf("took %v, want the timeout and one backoff", got)
		}
	})
}

// BenchmarkUpload25MiB shows in B/op the heap that one upload from a path takes.
// That includes the server's share, as it runs in this process. With -benchtime 1x
// it is a first upload, which also pays for the connection and net/http's buffers.
func BenchmarkUpload25MiB(b *testing.B) {
	const size = 25 << 20
	path := onDisk(b, "cat.jpg", photo(64))
	must(b, os.Truncate(path, size))
	file := freefiletools.FromPath(path)
	for _, protocol := range protocols {
		b.Run(strings.ReplaceAll(protocol, "/", ""), func(b *testing.B) {
			client := overTLS(b, protocol, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if n, err := io.Copy(io.Discard, r.Body); err != nil || n < size {
					b.Errorf("the server got %d bytes: %v", n, err)
				}
				w.Header().Set("Content-Type", "image/jpeg")
				w.Header().Set("X-RateLimit-Limit", "1000000")
				w.Header().Set("X-RateLimit-Remaining", "999999")
				_, _ = io.WriteString(w, "done")
			}))
			b.SetBytes(size)
			b.ReportAllocs()
			for b.Loop() {
				_, err := client.CompressImage(b.Context(), file, freefiletools.CompressParams{})
				must(b, err)
			}
		})
	}
}
