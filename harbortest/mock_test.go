package harbortest_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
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
)

func TestRespondersDriveTheRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, mock := harbortest.MockLinkHarbor(t, harborkit.WithJitter(0))
		mock.RegisterResponder(http.MethodGet, "/v1/pages", harbortest.Sequence(
			harbortest.RateLimitResponder(29500*time.Millisecond),
			harbortest.ErrorResponder(http.StatusServiceUnavailable, ""),
			harbortest.PagesResponder(),
		))
		start := time.Now()
		for range 2 {
			if pages := listPages(t, client); len(pages) != 0 {
				t.Errorf("got %v, want no pages", pages)
			}
		}
		calls := mock.GetCallCountInfo()
		if time.Since(start) != 30500*time.Millisecond || calls["GET /v1/pages"] != 4 || calls["POST /v1/token"] != 1 {
			t.Errorf("made %v in %v", calls, time.Since(start))
		}
	})
}

func TestErrorResponder(t *testing.T) {
	client, mock := harbortest.MockLinkHarbor(t)
	mock.RegisterResponder(http.MethodGet, "/v1/pages", harbortest.ErrorResponder(http.StatusForbidden, harborkit.CodeInsufficientScope))
	_, err := client.Pages.List(t.Context())
	if api, ok := errors.AsType[*harborkit.APIError](err); !ok || api.StatusCode != http.StatusForbidden || api.Code != harborkit.CodeInsufficientScope {
		t.Errorf("got %v", err)
	}
}

func TestReceiptResponder(t *testing.T) {
	client, mock := harbortest.MockIngest(t)
	want := ingest.Receipt{ID: "1", Number: 7, Name: "e", Duplicate: true}
	mock.RegisterMatcherResponder(http.MethodPost, fake.IngestPath, httpmock.BodyContainsString(`"event":"e"`), harbortest.ReceiptResponder(want))
	if got, err := client.Send(t.Context(), ingest.Event{Name: "e", ID: "1"}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestSequenceLetsRequestsOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, mock := harbortest.MockLinkHarbor(t)
		mock.RegisterResponder(http.MethodGet, "/v1/pages", harbortest.Sequence(
			harbortest.PagesResponder().HeaderSet(http.Header{"X-RateLimit-Limit": {"600"}, "X-RateLimit-Remaining": {"500"}}),
			harbortest.PagesResponder().Delay(time.Second),
		))
		listPages(t, client)
		if got := client.Remaining().Left; got != 500 {
			t.Errorf("%d left, want the header's 500", got)
		}
		start := time.Now()
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				if _, err := client.Pages.List(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		if got := time.Since(start); got != time.Second {
			t.Errorf("took %v, want 1s", got)
		}
	})
}

func TestMistakeFailsTheTestOnce(t *testing.T) {
	for want, register := range map[string]func(*httpmock.MockTransport){
		"GET /v1/pages: no responder": (*httpmock.MockTransport).Reset,
		`one matches method "POST"`: func(m *httpmock.MockTransport) {
			m.RegisterResponder(http.MethodPost, "/v1/pages", harbortest.PagesResponder())
		},
		"oops": func(m *httpmock.MockTransport) {
			m.RegisterResponder(http.MethodGet, "/v1/pages", func(*http.Request) (*http.Response, error) { panic("oops") })
		},
	} {
		f := &failures{TB: t}
		client, mock := harbortest.MockLinkHarbor(f)
		register(mock)
		mock.RegisterResponder(http.MethodPost, "/v1/token", harbortest.TokenResponder())
		if _, err := client.Pages.List(t.Context()); err == nil {
			t.Error("the call succeeded")
		}
		f.wantOne(want)
	}
}

func TestTransportErrorIsNoMistake(t *testing.T) {
	client, mock := harbortest.MockLinkHarbor(t, harborkit.WithMaxRetries(0))
	mock.RegisterResponder(http.MethodGet, "/v1/pages", httpmock.NewErrorResponder(io.EOF))
	if _, err := client.Pages.List(t.Context()); !errors.Is(err, harborkit.ErrNetwork) {
		t.Errorf("got %v, want ErrNetwork", err)
	}
}

func TestMockConsumesTheBody(t *testing.T) {
	client, mock := harbortest.MockLinkHarbor(t)
	mock.RegisterResponder(http.MethodPut, "/v1/things", harbortest.PagesResponder())
	_, err := client.Send(t.Context(), harborkit.Request{Method: http.MethodPut, Path: "/v1/things", Body: harborkit.Body{
		Length: 10, Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("short")), nil },
	}})
	if !errors.Is(err, harborkit.ErrInvalidRequest) {
		t.Errorf("got %v, want the short body refused", err)
	}
}

// The plain client's base URL is on loopback, so nothing gets further if the mock is missed.
func TestActivate(t *testing.T) {
	for name, tc := range map[string]struct{ gonomocks, want string }{
		"reaches a plain client":      {"", `[{"from":"mock"}]`},
		"does nothing with GONOMOCKS": {"1", `[]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("GONOMOCKS", tc.gonomocks)
			server := fake.NewLinkHarbor(fake.LinkHarborConfig{})
			loopback := httptest.NewServer(server)
			defer loopback.Close()
			plain, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(loopback.URL))
			if err != nil {
				t.Fatal(err)
			}
			defer plain.Close()

			httpmock.Activate(t) // After the client was made, which is the harder order.
			httpmock.RegisterResponder(http.MethodPost, "/v1/token", harbortest.TokenResponder())
			httpmock.RegisterResponder(http.MethodGet, "/v1/pages", harbortest.PagesResponder(map[string]string{"from": "mock"}))
			if got := fmt.Sprint(listPages(t, plain)); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
			if sent := server.Stats().Requests > 0; sent != (tc.gonomocks != "") {
				t.Errorf("the server saw %+v", server.Stats())
			}

			private, mock := harbortest.MockLinkHarbor(t, harborkit.WithBaseURL(loopback.URL))
			mock.RegisterResponder(http.MethodGet, "/v1/pages", harbortest.PagesResponder(1, 2))
			if got := fmt.Sprint(listPages(t, private)); got != "[1 2]" {
				t.Errorf("the private mock's client got %s", got)
			}
		})
	}
}

func TestErrorResponderCarriesDetails(t *testing.T) {
	for want, details := range map[string][]any{
		``:                   nil,
		`{"max_bytes":2048}`: {map[string]int{"max_bytes": 2048}},
		`["slug","url"]`:     {"slug", "url"},
	} {
		client, mock := harbortest.MockLinkHarbor(t)
		mock.RegisterResponder(http.MethodGet, "/v1/pages", harbortest.ErrorResponder(http.StatusUnprocessableEntity, "", details...))
		_, err := client.Pages.List(t.Context())
		if api, ok := errors.AsType[*harborkit.APIError](err); !ok || string(api.Details) != want {
			t.Errorf("got %v, want the details %s", err, want)
		}
	}
}
