package harbortest_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gopkg.in/dnaeon/go-vcr.v4/pkg/cassette"
	"gopkg.in/dnaeon/go-vcr.v4/pkg/recorder"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/ingest"
)

const (
	keyID, keySecret = "lhk_4f9a01c2", "s3cr3t/with+odd<chars>"
	cookie           = "c00kie-0f-the-session"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// liveEnv returns the variables that lead a recording to a server.
func liveEnv(base string) map[string]string {
	return map[string]string{
		"HARBORKIT_RECORD": "1", "LH_BASE_URL": base, "LH_KEY_ID": keyID, "LH_KEY_SECRET": keySecret,
		"FFT_BASE_URL": base, "FFT_API_KEY": fake.APIKey,
		"LH_INGEST_URL": base + fake.IngestPath, "LH_INGEST_SECRET": fake.IngestSecret, "LH_INGEST_SIGNING_KEY": "the-signing-key",
	}
}

func liveLinkHarbor() *fake.LinkHarbor {
	return fake.NewLinkHarbor(fake.LinkHarborConfig{KeyID: keyID, KeySecret: keySecret})
}

// recordAndReplay runs test against service on loopback, and again with no server and no credentials.
// The server sets a cookie and echoes credentials, none of which may reach the cassette, which it returns.
func recordAndReplay(t *testing.T, service http.Handler, test func(t *testing.T, file string)) string {
	var mu sync.Mutex
	secrets := []string{keyID, "s3cr3t", cookie, fake.APIKey, fake.IngestSecret, "the-signing-key", filepath.Base(fake.IngestPath)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: cookie, Path: "/"})
		for _, name := range []string{"Authorization", "X-Api-Key", "X-Linkharbor-Signature"} {
			if value := strings.TrimPrefix(strings.TrimPrefix(r.Header.Get(name), "Bearer "), "sha256="); value != "" {
				w.Header().Add("X-Debug", "saw "+value)
				mu.Lock()
				secrets = append(secrets, value)
				mu.Unlock()
			}
		}
		service.ServeHTTP(w, r)
	}))
	file := filepath.Join(t.TempDir(), "testdata", "cassette.yaml")
	t.Run("record", func(t *testing.T) {
		for name, value := range liveEnv(server.URL) {
			t.Setenv(name, value)
		}
		test(t, file)
	})
	server.Close()
	t.Run("replay", func(t *testing.T) {
		for name := range liveEnv("") {
			t.Setenv(name, "")
		}
		test(t, file)
	})
	data, err := os.ReadFile(file)
	must(t, err)
	for _, secret := range secrets {
		if bytes.Contains(data, []byte(secret)) {
			t.Errorf("the cassette holds %q:\n%s", secret, data)
		}
	}
	return string(data)
}

func TestReplayOfACollection(t *testing.T) {
	type link struct{ ID, Slug string }
	server := liveLinkHarbor()
	server.Collection("/links").Paginate(1, fake.PageByLink)
	server.Inject(fake.Fault{At: fake.AfterWrite, Status: 502})
	recordAndReplay(t, server, func(t *testing.T, file string) {
		harbortest.ReplayLinkHarbor(t, file, func(t *testing.T, lh *harborkit.LinkHarbor) {
			links := harborkit.NewCollection[link](lh, harborkit.Routes{Path: "/links", Key: "slug"})
			for _, slug := range []string{"shop", "blog"} {
				_, err := links.Create(t.Context(), map[string]string{"slug": slug})
				must(t, err)
			}
			if all, err := links.List(t.Context()); err != nil || fmt.Sprint(all) != "[{rec_1 shop} {rec_2 blog}]" {
				t.Errorf("got %v, %v", all, err)
			}
		}, harborkit.WithBackoff(time.Millisecond, time.Millisecond))
	})
}

func TestReplayTakesNoRealTime(t *testing.T) {
	server := liveLinkHarbor()
	server.Inject(fake.Fault{Status: 503})
	recordAndReplay(t, server, func(t *testing.T, file string) {
		backoff := map[bool]time.Duration{true: time.Millisecond, false: time.Hour}[os.Getenv("HARBORKIT_RECORD") == "1"]
		harbortest.ReplayLinkHarbor(t, file, func(t *testing.T, lh *harborkit.LinkHarbor) {
			start := time.Now()
			listPages(t, lh)
			if time.Since(start) < backoff {
				t.Error("the 503 was not retried")
			}
		}, harborkit.WithBackoff(backoff, backoff), harborkit.WithJitter(0))
	})
}

func TestNoSecretInABodyReachesTheCassette(t *testing.T) {
	server := liveLinkHarbor()
	server.Handle("/hooks/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("X-Refresh-Token", "leak-1")
		w.Header().Set("Location", "/files/1?sig=leak-2")
		body := gzip.NewWriter(w)
		_ = json.NewEncoder(body).Encode(map[string]any{
			"echo":   []string{r.Header.Get("Authorization"), keyID, keySecret, url.QueryEscape(keySecret), cookie, "leak-3-is-long"},
			"secret": "leak-3-is-long", "nested": map[string]any{"accessTokens": []string{"leak-4", "leak-5"}},
			"url": "https://files.invalid/a?b=1&X-Amz-Signature=leak-6", "next_page_token": "kept-cursor", "title": "kept-title",
			"previous_secret": "leak-a", "nextApiKey": "leak-b", "secret_value": "leak-c", "jwt": "leak-d", "session_id": "leak-e",
			"credentials": map[string]any{"list": []any{map[string]string{"value": "leak-f", "until": "2030-01-02T03:04:05Z"}}},
			"payload":     `{"token":"leak-g"}`, "back": "https://app.invalid/#access_token=leak-h", "database": "redis://me:leak-i@db.invalid",
			"headers":   []map[string]string{{"name": "Authorization", "value": "Bearer leak-0123456789abcdef"}},
			"secretary": "kept-secretary", "token_type": "kept-type", "about": "Bearer kept-news",
		})
		_ = body.Close()
	}))
	server.Handle("/latin", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"name":"caf` + "\xe9" + `","secret":"leak-j"}`))
	}))
	tape := recordAndReplay(t, server, func(t *testing.T, file string) {
		harbortest.ReplayLinkHarbor(t, file, func(t *testing.T, lh *harborkit.LinkHarbor) {
			var latin struct{ Secret string }
			must(t, lh.Do(t.Context(), "GET", "/latin", nil, &latin, harborkit.Query(url.Values{"user[password]": {"leak-k"}})))
			if os.Getenv("HARBORKIT_RECORD") == "" && latin.Secret != "REDACTED" { // The file holds this body in base64.
				t.Errorf("the cassette holds %q", latin.Secret)
			}
			var hook struct{ Secret string }
			must(t, lh.Do(t.Context(), "POST", "/hooks/?api_key=leak-7", map[string]string{"password": "leak-8"}, &hook,
				harborkit.Header("X-Own", "leak-9"), harborkit.Header("Accept-Encoding", "gzip")))
			must(t, lh.Do(t.Context(), "PUT", "/hooks/"+hook.Secret, harborkit.Form{Fields: url.Values{"token": {"leak-10"}}}, nil))
		})
	})
	if strings.Contains(tape, "leak") || strings.Count(tape, "kept-") != 2*5 || !strings.Contains(tape, "2030-01-02") {
		t.Errorf("the cassette is:\n%s", tape)
	}
}

func TestReplayOfSignedEvents(t *testing.T) {
	recordAndReplay(t, fake.NewIngest(fake.IngestConfig{SigningKey: "the-signing-key"}), func(t *testing.T, file string) {
		harbortest.ReplayIngest(t, file, func(t *testing.T, c *ingest.Client) {
			for n := range int64(2) {
				if receipt, err := c.Send(t.Context(), ingest.Event{Name: "joined"}); err != nil || receipt.Number != n+1 {
					t.Errorf("got %+v, %v", receipt, err)
				}
			}
		})
	})
}

func TestReplayOfAnUpload(t *testing.T) {
	var photo bytes.Buffer
	must(t, jpeg.Encode(&photo, image.NewGray(image.Rect(0, 0, 64, 64)), nil))
	var results [][]byte
	recordAndReplay(t, fake.NewFreeFileTools(fake.FreeFileToolsConfig{}), func(t *testing.T, file string) {
		harbortest.ReplayFreeFileTools(t, file, func(t *testing.T, c *freefiletools.Client) {
			result, err := c.CompressImage(t.Context(), freefiletools.FromBytes("cat.jpg", photo.Bytes()), freefiletools.CompressParams{Quality: 10})
			must(t, err)
			results = append(results, result.Data)
		})
	})
	if len(results) != 2 || len(results[0]) == 0 || !bytes.Equal(results[0], results[1]) {
		t.Errorf("the results are %q", results)
	}
}

// The helpers take a *testing.T, so their failures are seen from another process.
func TestCassetteFailures(t *testing.T) {
	if file := os.Getenv("CHILD_CASSETTE"); file != "" {
		harbortest.ReplayLinkHarbor(t, file, func(t *testing.T, lh *harborkit.LinkHarbor) {
			for slug := range strings.FieldsSeq(os.Getenv("CHILD_SLUGS")) {
				_ = lh.Do(t.Context(), "POST", "/links", map[string]string{"slug": slug}, nil)
			}
			_ = lh.Do(t.Context(), "POST", "/links?ref=test", map[string]string{"passcode": "1234", "note": "", "at": "2030-01-02T03:04:05Z"}, nil)
		})
		return
	}
	service := liveLinkHarbor()
	file := filepath.Join(t.TempDir(), "links.yaml")
	service.Collection("/links")
	server := httptest.NewServer(service)
	defer server.Close()
	child := func(record, slugs, failure string) (printed string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestCassetteFailures$")
		for name, value := range liveEnv(server.URL) {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		cmd.Env = append(cmd.Env, "HARBORKIT_RECORD="+record, "CHILD_CASSETTE="+file, "CHILD_SLUGS="+slugs, "GORACE=atexit_sleep_ms=0")
		out, err := cmd.CombinedOutput()
		if (err != nil) != (failure != "") || !strings.Contains(strings.Join(strings.Fields(string(out)), " "), failure) {
			t.Errorf("want the failure %q; got %v:\n%s", failure, err, out)
		}
		return string(out)
	}
	child("", "shop", "record it with HARBORKIT_RECORD=1")
	printed := child("1", "blog shop", "")
	if !strings.Contains(printed, "links.yaml keeps the text of these fields: id, ref, slug\n") {
		t.Errorf("the recording printed:\n%s", printed)
	}
	child("", "shops", `POST /links {"slug":"shops"} the nearest is: POST /links {"slug":"shop"}`)
	child("", "shop shop", "has been replayed already")
	service.Inject(fake.Fault{Drop: true})
	child("1", "news", "got no whole response")
	requests := service.Stats().Requests
	child("", "shop blog", "") // The failed recording has left the cassette alone.
	if service.Stats().Requests != requests {
		t.Error("a replay has used the network")
	}
}

// echoServer responds to each request under /echo with its body.
func echoServer() *fake.LinkHarbor {
	server := liveLinkHarbor()
	server.Handle("/echo/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Door-Word", r.URL.Query().Get("door_word"))
		_, _ = io.Copy(w, r.Body)
	}))
	return server
}

func TestCodesWebhooksAndNamedValuesAreRedacted(t *testing.T) {
	const record = `{
		"passcode": "leak-1", "access_code": "leak-2", "recoveryCodes": ["leak-3"], "pin": 4915726, "door_pin": "leak-4",
		"webhook_url": "https://hooks.invalid/leak-5", "note": "posts to https://hooks.invalid/leak-5",
		"slackWebhookURL": "https://hooks.invalid/leak-6", "brace": "kept-{",
		"slack_webhook": "https://hooks.invalid/leak-b", "webhooks": [{"url": "https://hooks.invalid/leak-c", "event": "kept-event"}],
		"headers": [
			{"name": "Authorization", "value": "Token leak-7"}, {"value": "leak-8}", "key": "X-Api-Key"},
			{"name": "Accept", "value": "kept-accept"}, ["Proxy", "Basic bWU6bGVhay05"]
		],
		"plan": "Basic kept-subscription", "country_code": "kept-no", "code": "kept-short", "spin": "kept-spin", "max_tokens": 8675309
	}`
	tape := recordAndReplay(t, echoServer(), func(t *testing.T, file string) {
		harbortest.ReplayLinkHarbor(t, file, func(t *testing.T, lh *harborkit.LinkHarbor) {
			var got struct{ Pin int }
			must(t, lh.Do(t.Context(), "POST", "/echo/?passcode=leak-a", json.RawMessage(record), &got))
		})
	})
	for _, secret := range []string{"leak", "4915726", "bWU6bGVhay05"} {
		if strings.Contains(tape, secret) {
			t.Errorf("the cassette holds %q:\n%s", secret, tape)
		}
	}
	if strings.Count(tape, "kept-") != 2*7 || strings.Count(tape, "8675309") != 2 {
		t.Errorf("the cassette has lost ordinary values:\n%s", tape)
	}
}

func TestATestNamesMoreFieldsToRedact(t *testing.T) {
	const record = `{"owner": {"Tax ID": "leak-1", "door_word": "leak-2-is-long", "locker": [4915726]}, "about": "kept leak-2-is-long"}`
	tape := recordAndReplay(t, echoServer(), func(t *testing.T, file string) {
		c := harbortest.Cassette{File: file, Redact: []string{"tax id", "door_word", "Door-Word", "locker"}}
		c.ReplayLinkHarbor(t, func(t *testing.T, lh *harborkit.LinkHarbor) {
			query := harborkit.Query(url.Values{"door_word": {"leak-3"}, "owner[locker]": {"leak-4"}})
			must(t, lh.Do(t.Context(), "POST", "/echo/", json.RawMessage(record), nil, query))
		})
	})
	if strings.Contains(tape, "leak") || strings.Contains(tape, "4915726") || strings.Count(tape, "kept REDACTED") != 2 {
		t.Errorf("the cassette is:\n%s", tape)
	}
}

func TestACassetteThatWasRecordedWithLessRedactionStillReplays(t *testing.T) {
	const body = `{"about":"opensesame","passcode":"opensesame"}`
	file := filepath.Join(t.TempDir(), "old.yaml")
	must(t, os.WriteFile(file, []byte(`---
version: 2
interactions:
    - request: {method: POST, url: "https://harbor.invalid/links?access_code=1234", body: '`+body+`'}
      response: {code: 200, body: '`+body+`'}
`), 0o600))
	harbortest.ReplayLinkHarbor(t, file, func(t *testing.T, lh *harborkit.LinkHarbor) {
		var got struct{ Passcode string }
		if err := lh.Do(t.Context(), "POST", "/links?access_code=1234", json.RawMessage(body), &got); err != nil || got.Passcode != "opensesame" {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

// The manual says which matcher this takes.
func TestGoVCRReplaysOurCassettesByMethodAndURL(t *testing.T) {
	const name = "../examples/unittest/testdata/links"
	tape, err := cassette.Load(name)
	must(t, err)
	first := tape.Interactions[0].Request
	post := func(opts ...recorder.Option) error {
		replayer, err := recorder.New(name, append(opts, recorder.WithMode(recorder.ModeReplayOnly))...)
		must(t, err)
		resp, err := replayer.GetDefaultClient().Post(first.URL, "application/json", strings.NewReader(first.Body))
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
	if err := post(); !errors.Is(err, cassette.ErrInteractionNotFound) {
		t.Errorf("with the default matcher, got %v", err)
	}
	must(t, post(recorder.WithMatcher(func(r *http.Request, recorded cassette.Request) bool {
		return r.Method == recorded.Method && r.URL.String() == recorded.URL
	})))
}
