package freefiletools_test

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
)

func entries(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*.result"))
	must(t, err)
	return paths
}

func TestSecondRunMakesNoRequest(t *testing.T) {
	config := freefiletools.Config{CacheDir: filepath.Join(t.TempDir(), "made", "when needed")}
	server := newServer(fake.FreeFileToolsConfig{})
	run := func(name string) (results []*freefiletools.Result) {
		client := harbortest.FreeFileToolsFor(t, server, config)
		for side := range 3 {
			file := freefiletools.FromPath(onDisk(t, name, photo(8+side)))
			got, err := client.CompressImage(t.Context(), file, freefiletools.CompressParams{Quality: 80})
			must(t, err)
			results = append(results, got)
		}
		return results
	}
	first := run("a.jpg")
	for i, got := range run("renamed.jpg") {
		if first[i].Cached || !got.Cached || !bytes.Equal(got.Data, first[i].Data) || got.ContentType != "image/jpeg" {
			t.Errorf("got %+v, and then %+v", first[i], got)
		}
	}
	wantRequests(t, server, 3)
	for _, path := range append(entries(t, config.CacheDir), config.CacheDir) {
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
}

func TestCacheIsOffUnlessAskedFor(t *testing.T) {
	client, server := connect(t, freefiletools.Config{})
	echo(t, client, "x")
	echo(t, client, "x")
	wantRequests(t, server, 2)
}

func TestEveryPartOfACallIsInItsKey(t *testing.T) {
	config := freefiletools.Config{CacheDir: t.TempDir()}
	client, server := connect(t, config)
	type request = freefiletools.Request
	another := freefiletools.Part{Field: "more", File: text("x")}
	changes := []func(*request){
		func(*request) {},
		func(r *request) { r.Path += "?v=2" },
		func(r *request) { r.AllowHTML = true },
		func(r *request) { r.Fields = url.Values{"a": {"bc"}} },
		func(r *request) { r.Fields = url.Values{"ab": {"c"}} },
		func(r *request) { r.Fields = url.Values{"a": {"b", "c"}} },
		func(r *request) { r.Fields = url.Values{"a": {"c", "b"}} },
		func(r *request) { r.Files[0].File = text("y") },
		func(r *request) { r.Files[0].File = freefiletools.FromBytes("b.txt", []byte("x")) },
		func(r *request) { r.Files = append(r.Files, another) },
		func(r *request) { r.Files = append(r.Files, r.Files[0]) },
	}
	for _, cached := range []bool{false, true} {
		for i, change := range changes {
			req := echoOf(text("x"))
			change(&req)
			if got, err := client.Call(t.Context(), req); err != nil || got.Cached != cached {
				t.Errorf("change %d: got %+v, %v; want Cached %v", i, got, err, cached)
			}
		}
	}
	if echo(t, harbortest.FreeFileToolsFor(t, server, config, harborkit.WithBaseURL("https://other.invalid")), "x").Cached {
		t.Error("another base URL got the stored result")
	}
}

func TestDamagedEntryIsAMissAndIsReplaced(t *testing.T) {
	dir := t.TempDir()
	client, _ := connect(t, freefiletools.Config{CacheDir: dir})
	echo(t, client, "content")
	path := entries(t, dir)[0]
	entry, err := os.ReadFile(path)
	must(t, err)
	for name, damaged := range map[string]string{
		"empty":         "",
		"cut":           string(entry[:len(entry)-1]),
		"longer":        string(entry) + "x",
		"edited":        strings.Replace(string(entry), "content", "CONTENT", 1),
		"other type":    strings.Replace(string(entry), "text/plain", "image/jpeg", 1),
		"newer version": strings.Replace(string(entry), "result 1", "result 2", 1),
		"another's":     goldenEntry,
	} {
		must(t, os.WriteFile(path, []byte(damaged), 0o600))
		if echo(t, client, "content").Cached || !echo(t, client, "content").Cached {
			t.Errorf("%s: want a miss, and then a hit", name)
		}
	}
}

func TestFailureIsNotStored(t *testing.T) {
	client, server := connect(t, freefiletools.Config{CacheDir: t.TempDir()})
	server.Inject(fake.Fault{Status: 200, Body: "<html>Sign in"})
	_, err := client.Call(t.Context(), echoOf(text("x")))
	wantError(t, err, harborkit.ErrBadResponse)
	echo(t, client, "x")
}

func TestResultOutlivesACacheThatCannotTakeIt(t *testing.T) {
	for want, config := range map[string]freefiletools.Config{
		"a-file":               {CacheDir: onDisk(t, "a-file", nil)},
		"MaxCacheBytes is 100": {CacheDir: t.TempDir(), MaxCacheBytes: 100},
	} {
		client, _ := connect(t, config)
		if err := echo(t, client, "x").CacheErr; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCacheDropsWhatWasUnusedLongest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := connect(t, freefiletools.Config{CacheDir: t.TempDir(), MaxCacheBytes: 3500})
		var hits string
		for letter := range strings.SplitSeq("abcadacdb", "") { // There is room for three.
			time.Sleep(time.Minute)
			if echo(t, client, strings.Repeat(letter, 1000)).Cached {
				hits += letter
			}
		}
		if hits != "aacd" {
			t.Errorf("the hits were %q", hits)
		}
	})
}

func TestCacheRemovesOnlyItsOwnLeftovers(t *testing.T) {
	dir := t.TempDir()
	kept := map[string]bool{
		".harborkit-0123456789abcdef.tmp": false, // A killed write's.
		".harborkit-fedcba9876543210.tmp": true,  // A write under way.
		"holiday.result":                  true,
	}
	for name := range kept {
		must(t, os.Mkdir(filepath.Join(dir, name), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name, "part"), []byte("x"), 0o600))
	}
	kept["notes.result"] = true
	must(t, os.WriteFile(filepath.Join(dir, "notes.result"), make([]byte, 1000), 0o600))
	for _, name := range []string{".harborkit-0123456789abcdef.tmp", "holiday.result", "notes.result"} {
		must(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-time.Hour)))
	}
	client, _ := connect(t, freefiletools.Config{CacheDir: dir, MaxCacheBytes: 500})
	echo(t, client, "x")
	for name, want := range kept {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: got %v, want kept: %v", name, err, want)
		}
	}
}

// Clients share only the folder, as processes do.
func TestClientsShareASmallCache(t *testing.T) {
	config := freefiletools.Config{CacheDir: t.TempDir(), MaxCacheBytes: 3500}
	server := newServer(fake.FreeFileToolsConfig{Limit: 1000})
	var clients sync.WaitGroup
	for range 6 {
		client := harbortest.FreeFileToolsFor(t, server, config)
		clients.Go(func() {
			for i := range 10 {
				if err := echo(t, client, fmt.Sprintf("%01000d", i%5)).CacheErr; err != nil && runtime.GOOS != "windows" {
					t.Error(err) // Windows cannot replace a file that is being read.
				}
			}
		})
	}
	clients.Wait()
	if files, err := os.ReadDir(config.CacheDir); err != nil || len(files) > 3 {
		t.Errorf("the cache holds %v, %v", files, err)
	}
}

func TestResultStoredDuringTheWaitSavesTheRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := freefiletools.Config{CacheDir: t.TempDir()}
		waiting, server := connect(t, config)
		server.Inject(fake.Fault{Status: 429, RetryAfter: time.Hour})
		other := harbortest.FreeFileToolsFor(t, server, config)
		time.AfterFunc(time.Minute, func() { echo(t, other, "x") })
		if !echo(t, waiting, "x").Cached {
			t.Error("the stored result was not used")
		}
		wantRequests(t, server, 2)
	})
}
