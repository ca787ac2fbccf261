package ingest_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/ingest"
	"github.com/harborkit/harborkit/internal/callctx"
)

var ping = ingest.Event{Name: "ping"}

func send(t *testing.T, client *ingest.Client, e ingest.Event) ingest.Receipt {
	t.Helper()
	receipt, err := client.Send(t.Context(), e)
	if err != nil {
		t.Fatal(err)
	}
	return receipt
}

func TestReceipt(t *testing.T) {
	client, _ := harbortest.Ingest(t)
	event := ingest.Event{Name: "Player Joined", ID: "join-1"}
	want := ingest.Receipt{ID: "join-1", Number: 1, Name: "player_joined"}
	if got := send(t, client, event); got != want {
		t.Errorf("first: %+v, want %+v", got, want)
	}
	want.Duplicate = true
	if got := send(t, client, event); got != want {
		t.Errorf("repeat: %+v, want %+v", got, want)
	}
}

func TestRetryNeverPushesTwice(t *testing.T) {
	for name, tc := range map[string]struct {
		fault     fake.Fault
		duplicate bool
		wait      time.Duration
	}{
		"429":              {fake.Fault{Status: 429, RetryAfter: time.Minute}, false, time.Minute},
		"429 with no ask":  {fake.Fault{Status: 429}, false, 5 * time.Second},
		"503":              {fake.Fault{Status: 503}, false, time.Second / 2},
		"broken upload":    {fake.Fault{At: fake.MidUpload, Drop: true}, false, time.Second / 2},
		"502 once taken":   {fake.Fault{At: fake.AfterWrite, Status: 502}, true, time.Second / 2},
		"lost response":    {fake.Fault{At: fake.AfterWrite, Drop: true}, true, time.Second / 2},
		"cut-off response": {fake.Fault{At: fake.MidAnswer, Drop: true}, true, time.Second / 2},
		"stalled response": {fake.Fault{At: fake.AfterWrite, Delay: time.Hour}, true, 30*time.Second + time.Second/2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := fake.NewIngest(fake.IngestConfig{SigningKey: "key"})
				client := harbortest.IngestFor(t, server, ingest.Config{SigningKey: "key"}, harborkit.WithJitter(0))
				server.Inject(tc.fault)

				start := time.Now()
				receipt := send(t, client, ping)
				if events := server.Events(); len(events) != 1 || events[0].ID != receipt.ID {
					t.Errorf("events %+v, want one with the id %q", events, receipt.ID)
				}
				if receipt.Duplicate != tc.duplicate || time.Since(start) != tc.wait {
					t.Errorf("duplicate %v after %v, want %v after %v", receipt.Duplicate, time.Since(start), tc.duplicate, tc.wait)
				}
			})
		})
	}
}

func TestFailedSendCanBeRepeatedUnderItsID(t *testing.T) {
	client, server := harbortest.Ingest(t, harborkit.WithMaxRetries(0))
	server.Inject(fake.Fault{At: fake.AfterWrite, Drop: true})
	receipt, err := client.Send(t.Context(), ping)
	if !errors.Is(err, harborkit.ErrNetwork) {
		t.Fatalf("got %v, want ErrNetwork", err)
	}
	if again := send(t, client, ingest.Event{Name: "ping", ID: receipt.ID}); !again.Duplicate {
		t.Errorf("the server took the event twice: %+v", server.Events())
	}
}

func TestCrowdLosesNoEventToALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fake.NewIngest(fake.IngestConfig{Limit: 20})
		client := harbortest.IngestFor(t, server, ingest.Config{})
		var workers sync.WaitGroup
		for range 8 {
			workers.Go(func() {
				for range 25 {
					if _, err := client.Send(t.Context(), ping); err != nil {
						t.Error(err)
					}
				}
			})
		}
		workers.Wait()
		if got := len(server.Events()); got != 200 {
			t.Errorf("%d events, want 200, each with an id of its own", got)
		}
	})
}

func TestBulkItemLendsItsID(t *testing.T) {
	client, server := harbortest.Ingest(t)
	for _, item := range []string{"a", "b", "a"} { // The second run of "a" repeats the first.
		ctx := callctx.WithSeed(t.Context(), item)
		for _, e := range []ingest.Event{ping, ping, {Name: "ping", ID: "own"}} {
			if _, err := client.Send(ctx, e); err != nil {
				t.Fatal(err)
			}
		}
	}
	if events := server.Events(); len(events) != 5 || events[2].ID != "own" {
		t.Errorf("events %+v, want two for each item, and the one with its own id", events)
	}
}

func TestRequestOnTheWire(t *testing.T) {
	const body = `{"event":"a<b","event_id":"1"}`
	for signature, key := range map[string]string{
		"": "",
		"sha256=811af9a003324646c764b63bafcb254904a2628e2fbe8a12c329bab91318089c": " key \n",
	} {
		server := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			sent, _ := io.ReadAll(r.Body)
			h := r.Header
			got := []string{r.Method, r.RequestURI, h.Get("Content-Type"), h.Get("Authorization"), h.Get("X-LinkHarbor-Signature"), string(sent)}
			want := []string{"POST", "/v1/ingest/a%2Fb", "application/json", "Bearer secret", signature, body}
			if !slices.Equal(got, want) {
				t.Errorf("got  %q\nwant %q", got, want)
			}
			fmt.Fprint(w, `{"ok": true, "event_id": 9007199254740993}`)
		})
		config := ingest.Config{URL: " https://linkharbor.invalid/v1/ingest/a%2Fb/\n", Secret: "secret\r\n", SigningKey: key}
		if got := send(t, harbortest.IngestFor(t, server, config), ingest.Event{Name: "a<b", ID: "1"}); got.Number != 9007199254740993 {
			t.Errorf("number %d lost digits", got.Number)
		}
	}
}

func TestUnauthorizedIsFinal(t *testing.T) {
	for code, config := range map[string]ingest.Config{
		harborkit.CodeInvalidSecret:    {Secret: "wrong", SigningKey: "key"},
		harborkit.CodeSignatureInvalid: {SigningKey: "wrong"},
	} {
		server := fake.NewIngest(fake.IngestConfig{SigningKey: "key"})
		_, err := harbortest.IngestFor(t, server, config).Send(t.Context(), ping)
		api, ok := errors.AsType[*harborkit.APIError](err)
		if !ok || api.Code != code || !errors.Is(err, harborkit.ErrUnauthorized) || server.Stats().Requests != 1 {
			t.Errorf("got %v after %d requests, want %s after 1", err, server.Stats().Requests, code)
		}
	}
}

func TestOnlyAReceiptIsASuccess(t *testing.T) {
	for _, body := range []string{"", "<html>Welcome</html>", "null", "{}", `{"ok": false}`, `{"ok": true, "event_id": "x"}`} {
		client, mock := harbortest.MockIngest(t)
		mock.RegisterResponder(http.MethodPost, fake.IngestPath, httpmock.NewStringResponder(http.StatusOK, body))
		if _, err := client.Send(t.Context(), ping); !errors.Is(err, harborkit.ErrBadResponse) {
			t.Errorf("%q: got %v, want ErrBadResponse", body, err)
		}
	}
}

func TestCutOffReceiptIsRetriedAndARefusalKeepsItsReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, mock := harbortest.MockIngest(t)
		mock.RegisterResponder(http.MethodPost, fake.IngestPath, harbortest.Sequence(
			httpmock.NewStringResponder(http.StatusOK, `{"ok": true, "event_i`),
			httpmock.NewStringResponder(http.StatusOK, `{"ok": false, "error": "paused", "message": "Not with `+fake.IngestSecret+`"}`),
		))
		_, err := client.Send(t.Context(), ping)
		if !errors.Is(err, harborkit.ErrBadResponse) || !strings.Contains(err.Error(), "paused: Not with [redacted]") || mock.GetTotalCallCount() != 2 {
			t.Errorf("got %v after %d requests, want the reason after 2", err, mock.GetTotalCallCount())
		}
	})
}

func TestEstimateIsThePause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := harbortest.Ingest(t, harborkit.WithMaxRetries(0))
		if got := client.Estimate(t.Context(), 1e6); got != 0 {
			t.Errorf("with no limit known: %v", got)
		}
		server.Inject(fake.Fault{Status: 429, RetryAfter: time.Minute})
		if _, err := client.Send(t.Context(), ping); !errors.Is(err, harborkit.ErrRateLimited) {
			t.Fatal(err)
		}
		if got := client.Estimate(t.Context(), 10); got < time.Minute || got > time.Minute+2*time.Second {
			t.Errorf("during a minute's pause: %v", got)
		}
	})
}

func TestIdentityIsTheIntegration(t *testing.T) {
	identity := func(url, secret string) string {
		return harbortest.IngestFor(t, http.NotFoundHandler(), ingest.Config{URL: url, Secret: secret}).Identity()
	}
	const url, pinned = "https://linkharbor.invalid/v1/ingest/a", "1f963eaabce2ec77776b5c3252a5d5c7" // Journals hold it.
	if first, renewed := identity(url, "one"), identity(url+"/", "two"); first != pinned || renewed != pinned {
		t.Errorf("got %s and, with a new secret, %s; want %s", first, renewed, pinned)
	}
	for _, other := range []string{url + "b", "https://other.invalid/v1/ingest/a"} {
		if identity(other, "one") == pinned {
			t.Errorf("%s has the identity of %s", other, url)
		}
	}
}

func TestBaseURLKeepsThePath(t *testing.T) {
	server := httptest.NewServer(fake.NewIngest(fake.IngestConfig{}))
	defer server.Close()
	// The option replaces the first server, which has no integration.
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	client, err := ingest.New(ingest.Config{URL: other.URL + fake.IngestPath, Secret: fake.IngestSecret}, harborkit.WithBaseURL(server.URL))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	send(t, client, ping)
}

func TestNewFromEnv(t *testing.T) {
	transport := harbortest.Connect(t, fake.NewIngest(fake.IngestConfig{SigningKey: "key"}))
	t.Setenv("LH_INGEST_URL", " ")
	t.Setenv("LH_INGEST_SECRET", "")
	t.Setenv("LH_INGEST_SIGNING_KEY", "key")
	for _, v := range [][2]string{{"LH_INGEST_URL", "https://linkharbor.invalid" + fake.IngestPath}, {"LH_INGEST_SECRET", fake.IngestSecret}} {
		if _, err := ingest.NewFromEnv(transport); err == nil || !strings.Contains(err.Error(), v[0]) {
			t.Errorf("got %v, want it to name %s", err, v[0])
		}
		t.Setenv(v[0], v[1])
	}
	client, err := ingest.NewFromEnv(transport)
	if err != nil {
		t.Fatal(err)
	}
	send(t, client, ping)
}

func BenchmarkValidate(b *testing.B) {
	event := ingest.Event{Name: "tick", Data: map[string]any{"round": 3}, State: ingest.GameServer{Name: "Survival", Online: true, Players: names(50)}}
	b.ReportAllocs()
	for b.Loop() {
		if err := event.Validate(); err != nil {
			b.Fatal(err)
		}
	}
}
