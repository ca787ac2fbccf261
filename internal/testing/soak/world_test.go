//go:build simulation

package soak_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/ingest"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// An actor runs until ctx ends.
type actor func(ctx context.Context, r *rand.Rand)

// A world is the three services, and the store that some of their clients share.
type world struct {
	t      *testing.T
	harbor *fake.LinkHarbor
	events *fake.Ingest
	tools  *fake.FreeFileTools
	store  *unreliableStore
	audit  *audit
}

func newWorld(t *testing.T) *world {
	w := &world{
		t:      t,
		harbor: fake.NewLinkHarbor(fake.LinkHarborConfig{LogSize: -1}),
		events: fake.NewIngest(fake.IngestConfig{Limit: 30, LogSize: 100, RememberIDs: 200}),
		tools:  fake.NewFreeFileTools(fake.FreeFileToolsConfig{LogSize: -1}),
		store:  &unreliableStore{Store: harborkit.NewMemoryStore()},
		audit:  newAudit(t),
	}
	w.harbor.Handle("POST /v1/writes/{call}", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.PathValue("call"))
		w.audit.applied(id)
		_, _ = io.WriteString(rw, "{}")
	}))
	w.tools.Handle("POST "+load.UploadPath, http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(rw, "done")
	}))
	return w
}

// over returns the options of a client whose requests are audited on their way to next.
func (w *world) over(next http.RoundTripper, shared bool, more ...harborkit.Option) []harborkit.Option {
	renewals := 1
	if shared {
		renewals = 2
		more = append(more, harborkit.WithStore(w.store))
	}
	network := load.Delay(w.audit.watch(next, renewals), 40*time.Millisecond, 120*time.Millisecond, *seed)
	return append(more, harborkit.WithHTTPClient(&http.Client{Transport: network}), harborkit.WithHook(w.audit.hook))
}

// pipes returns a transport to h that has real connections to drop and stall.
func (w *world) pipes(h http.Handler) http.RoundTripper {
	server := memnet.Serve(h)
	w.t.Cleanup(server.Close)
	return server.Client().Transport
}

// workers returns four workers, jobs and users for each of four LinkHarbor clients, two of which
// share a store, and one worker each for ingest and FreeFileTools.
func (w *world) workers() []actor {
	base := harborkit.WithBaseURL(load.BaseURL)
	direct := memnet.Direct(w.harbor)
	var all []actor
	for _, opts := range [][]harborkit.Option{
		w.over(direct, true, base), w.over(direct, true, base), w.over(direct, false, base), w.over(w.pipes(w.harbor), false, base),
	} {
		lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, opts...)
		w.opened(lh, err)
		use := func(ctx context.Context, c *call) error { return useHarbor(ctx, lh, c) }
		all = append(all, w.jobs(lh, use), w.users(use))
		for range 4 {
			all = append(all, w.worker(2500*time.Millisecond, use))
		}
	}

	sender, err := ingest.New(ingest.Config{URL: load.BaseURL + fake.IngestPath, Secret: fake.IngestSecret}, w.over(w.pipes(w.eventCounter()), false)...)
	w.opened(sender, err)
	uploader, err := freefiletools.New(freefiletools.Config{APIKey: fake.APIKey}, w.over(w.pipes(w.tools), true, base)...)
	w.opened(uploader, err)
	return append(all,
		w.worker(4*time.Second, func(ctx context.Context, c *call) error {
			c.kind = event
			_, err := sender.Send(ctx, ingest.Event{Name: strconv.Itoa(c.id)})
			return err
		}),
		w.worker(time.Minute, func(ctx context.Context, _ *call) error {
			file := freefiletools.Part{Field: "file", File: freefiletools.FromBytes("notes.txt", []byte("some text"))}
			_, err := uploader.Call(ctx, freefiletools.Request{Path: load.UploadPath, Files: []freefiletools.Part{file}})
			return err
		}))
}

func (w *world) opened(client interface{ Close() }, err error) {
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(client.Close)
}

// eventCounter is the ingest fake, telling the audit of each event that it accepts.
func (w *world) eventCounter() http.Handler {
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		defer func() { w.audit.accepted(w.events.Events()) }() // Deferred, as a dropped connection is a panic.
		w.events.ServeHTTP(rw, r)
	})
}

func useHarbor(ctx context.Context, lh *harborkit.LinkHarbor, c *call) error {
	switch {
	case c.id%2 == 0:
		c.kind = write
		return lh.Do(ctx, http.MethodPost, "/v1/writes/"+strconv.Itoa(c.id), json.RawMessage(`{}`), nil)
	case c.id%101 == 0:
		return lh.Do(ctx, http.MethodGet, "/v1/missing", nil, nil)
	}
	_, err := harborkit.List[harborkit.Page](ctx, lh, "/v1/pages?read") // The query tells it from a probe.
	return err
}

// worker makes calls a mean pause apart, and with almost none for the first five
// minutes of each half hour, so that the budget runs out. Some have a deadline.
func (w *world) worker(pause time.Duration, do func(context.Context, *call) error) actor {
	return func(ctx context.Context, r *rand.Rand) {
		for {
			longest := 2 * pause
			if time.Now().Minute()%30 < 5 {
				longest /= 50
			}
			if !sleep(ctx, between(r, 0, longest)) {
				return
			}
			if r.IntN(50) > 0 {
				_ = w.audit.follow(ctx, do) // The audit judges it.
				continue
			}
			hurried, cancel := context.WithTimeout(ctx, between(r, time.Millisecond, 2*time.Second))
			_ = w.audit.follow(hurried, do)
			cancel()
		}
	}
}

// jobs runs a job now and then, which must end as documented and with every item accounted for.
func (w *world) jobs(client bulk.Client, do func(context.Context, *call) error) actor {
	items := make([]int, 300)
	for i := range items {
		items[i] = i
	}
	return func(ctx context.Context, r *rand.Rand) {
		for sleep(ctx, between(r, 0, 40*time.Minute)) {
			report, err := bulk.Run(ctx, bulk.Values(items), bulk.Job[int]{
				Client: client, Total: len(items), OnProgress: func(bulk.Progress) {},
				Describe: func(i int) bulk.Item { return bulk.Item{Key: strconv.Itoa(i)} },
				Do:       func(ctx context.Context, _ int) error { return w.audit.follow(ctx, do) },
			})
			whole := report.Ended() == len(items) && (err == nil || errors.Is(err, bulk.ErrIncomplete))
			if !whole && ctx.Err() == nil && !errors.Is(err, bulk.ErrTryLater) && !errors.Is(err, harborkit.ErrUnauthorized) {
				w.t.Errorf("a job ended with %v: %v", report, err)
			}
		}
	}
}

// users makes calls that have 2 s each.
func (w *world) users(do func(context.Context, *call) error) actor {
	return func(ctx context.Context, r *rand.Rand) {
		for sleep(ctx, between(r, 0, time.Minute)) {
			hurried, cancel := context.WithTimeout(ctx, 2*time.Second)
			_ = w.audit.follow(hurried, do) // The audit judges it.
			cancel()
		}
	}
}
