//go:build unix

package postgres_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
	"github.com/harborkit/harborkit/internal/testing/pgtest"
	"github.com/harborkit/harborkit/store"
)

// A catalogue is a sheet, and a service that answers at once and has no limit to speak of,
// so that no waiting hides what a state costs. Its listing has pages of 50.
type catalogue struct {
	client  *harborkit.LinkHarbor
	records *fake.Collection
	prices  []int // of each row
	opts    sheet.Options
}

// newCatalogue returns one whose rows are on the server.
func newCatalogue(b *testing.B, prices []int, state bulk.State, base string) *catalogue {
	service := fake.NewLinkHarbor(fake.LinkHarborConfig{Limit: 100_000_000, LogSize: -1})
	client, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret,
		harborkit.WithBaseURL(load.BaseURL), harborkit.WithHTTPClient(&http.Client{Transport: memnet.Direct(service)}))
	must(b, err)
	c := &catalogue{client: client, records: service.Collection("/records"), prices: append([]int{}, prices...)}
	c.opts = sheet.Options{Path: "/records", Key: "slug", Paging: harborkit.ByCursor("next_cursor", "cursor"), State: state, Base: base}
	c.records.Paginate(50, fake.PageByCursor)
	for row := range bytes.Lines(c.file()) {
		must(b, c.records.Seed(json.RawMessage(row)))
	}
	b.Setenv("HARBORKIT_CACHE_DIR", b.TempDir())
	return c
}

func (c *catalogue) file() (rows []byte) {
	for i, price := range c.prices {
		rows = fmt.Appendf(rows, `{"slug":"item-%d","title":"Item %[1]d","url":"https://example.com/items/%[1]d","price":%d}`+"\n", i, price)
	}
	return rows
}

// sync raises the price of the first few rows, and syncs the sheet.
func (c *catalogue) sync(b *testing.B, edits int) {
	for i := range edits {
		c.prices[i]++
	}
	table, err := sheet.Read(bytes.NewReader(c.file()), c.opts)
	must(b, err)
	plan, err := table.Plan(b.Context(), c.client)
	must(b, err)
	report, err := plan.Apply(b.Context())
	must(b, err)
	if report.Done != edits {
		b.Fatalf("%d edits: %v", edits, report)
	}
}

// BenchmarkOneEdit times a sync of 10,000 rows with one edit, from reading the sheet to saving the base.
func BenchmarkOneEdit(b *testing.B) {
	inEachPlace(b, func(b *testing.B, newState func() bulk.State) {
		c := newCatalogue(b, make([]int, 10_000), newState(), filepath.Join(b.TempDir(), "base"))
		c.sync(b, 0)
		for b.Loop() {
			c.sync(b, 1)
		}
	})
}

// BenchmarkLongHistory measures the work on a sheet of 1,000 rows, after one sync of 1,000
// edits and after 300. Those syncs really run, with a state in memory to save its waits for
// the disk, and all that they stored is then copied to files or to PostgreSQL.
func BenchmarkLongHistory(b *testing.B) {
	for _, syncs := range []int{1, 300} {
		b.Run(fmt.Sprint("after ", syncs), func(b *testing.B) {
			const rows = 1000
			memory := &memoryState{values: map[string]*memoryValue{}}
			past := newCatalogue(b, make([]int, rows), memory, "base")
			// A base that has had an export is the larger kind, as it keeps the last 20 versions.
			export := sheet.Export{File: filepath.Join(b.TempDir(), "export.jsonl"), Path: past.opts.Path, State: memory, Base: "base"}
			must(b, export.Save(past.client, past.records.Records()))
			for range syncs {
				past.sync(b, rows)
			}
			time.Sleep(5 * time.Second) // until the base can forget which writes a listing may not show
			past.sync(b, 0)
			b.Logf("the base has %d bytes, and the history %d", len(memory.values["base"].data), len(memory.values["base.history"].data))

			dir := b.TempDir()
			server := pgtest.Start(b, "fsync=on")
			url := server.Schema(b)
			memory.copyToFiles(b, dir)
			memory.copyToPostgreSQL(b, url)
			clear(memory.values) // A large heap would make the collector idle.

			b.Run("files", func(b *testing.B) { measureWork(b, newCatalogue(b, past.prices, nil, filepath.Join(dir, "base"))) })
			b.Run("PostgreSQL", func(b *testing.B) {
				state := open(b, server.Relay(b, 5*time.Millisecond).Via(url))
				measureWork(b, newCatalogue(b, past.prices, state, "base"))
			})
		})
	}
}

func measureWork(b *testing.B, c *catalogue) {
	r := bulk.Reconciler{State: c.opts.State, Base: c.opts.Base}
	b.Run("nothing to write", func(b *testing.B) {
		measure(b, func() { c.sync(b, 0) })
	})
	b.Run("history", func(b *testing.B) {
		measure(b, func() {
			_, err := bulk.History(b.Context(), r)
			must(b, err)
		})
	})
	b.Run("planning an undo", func(b *testing.B) {
		measure(b, func() {
			plan, err := bulk.Undo(b.Context(), c.client, r)
			must(b, err)
			if plan.Requests != len(c.prices) {
				b.Fatal(plan.Summary())
			}
		})
	})
	b.Run("one edit", func(b *testing.B) {
		measure(b, func() { c.sync(b, 1) })
	})
}

// measure repeats some work, and adds this process's CPU time and peak heap to the report. Both include the fake's.
func measure(b *testing.B, work func()) {
	cpuTime := func() time.Duration {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	var peak uint64
	var sampler sync.WaitGroup
	sampling, stop := context.WithCancel(b.Context())
	defer stop()
	sampler.Go(func() {
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for sampling.Err() == nil {
			metrics.Read(heap)
			peak = max(peak, heap[0].Value.Uint64())
			time.Sleep(10 * time.Millisecond)
		}
	})
	before := cpuTime()
	for b.Loop() {
		work()
	}
	b.ReportMetric((cpuTime()-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
	stop()
	sampler.Wait()
	b.ReportMetric(float64(peak)/(1<<20), "peak-heap-MiB")
}

// A memoryState serves one run at a time, and keeps what it is given as PostgreSQL would.
type memoryState struct {
	mu     sync.Mutex
	values map[string]*memoryValue
}

type memoryValue struct {
	data    []byte
	swapped int   // the length of the data after the last swap
	stops   []int // and after each append since
}

func (s *memoryState) Read(_ context.Context, name string, offset int64) (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values[name] == nil {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(bytes.NewReader(s.values[name].data[offset:])), nil
}

func (s *memoryState) Append(_ context.Context, name string, data []byte) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := s.values[name]
	v.data = append(v.data, data...)
	if len(data) > 0 {
		v.stops = append(v.stops, len(v.data))
	}
	return int64(len(v.data) - len(data)), nil
}

func (s *memoryState) Swap(_ context.Context, name string, _, data []byte) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[name] = &memoryValue{data: bytes.Clone(data), swapped: len(data)}
	return true, nil
}

func (s *memoryState) Lock(context.Context, string, string) (store.Turn, error) { return s, nil }
func (s *memoryState) Check() error                                             { return nil }
func (s *memoryState) Number() int64                                            { return 0 }
func (s *memoryState) Abandoned() time.Time                                     { return time.Time{} }
func (s *memoryState) Unlock()                                                  {}

func (s *memoryState) copyToFiles(b *testing.B, dir string) {
	for name, v := range s.values {
		must(b, os.WriteFile(filepath.Join(dir, name), v.data, 0o600))
	}
}

// copyToPostgreSQL makes a row for each append, as the state itself would have, but many in a statement.
func (s *memoryState) copyToPostgreSQL(b *testing.B, url string) {
	turn, err := open(b, url).Lock(b.Context(), "copy", "")
	must(b, err)
	defer turn.Unlock()
	db := pgtest.Open(b, url)
	for name, v := range s.values {
		_, err := turn.Swap(b.Context(), name, nil, v.data[:v.swapped])
		must(b, err)
		key := sha256.Sum256([]byte(name))
		start := v.swapped
		for stops := range slices.Chunk(v.stops, 10_000) {
			var pieces [][]byte
			for _, stop := range stops {
				pieces = append(pieces, v.data[start:stop])
				start = stop
			}
			_, err := db.Exec(`INSERT INTO harborkit_pieces (key, stop, data) SELECT $1, * FROM unnest($2::bigint[], $3::bytea[])`, key[:], stops, pieces)
			must(b, err)
		}
		_, err = db.Exec(`UPDATE harborkit_values SET size = $2 WHERE key = $1`, key[:], len(v.data))
		must(b, err)
	}
	_, err = db.Exec(`VACUUM ANALYZE`) // as the database would have done by itself over time
	must(b, err)
}
