package freefiletools_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
)

// echoPath is a made-up tool, whose result is its first file.
const echoPath = "/echo"

func newServer(c fake.FreeFileToolsConfig) *fake.FreeFileTools {
	server := fake.NewFreeFileTools(c)
	server.Handle("POST "+echoPath, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if file, _, err := r.FormFile("file"); err == nil {
			_, _ = io.Copy(w, file)
		}
	}))
	return server
}

// connect returns a client with exact waits, and its fake.
func connect(t *testing.T, c freefiletools.Config, opts ...harborkit.Option) (*freefiletools.Client, *fake.FreeFileTools) {
	t.Helper()
	server := newServer(fake.FreeFileToolsConfig{})
	return harbortest.FreeFileToolsFor(t, server, c, append(opts, harborkit.WithJitter(0))...), server
}

func echoOf(f freefiletools.File) freefiletools.Request {
	return freefiletools.Request{Path: echoPath, Files: []freefiletools.Part{{Field: "file", File: f}}}
}

func text(content string) freefiletools.File {
	return freefiletools.FromBytes("a.txt", []byte(content))
}

// echo sends content and checks that it comes back. Any goroutine may call it.
func echo(t *testing.T, client *freefiletools.Client, content string) *freefiletools.Result {
	t.Helper()
	got, err := client.Call(t.Context(), echoOf(text(content)))
	if err != nil || string(got.Data) != content {
		t.Errorf("got %+v, %v; want %q", got, err, content)
		return &freefiletools.Result{}
	}
	return got
}

// noise is a square picture that compresses badly, and differs for each side.
func noise(side int) *image.Gray {
	picture := image.NewGray(image.Rect(0, 0, side, side))
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture.Pix)
	return picture
}

func photo(side int) []byte {
	var out bytes.Buffer
	if err := jpeg.Encode(&out, noise(side), &jpeg.Options{Quality: 100}); err != nil {
		panic(err)
	}
	return out.Bytes()
}

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func onDisk(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

// zeros returns the path of a file of that many zero bytes.
func zeros(t testing.TB, size int64) string {
	t.Helper()
	path := onDisk(t, "zeros.jpg", nil)
	must(t, os.Truncate(path, size))
	return path
}

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, sentinel error, words ...string) {
	t.Helper()
	if !errors.Is(err, sentinel) {
		t.Errorf("got %v, want %v", err, sentinel)
		return
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q is missing from: %v", word, err)
		}
	}
}

func wantRequests(t *testing.T, server *fake.FreeFileTools, want int) {
	t.Helper()
	if got := server.Stats().Requests; got != want {
		t.Errorf("the server saw %d requests, want %d", got, want)
	}
}
