package harbortest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/ingest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// failures is a test whose failures are expected.
type failures struct {
	testing.TB
	messages []string
}

func (f *failures) Errorf(format string, args ...any) {
	f.messages = append(f.messages, fmt.Sprintf(format, args...))
}

func (f *failures) Fatalf(format string, args ...any) {
	f.Errorf(format, args...)
	runtime.Goexit()
}

func (f *failures) wantOne(part string) {
	f.Helper()
	if len(f.messages) != 1 || !strings.Contains(f.messages[0], part) {
		f.TB.Errorf("the test failed with %q, want one failure with %q", f.messages, part)
	}
}

func listPages(t *testing.T, client *harborkit.LinkHarbor) []harborkit.Page {
	t.Helper()
	pages, err := client.Pages.List(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

func TestParallelTestsShareNothing(t *testing.T) {
	for i := range 8 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			client, server := harbortest.LinkHarbor(t)
			mocked, mock := harbortest.MockLinkHarbor(t)
			page := map[string]int{"id": i}
			mock.RegisterResponder(http.MethodGet, "/v1/pages", harbortest.PagesResponder(page))
			if err := server.SeedPages(page); err != nil {
				t.Fatal(err)
			}
			for _, c := range []*harborkit.LinkHarbor{client, mocked} {
				if got, want := fmt.Sprint(listPages(t, c)), fmt.Sprintf(`[{"id":%d}]`, i); got != want {
					t.Errorf("got %s, want %s", got, want)
				}
			}
		})
	}
}

func TestAnHourPassesInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := harbortest.LinkHarbor(t, harborkit.WithJitter(0))
		server.Inject(fake.Fault{Status: 429, RetryAfter: time.Hour})
		start := time.Now()
		listPages(t, client)
		if waited, stats := time.Since(start), server.Stats(); waited != time.Hour || stats.Exchanges != 2 {
			t.Errorf("waited %v with %+v, want an hour and a second token", waited, stats)
		}
	})
}

func TestClientsShareAFake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fake.NewLinkHarbor(fake.LinkHarborConfig{Limit: 10})
		store := harborkit.WithStore(harborkit.NewMemoryStore())
		clients := []*harborkit.LinkHarbor{harbortest.LinkHarborFor(t, server, store), harbortest.LinkHarborFor(t, server, store)}
		for i := range 30 {
			listPages(t, clients[i%2])
		}
		if got, want := server.Stats(), (fake.Stats{Requests: 31, Exchanges: 1}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestConnectWiresAnyClient(t *testing.T) {
	server := fake.NewLinkHarbor(fake.LinkHarborConfig{KeyID: "id", KeySecret: "secret"})
	client, err := harborkit.NewLinkHarbor("id", "secret", harborkit.WithBaseURL("https://own.invalid"), harbortest.Connect(t, server))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	listPages(t, client)
}

// A bubble panics if any of its goroutines is left.
func TestUnfinishedWorkStopsWithTheTest(t *testing.T) {
	for name, fault := range map[string]fake.Fault{
		"stalled exchange":        {Path: "/v1/token", Delay: time.Hour},
		"exchange that waits":     {Path: "/v1/token", Status: 429, RetryAfter: time.Minute},
		"stalled call":            {Delay: time.Hour},
		"upload that is not read": {At: fake.MidUpload, Status: 413},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, server := harbortest.LinkHarbor(t)
				server.Inject(fault)
				ctx, cancel := context.WithCancel(t.Context())
				defer time.AfterFunc(time.Second, cancel).Stop()
				err := client.Do(ctx, http.MethodPost, "/v1/things", strings.Repeat("x", 900<<10), nil)
				if err == nil || errors.Is(err, harborkit.ErrNotFound) {
					t.Errorf("got %v, want the fault's error", err)
				}
			})
		})
	}
}

func TestOptionsCannotReplaceTheTransport(t *testing.T) {
	other := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	client, server := harbortest.LinkHarbor(t, harbortest.Connect(t, other))
	listPages(t, client)
	if server.Stats().Requests == 0 || other.Stats().Requests != 0 {
		t.Errorf("the helper's fake saw %+v, and the other %+v", server.Stats(), other.Stats())
	}
}

func TestBadOptionFailsTheTest(t *testing.T) {
	f := &failures{TB: t}
	var test sync.WaitGroup
	test.Go(func() { harbortest.LinkHarbor(f, harborkit.WithMaxRetries(-1)) })
	test.Wait()
	f.wantOne("WithMaxRetries")
}

func TestIngestClientsShareAFake(t *testing.T) {
	server := fake.NewIngest(fake.IngestConfig{Path: "/v1/ingest/own", Secret: "secret", SigningKey: "key"})
	config := ingest.Config{URL: "https://own.invalid/v1/ingest/own", Secret: "secret", SigningKey: "key"}
	for _, duplicate := range []bool{false, true} {
		receipt, err := harbortest.IngestFor(t, server, config).Send(t.Context(), ingest.Event{Name: "e", ID: "1"})
		if err != nil || receipt.Duplicate != duplicate {
			t.Errorf("got %+v, %v; want duplicate %v", receipt, err, duplicate)
		}
	}
}

func TestAFaultThatNeverFiredFailsTheTestOnce(t *testing.T) {
	f := &failures{}
	t.Run("with two clients", func(t *testing.T) {
		f.TB = t
		client, server := harbortest.LinkHarbor(f)
		harbortest.LinkHarborFor(f, server)
		server.Inject(fake.Fault{Path: "/v1/page", Status: 500}, fake.Fault{Times: 1000})
		listPages(t, client)
	})
	f.TB = t
	f.wantOne("1 of the queued faults never fired; the first is {Method: Path:/v1/page ")
}
