package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/hashicorp/go-cleanhttp"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/freefiletools"
)

const jpegStart = "\xff\xd8\xff"

// BenchmarkUpload counts the bytes allocated to send 25 MB from a path, the
// loopback server's included.
func BenchmarkUpload(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("X-RateLimit-Limit", "1000000")
		w.Header().Set("X-RateLimit-Remaining", "999999")
		_, _ = io.WriteString(w, jpegStart+"\xff\xd9")
	}))
	defer server.Close()
	path := filepath.Join(b.TempDir(), "photo.jpg")
	check(b, os.WriteFile(path, append([]byte(jpegStart), bytes.Repeat([]byte{1}, 25_000_000)...), 0o600))

	tools, err := freefiletools.New(freefiletools.Config{APIKey: "fft_key"}, harborkit.WithBaseURL(server.URL))
	check(b, err)
	ours := allocated(b, "harborkit", func() error {
		_, err := tools.CompressImage(b.Context(), freefiletools.FromPath(path), freefiletools.CompressParams{})
		return err
	})

	// go-retryablehttp builds no forms. This sends the bare file as a form's
	// reader would look to it, and then as the reopening function that it can stream.
	retryable := newRetryable(cleanhttp.DefaultPooledClient())
	buffered := allocated(b, "go-retryablehttp", func() error {
		f, err := os.Open(path)
		check(b, err)
		defer f.Close() //nolint:errcheck // It was only read.

		return fetch(nil, func() (*http.Response, error) { return retryable.Post(server.URL, "image/jpeg", io.MultiReader(f)) })
	})
	streamed := allocated(b, "go-retryablehttp_reopening", func() error {
		open := retryablehttp.ReaderFunc(func() (io.Reader, error) { return os.Open(path) })
		return fetch(nil, func() (*http.Response, error) { return retryable.Post(server.URL, "image/jpeg", open) })
	})

	rest := newResty(cleanhttp.DefaultPooledClient())
	form := allocated(b, "resty", func() error { return restyErr(rest.R().SetFile("file", path).Post(server.URL)) })

	costTable = append(costTable, []string{
		"Heap allocated to upload 25 MB from a path", "512 KiB", judged(fmt.Sprintf("%d KiB", ours>>10), ours <= 512<<10),
		fmt.Sprintf("go-retryablehttp %d MiB from a plain reader and %d KiB from a function that reopens the file, resty %d MiB", buffered>>20, streamed>>10, form>>20),
	})
}

// allocated returns the bytes that one upload allocates.
func allocated(b *testing.B, name string, upload func() error) (each uint64) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for b.Loop() {
			check(b, upload())
		}
		runtime.ReadMemStats(&after)
		each = (after.TotalAlloc - before.TotalAlloc) / uint64(b.N)
	})
	return each
}
