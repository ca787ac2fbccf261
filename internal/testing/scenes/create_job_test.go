package scenes_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

// newLinks returns a client with no jitter, its fake, and the links there.
func newLinks(t *testing.T) (*harborkit.LinkHarbor, *fake.LinkHarbor, *fake.Collection) {
	client, server := harbortest.LinkHarbor(t, harborkit.WithJitter(0))
	return client, server, server.Collection(linkRoutes.Path)
}

// creating returns n slugs, and a job that creates a link for each.
func creating(lh *harborkit.LinkHarbor, n int) (slugs []string, _ bulk.Job[string]) {
	for i := range n {
		slugs = append(slugs, fmt.Sprint("link-", i))
	}
	links := harborkit.NewCollection[link](lh, linkRoutes)
	return slugs, bulk.Job[string]{
		Client: lh, Total: n,
		Describe: func(slug string) bulk.Item { return bulk.Item{Key: slug} },
		Do: func(ctx context.Context, slug string) error {
			_, err := links.Create(ctx, link{Slug: slug})
			return err
		},
	}
}

func TestCreateInAJob(t *testing.T) {
	type faults = []fake.Fault
	done, skipped, failed := bulk.Counts{Done: 1}, bulk.Counts{Skipped: 1}, bulk.Counts{Failed: 1}
	partial, unknown := bulk.Counts{Partial: 1}, bulk.Counts{Unknown: 1}
	lost, unlisted := fake.Fault{Drop: true}, fake.Fault{Method: "GET", Status: 404}
	looked := fake.Fault{Method: "GET", Times: 3} // The looks after a 500 pass unharmed.
	justTooLate := faults{{Status: 504, Late: 31 * time.Second}, rig.Posts(fake.Fault{Delay: 2 * time.Second})}
	errAfter := errors.New("the item's next step failed")
	for name, tc := range map[string]struct {
		faults      faults
		then        error
		stop        time.Duration
		first, next bulk.Counts // next is of a second run with the same journal
	}{
		"found":                         {faults: faults{{At: fake.AfterWrite, Status: 500}}, first: done, next: skipped},
		"found late":                    {faults: faults{{Status: 504, Late: time.Second}}, first: done, next: skipped},
		"found, as the job stops":       {faults: faults{{Status: 504, Late: 9 * time.Second}}, stop: time.Second, first: done, next: skipped},
		"found, and then a failure":     {faults: faults{{At: fake.AfterWrite, Drop: true}}, then: errAfter, first: partial, next: partial},
		"found after a refusal":         {faults: justTooLate, stop: 31 * time.Second, first: done, next: skipped},
		"found so, and then a failure":  {faults: justTooLate, then: errAfter, first: partial, next: partial},
		"absent, and sent again":        {faults: faults{{Status: 500}}, first: done, next: skipped},
		"absent every time":             {faults: faults{rig.Posts(fake.Fault{Status: 500, Times: 5})}, first: failed, next: done},
		"absent, and then refused":      {faults: faults{lost, rig.Posts(fake.Fault{Status: 422})}, first: failed, next: done},
		"absent, refused, and unlisted": {faults: faults{{Status: 500}, looked, rig.Posts(fake.Fault{Status: 422}), unlisted}, first: failed, next: done},
		"absent, as the job stops":      {faults: faults{lost}, stop: time.Second, next: done},
		"not settled":                   {faults: faults{{At: fake.AfterWrite, Drop: true}, unlisted}, first: unknown, next: unknown},
		"a conflict, and unlisted":      {faults: append(faults{{Method: "GET", Times: 4}, unlisted}, justTooLate...), first: unknown, next: unknown},
	} {
		for _, journal := range []bool{false, true} {
			rig.Virtual(t, fmt.Sprintf("%s, journal %t", name, journal), func(t *testing.T) {
				client, server, stored := newLinks(t)
				stored.SetRules(fake.Rules{Unique: []string{"slug"}})
				server.Inject(tc.faults...)
				slugs, job := creating(client, 1)
				create, runs := job.Do, []bulk.Counts{tc.first}
				job.Do = func(ctx context.Context, slug string) error { return errors.Join(create(ctx, slug), tc.then) }
				if journal {
					job.Journal = filepath.Join(t.TempDir(), "journal")
					runs = append(runs, tc.next)
				}
				if tc.stop > 0 {
					job.Stop = rig.CancelledAfter(t, tc.stop).Done()
				}
				for _, want := range runs {
					report, _ := bulk.Run(t.Context(), bulk.Values(slugs), job)
					expect.Equal(t, "counts", report.Counts, want)
					expect.Equal(t, "records", len(stored.Records()), want.Ended()-want.Failed)
					job.Stop = nil
				}
			})
		}
	}
}

func TestAJobOfCreates(t *testing.T) {
	const n, always = 700, 1 << 30
	for name, fault := range map[string]fake.Fault{
		"503s":                  {Status: 503},
		"dropped connections":   {Drop: true},
		"502s after each write": {At: fake.AfterWrite, Status: 502},
		"504s ahead of each":    {Status: 504, Late: 10 * time.Second},
	} {
		rig.Virtual(t, "rides out ten minutes of "+name, func(t *testing.T) {
			server, rt := rig.Workspace(fake.LinkHarborConfig{})
			stored := server.Collection(linkRoutes.Path)
			slugs, job := creating(rig.Connect(t, rt), n)
			fault.Times = always
			job.OnResult = func(slug string, _ bulk.Result) {
				if slug == "link-100" {
					server.Inject(fault)
					time.AfterFunc(10*time.Minute, server.ClearFaults)
				}
			}
			report, err := bulk.Run(t.Context(), bulk.Values(slugs), job)
			expect.NoError(t, err)
			expect.Equal(t, "counts", report.Counts, bulk.Counts{Done: n})
			expect.Equal(t, "records", len(stored.Records()), n)
			extra := server.Stats().Requests - n
			t.Logf("%d extra requests", extra)
			if extra < 10 || extra > 100 {
				t.Error("want the circuit breaker's few probes, and some looks")
			}
		})
	}
	rig.Virtual(t, "ends when an outage has lasted 15 minutes", func(t *testing.T) {
		client, server, _ := newLinks(t)
		start := time.Now()
		server.Inject(fake.Fault{Status: 503, Times: always})
		slugs, job := creating(client, n)
		job.Workers = 2
		report, err := bulk.Run(t.Context(), bulk.Values(slugs), job)
		expect.Is(t, err, bulk.ErrTryLater)
		expect.Equal(t, "counts", report.Counts, bulk.Counts{Unknown: 2})
		expect.Between(t, "time", time.Since(start), 14*time.Minute, 16*time.Minute)
	})
	rig.Virtual(t, "goes on past an item that has no time to look", func(t *testing.T) {
		client, server, _ := newLinks(t)
		server.Inject(fake.Fault{Drop: true})
		slugs, job := creating(client, 5)
		create := job.Do
		job.Workers = 1
		job.Do = func(ctx context.Context, slug string) error {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			return create(ctx, slug)
		}
		report, _ := bulk.Run(t.Context(), bulk.Values(slugs), job)
		expect.Equal(t, "counts", report.Counts, bulk.Counts{Done: 4, Unknown: 1})
	})
}
