package freefiletools_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image/jpeg"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
)

func TestCompressImage(t *testing.T) {
	client, server := harbortest.FreeFileTools(t)
	original := photo(64)
	file := freefiletools.FromPath(onDisk(t, "cat.jpg", original))
	larger := len(original)
	for _, quality := range []int{90, 0, 10} { // The fake's default is 80.
		got, err := client.CompressImage(t.Context(), file, freefiletools.CompressParams{Quality: quality})
		must(t, err)
		if _, err := jpeg.Decode(bytes.NewReader(got.Data)); err != nil || len(got.Data) >= larger || got.ContentType != "image/jpeg" {
			t.Errorf("quality %d: %d bytes of %s after %d: %v", quality, len(got.Data), got.ContentType, larger, err)
		}
		larger = len(got.Data)
	}
	want := fake.Upload{Field: "file", Name: "cat.jpg", ContentType: "image/jpeg", Size: len(original), SHA256: sum(original)}
	if got := server.Uploads()[0]; got != want {
		t.Errorf("the server got %+v, want %+v", got, want)
	}
	if got := client.Remaining(); !got.Known || got.Limit != 50 || got.Left != 47 {
		t.Errorf("got %+v, want 47 of 50 left", got)
	}
}

func TestBadQualityCostsNoRequest(t *testing.T) {
	client, server := harbortest.FreeFileTools(t)
	for _, quality := range []int{-1, 101} {
		_, err := client.CompressImage(t.Context(), text("x"), freefiletools.CompressParams{Quality: quality})
		wantError(t, err, harborkit.ErrInvalidRequest, fmt.Sprint("the quality is ", quality))
	}
	wantRequests(t, server, 0)
}

func TestCallSendsFieldsAndFiles(t *testing.T) {
	client, server := harbortest.FreeFileTools(t)
	fields := url.Values{"pages": {"3", "1"}, `a "title"`: {"line\r\n--break ✓"}}
	sent := url.Values{"pages": fields["pages"], "a %22title%22": fields[`a "title"`]}
	server.Handle("POST /merge", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseMultipartForm(1 << 20); err != nil || !reflect.DeepEqual(r.PostForm, sent) {
			t.Errorf("the server got %q, %v", r.PostForm, err)
			return
		}
		for _, header := range r.MultipartForm.File["files"] {
			file, _ := header.Open()
			_, _ = io.Copy(w, file)
		}
	}))
	got, err := client.Call(t.Context(), freefiletools.Request{Path: "/merge", Fields: fields, Files: []freefiletools.Part{
		{Field: "files", File: freefiletools.FromPath(onDisk(t, "c", []byte("one ")))},
		{Field: "files", File: freefiletools.FromReader("b", strings.NewReader("two "))},
		{Field: "files", File: text("three")},
	}})
	if err != nil || string(got.Data) != "one two three" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRefusalIsFinal(t *testing.T) {
	client, server := connect(t, freefiletools.Config{APIKey: "fft_wrong"})
	_, err := client.Call(t.Context(), echoOf(text("x")))
	wantError(t, err, harborkit.ErrUnauthorized, "POST /echo", "401")
	wantRequests(t, server, 1)
}

func TestCancelledCallIsNotBlamedOnItsFile(t *testing.T) {
	client, server := connect(t, freefiletools.Config{})
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("shutting down")
	cancel(cause)
	_, err := client.Call(ctx, echoOf(text("x")))
	if !errors.Is(err, context.Canceled) || !errors.Is(err, cause) || errors.Is(err, harborkit.ErrInvalidRequest) {
		t.Errorf("got %v", err)
	}
	wantRequests(t, server, 0)
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	for want, c := range map[string]freefiletools.Config{
		"key is empty":         {APIKey: " \n"},
		"MaxUploadBytes is -1": {APIKey: "k", MaxUploadBytes: -1},
		"MaxCacheBytes is -1":  {APIKey: "k", MaxCacheBytes: -1, CacheDir: "d"},
		"CacheDir is not":      {APIKey: "k", MaxCacheBytes: 1},
	} {
		if _, err := freefiletools.New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLargestLimitsWork(t *testing.T) {
	client, _ := connect(t, freefiletools.Config{MaxUploadBytes: math.MaxInt64, MaxCacheBytes: math.MaxInt64, CacheDir: t.TempDir()})
	got, err := client.Call(t.Context(), echoOf(freefiletools.FromReader("a", strings.NewReader("x"))))
	if err != nil || string(got.Data) != "x" || got.CacheErr != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestNewFromEnv(t *testing.T) {
	identity := func(client *freefiletools.Client, err error) string {
		must(t, err)
		return client.Identity()
	}
	t.Setenv("FFT_API_KEY", "")
	if _, err := freefiletools.NewFromEnv(freefiletools.Config{}); err == nil || !strings.Contains(err.Error(), "FFT_API_KEY") {
		t.Errorf("got %v, want the variable named", err)
	}
	t.Setenv("FFT_API_KEY", " fft_env\r\n")
	t.Setenv("FFT_BASE_URL", "https://env.invalid\n")
	if identity(freefiletools.NewFromEnv(freefiletools.Config{})) !=
		identity(freefiletools.New(freefiletools.Config{APIKey: "fft_env"}, harborkit.WithBaseURL("https://env.invalid"))) {
		t.Error("the variables were not used")
	}
	if client, _ := freefiletools.New(freefiletools.Config{APIKey: "fft_own"}); client.BaseURL() != "https://env.invalid" {
		t.Errorf("New goes to %s", client.BaseURL())
	}
	c := freefiletools.Config{APIKey: "fft_own"}
	base := harborkit.WithBaseURL("https://own.invalid")
	if identity(freefiletools.NewFromEnv(c, base)) != identity(freefiletools.New(c, base)) {
		t.Error("the variables overruled the arguments")
	}
}

func TestKeyIsNeverPrinted(t *testing.T) {
	c := freefiletools.Config{APIKey: "fft_very_secret", CacheDir: "results"}
	client, err := freefiletools.New(c)
	must(t, err)
	var out bytes.Buffer
	for _, value := range []any{c, &c, struct{ C freefiletools.Config }{c}, client} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
			fmt.Fprintf(&out, verb, value)
		}
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
	}
	if got := out.String(); strings.Contains(got, c.APIKey) || !strings.Contains(got, c.CacheDir) {
		t.Errorf("printed: %s", got)
	}
	if got, want := fmt.Sprint(client), "freefiletools client of https://freefiletools.io"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSlowToolIsGivenTime(t *testing.T) {
	for requests, opts := range map[int][]harborkit.Option{1: nil, 2: {harborkit.WithTimeout(time.Minute)}} {
		synctest.Test(t, func(t *testing.T) {
			client, server := connect(t, freefiletools.Config{}, opts...)
			server.Inject(fake.Fault{At: fake.AfterWrite, Delay: 119 * time.Second})
			echo(t, client, "x")
			wantRequests(t, server, requests)
		})
	}
}

func TestSaveToAFolderLeavesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	for _, end := range []string{"/", "/.", "/.."} {
		err := new(freefiletools.Result).Save(dir + end)
		if _, missing := os.Stat(dir); err == nil || missing == nil {
			t.Errorf("%q: got %v, and for the folder %v; want two errors", end, err, missing)
		}
	}
}

func TestSave(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "new", "folder", "cat.jpg")
	for _, content := range []string{"first version", "second"} {
		must(t, (&freefiletools.Result{Data: []byte(content)}).Save(path))
		if got, err := os.ReadFile(path); err != nil || string(got) != content {
			t.Errorf("got %q, %v", got, err)
		}
	}
	for want, path := range map[string]string{"is empty": "", "not a regular file": dir, "cat.jpg": filepath.Join(path, "below")} {
		if err := new(freefiletools.Result).Save(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
