package main

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/redistest"
)

func TestHelpVersionAndCompletion(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, name := range []string{"doctor", "pages", "api", "limits", "ingest", "run", "compress", "proxy", "fake"} {
			r.run(exitOK, name+" --help").shows("Examples:\n  harborkit " + name)
		}
		r.run(exitOK, "--version").prints("harborkit version " + version() + "\n")
		r.run(exitOK, "completion bash").shows("__start_harborkit")
		r.run(exitOK, "__complete api P").shows("PATCH")
	})
}

func TestBadUsageSendsNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("calls.jsonl", posts(1))
		r.write("latin.json", "\"caf\xe9\"")
		r.write("huge.json", strings.Repeat(" ", 4<<20+1))
		for line, want := range map[string]string{
			"pagse":                                   "Did you mean this?",
			"completion bogus":                        `unknown command "bogus"`,
			"completion":                              "SHELL is missing",
			"run calls.jsonl --arrived 1":             "line 1 cannot be marked as arrived: it is not unknown",
			"run calls.jsonl --arrived 2":             "no call begins on it",
			"run calls.jsonl --arrived 1 --restart":   "arrived restart",
			"pages extra":                             `unexpected argument "extra"`,
			"pages --key x":                           "See 'harborkit pages --help'",
			"pages --max-wait -1s":                    "--max-wait",
			"api GET":                                 "PATH is missing",
			"api PSOT /a":                             `the method "PSOT"`,
			"api GET /a/../b":                         `".." segment`,
			"api POST /a -d {":                        "not valid JSON",
			"api POST /a -d ":                         "the body is empty",
			"api POST /a -f latin.json":               "not UTF-8",
			"api POST /a -f huge.json":                "limit of 4 MiB",
			"api POST /a -d 1 -f -":                   "data file",
			"ingest":                                  "there is no event",
			`ingest -d {"evnt":"a"}`:                  "evnt: unknown field",
			"run gone.jsonl":                          "gone.jsonl",
			"run .":                                   "is a folder",
			"run -":                                   "--journal",
			"run calls.jsonl --workers 0":             "--workers",
			"run calls.jsonl --responses calls.jsonl": "would write into calls.jsonl",
			"run calls.jsonl --responses no/such":     "saving responses",
			"run calls.jsonl --journal calls.jsonl":   "not a journal",
			"run calls.jsonl --journal calls.jsonl/j": "keep the journal elsewhere",
			"compress .":                              `"out" not set`,
			"compress . -o out":                       "no images",
			"compress . -o .":                         "both an input and the output folder",
			"compress . -o out --quality 0":           "--quality",
		} {
			r.run(exitUsage, line).prints("").says(want)
		}
		if n := r.harbor.Stats().Requests + r.files.Stats().Requests + r.cards.Stats().Requests; n > 0 || r.read("calls.jsonl") != posts(1) {
			r.Errorf("%d requests were sent, or the calls file has changed", n)
		}
	})
}

func TestBadCredentials(t *testing.T) {
	for _, tc := range []struct{ variable, line string }{
		{"LH_KEY_SECRET", "pages"}, {"LH_KEY_SECRET", "limits"}, {"LH_KEY_SECRET", "run calls.jsonl"},
		{"LH_INGEST_SECRET", "ingest --event a"}, {"FFT_API_KEY", "compress a.jpg -o out"},
	} {
		t.Run(tc.line, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.write("calls.jsonl", posts(3))
				r.write("a.jpg", photo(1, 16))
				wrong := "fft_" + strings.Repeat("x", 60)
				t.Setenv(tc.variable, wrong)
				r.run(exitUsage, tc.line).says("401").hides(wrong)
				t.Setenv(tc.variable, "")
				r.run(exitUsage, tc.line).says(tc.variable)
			})
		})
	}
}

func TestTryLater(t *testing.T) {
	withRig(t, func(r *rig) {
		r.harbor.Inject(fake.Fault{Status: http.StatusServiceUnavailable, Times: 5})
		r.run(exitTryLater, "pages").says("503")
		r.write("calls.jsonl", strings.Repeat(`{"method":"PUT","path":"/a"}`+"\n", 2))
		r.harbor.Inject(fake.Fault{Path: "/a", Status: http.StatusServiceUnavailable, Times: 5})
		r.run(exitTryLater, "run calls.jsonl").shows("1 failed, 1 blocked").says("To resume")
		r.harbor.Inject(fake.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Minute})
		r.run(exitTryLater, "pages --max-wait 5s").says("429")
		r.run(exitOK, "pages").says("rate limited: waiting")
		r.harbor.LockOut(time.Hour)
		r.run(exitTryLater, "pages --store none").says("api_key_locked")
	})
}

func TestRunsShareATokenUnlessTheyCannot(t *testing.T) {
	withRig(t, func(r *rig) {
		exchanges := func(want int, line string) output {
			r.Helper()
			before := r.harbor.Stats().Exchanges
			r.run(exitOK, line)
			o := r.run(exitOK, line)
			if got := r.harbor.Stats().Exchanges - before; got != want {
				r.Errorf("%s, twice: %d exchanges, want %d", line, got, want)
			}
			return o
		}
		exchanges(1, "pages")
		t.Setenv("HARBORKIT_STORE", "none")
		exchanges(2, "pages")
		exchanges(1, "pages --store folder")
		for _, name := range []string{"HARBORKIT_STORE", "HARBORKIT_CACHE_DIR", "HOME", "XDG_CACHE_HOME", "LocalAppData"} {
			t.Setenv(name, "")
		}
		exchanges(2, "pages").says("warning: with no cache folder")
	})
}

func TestAStoresPasswordIsNeverPrinted(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, url := range []string{
			"redis://:sesame@127.0.0.1:1/x", "redis://:sesame/1@127.0.0.1:1", "redis://:1#sesame@127.0.0.1:1",
			"redis://:sesame%@127.0.0.1:1", "reddis://:sesame@127.0.0.1:1", ":sesame@127.0.0.1:1",
		} {
			r.run(exitUsage, "pages --store "+url).says("not valid").hides("sesame")
		}
		r.run(exitUsage, "pages redis://:sesame@127.0.0.1:1").hides("sesame")
		t.Setenv("HARBORKIT_STORE", "redis://:sesame@127.0.0.1:1")
		r.run(exitOK, "--help").hides("sesame")
	})
}

func TestRedisStore(t *testing.T) {
	redis := redistest.Start(t)
	r := newRig(t)
	server := httptest.NewServer(r.handler())
	defer server.Close()
	setEnvironment(t, server.URL)

	t.Setenv("HARBORKIT_STORE", "redis://"+redis.Addr())
	r.run(exitOK, "pages")
	if keys, err := redis.Client().Keys(t.Context(), "harborkit:*").Result(); len(keys) == 0 {
		t.Errorf("Redis holds nothing: %v", err)
	}
	redis.Stop()
	r.run(exitOK, "pages --store redis://:sesame@"+redis.Addr()).says("the store has failed").hides("sesame")
}

func TestEveryCommandWorksWithWhatFakePrints(t *testing.T) {
	setEnvironment(t, "http://127.0.0.1:1")
	serving, r := newRig(t), newRig(t)
	printed, w := io.Pipe()
	serving.stdout = w
	var running sync.WaitGroup
	running.Go(func() {
		defer w.Close() //nolint:errcheck // It cannot fail.
		serving.run(exitOK, "fake --json --page-size 1").says("illustration", "429s: 0. Token exchanges: 1. Records: 2.")
	})
	defer running.Wait()
	defer func() { serving.signals <- os.Interrupt }()

	variables, err := bufio.NewReader(printed).ReadString('\n')
	r.must(err)
	for name, value := range decode[map[string]string](t, variables) {
		t.Setenv(name, value)
	}
	r.write("calls.jsonl", posts(2))
	r.write("a.jpg", photo(1, 16))
	for _, line := range []string{"pages", "run calls.jsonl", "api GET " + demoPath, "ingest --event a", "compress a.jpg -o out", "limits"} {
		r.run(exitOK, line)
	}
	r.run(exitOK, "api GET "+demoPath).shows(`"has_more": true`)
	for _, paging := range []string{"", " --cursor next_cursor:cursor", " --page-param page", " --offset-param offset"} {
		r.run(exitOK, "list "+demoPath+paging).shows(`"n":1`, `"n":2`)
	}
}
