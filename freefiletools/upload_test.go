package freefiletools_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
)

func TestBadFileCostsNoRequest(t *testing.T) {
	client, server := connect(t, freefiletools.Config{})
	dir := t.TempDir()
	broken := errors.New("the disk is gone")
	for want, tc := range map[string]struct {
		file freefiletools.File
		is   error
	}{
		"missing.jpg: ":             {freefiletools.FromPath(filepath.Join(dir, "missing.jpg")), fs.ErrNotExist},
		"zeros.jpg: it is empty":    {file: freefiletools.FromPath(zeros(t, 0))},
		dir + ": it is a directory": {file: freefiletools.FromPath(dir)},
		"needs FromReader":          {file: freefiletools.FromPath(os.DevNull)},
		"path is empty":             {file: freefiletools.FromPath("")},
		"File is unset":             {},
		`a\x1b[2J\n: it is empty`:   {file: freefiletools.FromBytes("a\x1b[2J\n", nil)},
		"b: it is empty":            {file: freefiletools.FromReader("b", strings.NewReader(""))},
		"c: the reader is nil":      {file: freefiletools.FromReader("c", nil)},
		"d: the disk is gone":       {freefiletools.FromReader("d", io.MultiReader(strings.NewReader("x"), iotest.ErrReader(broken))), broken},
		"zeros.jpg: too large: the files of a request may total 26214400 bytes (25 MiB)": {
			freefiletools.FromPath(zeros(t, 25<<20+1)), harborkit.ErrTooLarge,
		},
	} {
		_, err := client.CompressImage(t.Context(), tc.file, freefiletools.CompressParams{})
		wantError(t, err, harborkit.ErrInvalidRequest, want)
		if tc.is != nil {
			wantError(t, err, tc.is)
		}
	}
	wantRequests(t, server, 0)
}

func TestBadRequestCostsNoRequest(t *testing.T) {
	client, server := connect(t, freefiletools.Config{MaxUploadBytes: 10})
	part := freefiletools.Part{Field: "file", File: text("123456")}
	for want, req := range map[string]freefiletools.Request{
		"the path is empty":       {Files: []freefiletools.Part{part}},
		"elsewhere.invalid":       {Path: "https://elsewhere.invalid/echo", Files: []freefiletools.Part{part}},
		"a field's name is empty": {Path: echoPath, Fields: url.Values{"": {"x"}}},
		"a.txt: its field's name": {Path: echoPath, Files: []freefiletools.Part{{File: part.File}}},
		"may total 10 bytes":      {Path: echoPath, Files: []freefiletools.Part{part, part}},
	} {
		_, err := client.Call(t.Context(), req)
		wantError(t, err, harborkit.ErrInvalidRequest, want)
	}
	wantRequests(t, server, 0)
	echo(t, client, "just ten..")
}

func TestReaderIsReadOnlyJustPastTheLimit(t *testing.T) {
	client, _ := connect(t, freefiletools.Config{MaxUploadBytes: 1000})
	endless := &io.LimitedReader{R: rand.NewChaCha8([32]byte{}), N: 1 << 40}
	_, err := client.Call(t.Context(), echoOf(freefiletools.FromReader("stdin", endless)))
	wantError(t, err, harborkit.ErrTooLarge, "stdin", "1000 bytes")
	if read := 1<<40 - endless.N; read != 1001 {
		t.Errorf("read %d bytes", read)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestReaderServesLaterCallsWhole(t *testing.T) {
	client, _ := connect(t, freefiletools.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	source := strings.NewReader("skipped|the rest")
	_, _ = source.Seek(8, io.SeekStart)
	req := echoOf(freefiletools.FromReader("a", readerFunc(func(p []byte) (int, error) {
		cancel()
		return source.Read(p[:1])
	})))
	if _, err := client.Call(ctx, req); !errors.Is(err, context.Canceled) || source.Len() != len("he rest") {
		t.Errorf("got %v with %d bytes unread", err, source.Len())
	}
	var calls sync.WaitGroup
	for range 4 {
		calls.Go(func() {
			if got, err := client.Call(t.Context(), req); err != nil || string(got.Data) != "the rest" {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
	calls.Wait()
}

func TestNameAndTypeArrive(t *testing.T) {
	client, server := connect(t, freefiletools.Config{})
	const png, jpeg = "\x89PNG\r\n\x1a\n", "\xff\xd8\xff"
	for _, tc := range []struct{ name, content, wantName, wantType string }{
		{"写真 🐈.jpg", jpeg, "写真 🐈.jpg", "image/jpeg"},
		{"صورة фото.JPG", jpeg, "صورة фото.JPG", "image/jpeg"},
		{`a"; name="b 100%.jpg`, jpeg, `a%22; name=%22b 100%.jpg`, "image/jpeg"},
		{"a\r\nContent-Type: x\x00", jpeg, "a%0D%0AContent-Type: x%00", "image/jpeg"},
		{"caf\xe9.jpg", jpeg, "caf\ufffd.jpg", "image/jpeg"},
		{"private/folder/really-a-png.jpg", png, "really-a-png.jpg", "image/png"},
		{"IMG_1", "\x00\x00\x00\x18ftypheic", "IMG_1", "image/heic"},
		{"logo.svg", `<?xml version="1.0"?><svg/>`, "logo.svg", "image/svg+xml"},
		{"health.csv", "BMI,Gr\xf6\xdfe\r\n", "health.csv", "text/csv"},
		{"bitmap.csv", "BM\x3a\x00\x00\x00", "bitmap.csv", "image/bmp"},
		{"scan.jpg", "%PDF-1.4\n", "scan.jpg", "application/pdf"},
		{"unknown", "\x00\x01", "unknown", "application/octet-stream"},
	} {
		_, err := client.Call(t.Context(), echoOf(freefiletools.FromBytes(tc.name, []byte(tc.content))))
		must(t, err)
		uploads := server.Uploads()
		if got := uploads[len(uploads)-1]; got.Field != "file" || got.Name != tc.wantName || got.ContentType != tc.wantType {
			t.Errorf("%q arrived as %+v", tc.name, got)
		}
	}
}

func TestFileChangesWhileItsCallWaits(t *testing.T) {
	original := bytes.Repeat([]byte("x"), 100_000)
	edited := append([]byte("y"), original[1:]...)
	then := time.Unix(1e9, 0)
	later := time.Unix(2e9, 0)
	rewrite := func(data []byte, modified time.Time) func(string) error {
		return func(path string) error {
			return errors.Join(os.WriteFile(path, data, 0o600), os.Chtimes(path, modified, modified))
		}
	}
	for name, tc := range map[string]struct {
		change   func(path string) error
		want     string // in the error; empty for a success
		requests int    // after the 429
	}{
		"touched":               {rewrite(original, later), "", 1},
		"edited":                {rewrite(edited, later), "a.txt: it changed", 0},
		"shortened":             {rewrite(original[1:], then), "a.txt: it changed", 0},
		"removed":               {os.Remove, "a.txt: ", 0},
		"lengthened":            {rewrite(append(original, 'x'), then), "a.txt: it changed", 0},
		"edited, its time kept": {rewrite(edited, then), "a.txt: it changed", 0},
	} {
		bubble(t, name, func(t *testing.T) {
			client, server := connect(t, freefiletools.Config{})
			server.Inject(fake.Fault{Status: 429, RetryAfter: time.Minute})
			path := onDisk(t, "a.txt", nil)
			must(t, rewrite(original, then)(path))
			time.AfterFunc(time.Second, func() {
				if err := tc.change(path); err != nil {
					t.Error(err)
				}
			})
			got, err := client.Call(t.Context(), echoOf(freefiletools.FromPath(path)))
			synctest.Wait()
			wantRequests(t, server, 1+tc.requests)
			if tc.want == "" {
				if err != nil || !bytes.Equal(got.Data, original) {
					t.Errorf("the file did not come back: %v", err)
				}
				return
			}
			wantError(t, err, harborkit.ErrInvalidRequest, tc.want)
			if uploads := server.Uploads(); len(uploads) > 0 {
				t.Errorf("the server accepted %+v", uploads)
			}
		})
	}
}

func TestFileChangesWhileItIsSent(t *testing.T) {
	original := bytes.Repeat([]byte("x"), 100_000)
	for name, changed := range map[string][]byte{
		"edited": append(bytes.Clone(original[1:]), 'y'), "shortened": original[1:], "lengthened": bytes.Repeat(original, 2),
	} {
		path := onDisk(t, "a.txt", original)
		transport := roundTripFunc(func(r *http.Request) (*http.Response, error) {
			defer r.Body.Close() //nolint:errcheck // It was only read.
			begun, _ := io.CopyN(io.Discard, r.Body, 1000)
			must(t, os.WriteFile(path, changed, 0o600))
			n, err := io.Copy(io.Discard, r.Body)
			if err == nil || begun+n >= r.ContentLength {
				t.Errorf("%s: the whole form was sent", name)
			}
			return nil, err
		})
		client, err := freefiletools.New(freefiletools.Config{APIKey: fake.APIKey},
			harborkit.WithBaseURL("https://tools.invalid"), harborkit.WithHTTPClient(&http.Client{Transport: transport}))
		must(t, err)
		_, err = client.Call(t.Context(), echoOf(freefiletools.FromPath(path)))
		wantError(t, err, harborkit.ErrInvalidRequest, "a.txt: it changed")
	}
}

func TestWaitingCallsHoldNoFileOpen(t *testing.T) {
	open := func() int {
		files, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Skip("this system does not list open files")
		}
		return len(files)
	}
	before := open()
	synctest.Test(t, func(t *testing.T) {
		client, server := connect(t, freefiletools.Config{})
		server.Inject(fake.Fault{At: fake.MidUpload, Drop: true, Times: 4})
		req := echoOf(freefiletools.FromPath(zeros(t, 100_000)))
		var calls sync.WaitGroup
		for range 100 {
			calls.Go(func() {
				if _, err := client.Call(t.Context(), req); err != nil {
					t.Error(err)
				}
			})
		}
		time.Sleep(30 * time.Minute)
		synctest.Wait()
		if more := open() - before; more > 2 { // The runtime may have opened its poller.
			t.Errorf("%d more files are open", more)
		}
		calls.Wait()
	})
}
