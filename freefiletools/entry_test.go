package freefiletools_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
)

// Users' caches hold these formats. They must never change.
const (
	goldenName     = "e88adbab15e70d7ca448881f4c69dbf95f2bec30b51e67c0d942a28929b62bb3.result"
	goldenCallName = "66b1756711c7da18d19b713d5dbea7e8dc5876dd1de1ec1e88cdfd34041d3a31.result"
	goldenHTMLName = "a79ca284e10585203409a6f81f6f48044297c5a6487c3720b456a97c9b90b6e3.result"
	goldenEntry    = "harborkit-result 1 b0173442416d05325f07101ce7fad20751b170661e505401557b0585efb41e1e\nimage/jpeg\nout\nput"
)

var goldenFile = freefiletools.FromBytes("a.jpg", []byte("input"))

func TestCacheWritesTheGoldenFormat(t *testing.T) {
	dir := t.TempDir()
	client := harbortest.FreeFileToolsFor(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "image/jpeg")
		_, _ = io.WriteString(w, "out\nput")
	}), freefiletools.Config{CacheDir: dir})

	_, err := client.CompressImage(t.Context(), goldenFile, freefiletools.CompressParams{Quality: 80})
	must(t, err)
	req := echoOf(goldenFile)
	for _, req.AllowHTML = range []bool{false, true} {
		_, err = client.Call(t.Context(), req)
		must(t, err)
	}
	for _, name := range []string{goldenName, goldenCallName, goldenHTMLName} {
		if got := entries(t, dir); !slices.Contains(got, filepath.Join(dir, name)) {
			t.Errorf("%s is not among %q", name, got)
		}
	}
	if got, err := os.ReadFile(filepath.Join(dir, goldenName)); err != nil || string(got) != goldenEntry {
		t.Errorf("the entry is %q, %v", got, err)
	}
}

func TestCacheReadsTheGoldenFormat(t *testing.T) {
	client, server := connect(t, freefiletools.Config{CacheDir: filepath.Dir(onDisk(t, goldenName, []byte(goldenEntry)))})
	got, err := client.CompressImage(t.Context(), goldenFile, freefiletools.CompressParams{Quality: 80})
	if err != nil || string(got.Data) != "out\nput" || got.ContentType != "image/jpeg" || !got.Cached {
		t.Errorf("got %+v, %v", got, err)
	}
	wantRequests(t, server, 0)
}
