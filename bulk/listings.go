package bulk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// A collection is one of a session, with what is known of its listing.
type collection struct {
	*merge.Collection
	listedAt time.Time

	gate chan struct{} // held by a write that may be the first to learn what follows
	// unproven means that the listing was one response, and no create has shown that it is whole.
	unproven bool
	cutShort error // what such a create has shown instead

	reading   reading
	recent    merge.Listing // stands in for reads by id, if the route has none
	recentEnd time.Time     // when it is too old
}

func (c *collection) enter(ctx context.Context) error {
	select {
	case c.gate <- struct{}{}:
		return nil
	case <-ctx.Done():
		return callctx.Err(ctx)
	}
}

func (c *collection) leave() { <-c.gate }

func newCollection(c *merge.Collection) *collection {
	return &collection{Collection: c, gate: make(chan struct{}, 1), unproven: true}
}

// listed is a listing, and how it was read.
type listed struct {
	merge.Listing
	began     time.Time
	responses int
}

func (c *collection) take(l listed) {
	c.Take(l.Listing)
	c.listedAt, c.unproven = l.began, c.unproven && l.responses == 1
}

// A callCounter counts the calls of a listing.
type callCounter struct {
	syncClient
	calls *int
}

func (c callCounter) Do(ctx context.Context, method, path string, in, out any, opts ...harborkit.CallOption) error {
	*c.calls++
	return c.syncClient.Do(ctx, method, path, in, out, opts...)
}

func pathParams(path string, p route.Params) (opts []harborkit.CallOption) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(route.Placeholders(path)))) {
		opts = append(opts, harborkit.PathParam(name, p[name]))
	}
	return opts
}

// list reads a collection's records, and leaves them to be indexed.
func (s *session) list(ctx context.Context, c *collection) (l listed, items []json.RawMessage, err error) {
	items, err = listing.CollectAll(func() iter.Seq2[json.RawMessage, error] {
		l = listed{began: time.Now()}
		return harborkit.All[json.RawMessage](ctx, callCounter{s.client, &l.responses}, s.routes.Path, s.routes.Paging, pathParams(s.routes.Path, c.Params)...)
	})
	return l, items, err
}

// listAgain returns a whole listing that shows the given writes, as far as waiting helps.
func (s *session) listAgain(ctx context.Context, c *collection, writes []*merge.Write) (listed, error) {
	return s.makeWhole(ctx, c, listed{}, writes)
}

// lagWaits are the waits before a listing that seems to be behind the writes is read again.
var lagWaits = []time.Duration{time.Second, 4 * time.Second}

// makeWhole returns l, or a later listing, once every record that it should have and lacks
// is known to be deleted or filtered out. With the zero l it begins by listing.
func (s *session) makeWhole(ctx context.Context, c *collection, l listed, writes []*merge.Write) (listed, error) {
	deleted := map[string]bool{}
	for tries := 0; ; tries++ {
		if tries > 0 || l.responses == 0 {
			next, items, err := s.list(ctx, c)
			if err != nil {
				return l, err
			}
			l, l.Listing = next, c.Index(items)
		}
		var hidden *merge.Record
		for _, rec := range c.Lacks(l.Listing, writes) {
			if deleted[rec.ID] {
				continue
			}
			data, err := s.fetch(ctx, c.Collection, rec)
			if data != nil && !c.FiltersOut(l.Listing, rec, data) {
				hidden = rec
				break
			} else if err != nil && !errors.Is(err, harborkit.ErrNotFound) {
				return l, err
			}
			deleted[rec.ID] = true
		}
		switch last := tries == len(lagWaits); {
		case hidden == nil && (last || !c.Lags(l.Listing, writes)):
			return l, nil
		case last:
			return l, plain.Errorf("%w: %s lacks the record %s, which is there under the id %s. If the route is paged, say how, with %s. "+
				"If it is meant to leave that record out, use %s once, which forgets the base and so what others have changed", harborkit.ErrTruncated, c.Path(), plain.Quote(hidden.Key), plain.Quote(hidden.ID),
				plain.Option("All and ByCursor, ByPage or ByOffset"), plain.Option("Restart"))
		}
		if err := callctx.Sleep(ctx, lagWaits[tries]); err != nil {
			return l, err
		}
	}
}

// checkGrowth fails unless the listing grows by a create that was accepted. A route that is
// paged with no sign of it would otherwise have every hidden record made again.
func (s *session) checkGrowth(ctx context.Context, c *collection, w *merge.Write) error {
	l, err := s.listAgain(ctx, c, []*merge.Write{w})
	if err != nil || l.Len() > c.Len() {
		return err
	}
	if w.Record != nil { // Others may have deleted some, which shows only if records can be fetched.
		if data, err := s.fetch(ctx, c.Collection, &merge.Record{JSON: w.Record}); data != nil || err != nil && !errors.Is(err, harborkit.ErrNotFound) {
			return err
		}
	}
	return plain.Errorf("%w: the record %s was created, but %s did not grow by it. If the route is paged, say how, with %s",
		harborkit.ErrTruncated, plain.Quote(w.Key), c.Path(), plain.Option("All and ByCursor, ByPage or ByOffset"))
}

// target returns the values that the path of a record needs.
func (s *session) target(c *merge.Collection, rec *merge.Record) (route.Params, error) {
	fields := record.Parse(rec.JSON)
	own := slices.DeleteFunc(route.Placeholders(s.routes.ItemPath), func(name string) bool { return name != "id" && c.Params[name] != "" })
	p, faulty, err := merge.ParamsOf(own, func(name string) json.RawMessage {
		if name == "id" {
			return fields[c.IDField]
		}
		return fields[name]
	})
	switch {
	case err == nil:
		all := route.Params{}
		maps.Copy(all, c.Params)
		maps.Copy(all, p)
		return all, nil
	case faulty == "id":
		return nil, plain.Errorf("it has no id to use in its field %s (%w); %s can name another", plain.Quote(c.IDField), err, plain.Option("IDField"))
	}
	return nil, fmt.Errorf("its field %s: %w", plain.Quote(faulty), err)
}

// fetch returns a record as it is now. It returns neither that nor an error if the route cannot tell.
func (s *session) fetch(ctx context.Context, c *merge.Collection, rec *merge.Record) (json.RawMessage, error) {
	p, err := s.target(c, rec)
	if err != nil {
		return nil, nil //nolint:nilerr // It has no path.
	}
	var r harborkit.Response
	err = s.client.Do(ctx, http.MethodGet, s.routes.ItemPath, nil, nil, append(pathParams(s.routes.ItemPath, p), harborkit.CaptureResponse(&r))...)
	switch {
	case err == nil:
		return c.RecordIn(r.Body, rec.JSON, nil), nil
	case r.StatusCode == http.StatusGone:
		return nil, harborkit.ErrNotFound
	case slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotImplemented}, r.StatusCode):
		return nil, nil
	}
	return nil, err
}
