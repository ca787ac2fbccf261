package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/probe"
	"github.com/harborkit/harborkit/internal/record"
)

// A reader gives collections their readings, and finds out what their routes can do.
type reader struct {
	client Client
	// mu guards the collections and their routes while a job runs. It is never held across I/O.
	mu sync.Mutex
}

// readListing reads all of a collection's records.
func (r *reader) readListing(ctx context.Context, c *collection) (l rawListing, err error) {
	ctx = callctx.WithHooks(ctx, callctx.Hooks{
		Listed: func(report listing.Report) { l.report = report },
		Send: func(callctx.Attempt) (func(callctx.Result), error) {
			sent := time.Now()
			if l.report.Responses == 0 { // A reading is as old as its first request that was answered.
				l.began = sent
			}
			return func(result callctx.Result) {
				if result.Sent && result.Err == nil {
					l.report.Responses++
					l.took += time.Since(sent)
				}
			}, nil
		},
	})
	items, err := listing.CollectAll(func() iter.Seq2[json.RawMessage, error] {
		l = rawListing{began: time.Now()}
		return harborkit.All[json.RawMessage](ctx, r.client, c.route.Path, c.route.Paging, pathParams(c.route.Path, c.Params)...)
	})
	l.items = items
	l.ended = time.Now()
	return l, err
}

// list gives a collection a new listing.
func (r *reader) list(ctx context.Context, c *collection) error {
	l, err := r.readListing(ctx, c)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		c.shifts = c.shifts || errors.Is(err, listing.ErrChanged)
		return err
	}
	c.take(l)
	return nil
}

// listToConfirm lists numbered pages a second time, so that an absence is one from both listings.
func (r *reader) listToConfirm(ctx context.Context, c *collection) error {
	earlier := c.Listing()
	if err := r.list(ctx, c); err != nil {
		return err
	}
	c.Listing().Confirm(earlier)
	return nil
}

// probe fails if a listing has a usual page size, and the usual parameters bring a second page.
func (r *reader) probe(ctx context.Context, c *collection) error {
	return probe.Check(ctx, r.client, c.route.Path, c.report, pathParams(c.route.Path, c.Params)...)
}

// errNoRecord is the outcome of a read by id that was refused, or whose response was not the record.
var errNoRecord = errors.New("the response did not hold it")

// get reads a record by its id. It returns harborkit.ErrNotFound or errNoRecord if it gets none.
func (r *reader) get(ctx context.Context, c *collection, known json.RawMessage) (data json.RawMessage, began time.Time, err error) {
	params, err := c.itemParams(known)
	if err != nil {
		return nil, began, fmt.Errorf("%w: %w", errNoRecord, err)
	}
	began = time.Now()
	ctx = callctx.WithHooks(ctx, callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
		began = time.Now()
		return nil, nil
	}})
	var response harborkit.Response
	err = r.client.Do(ctx, http.MethodGet, c.route.ItemPath, nil, nil, append(pathParams(c.route.ItemPath, params), harborkit.CaptureResponse(&response))...)
	refusals := []int{http.StatusBadRequest, http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotImplemented}
	switch {
	case response.StatusCode == http.StatusGone:
		return nil, began, harborkit.ErrNotFound
	case slices.Contains(refusals, response.StatusCode), errors.Is(err, harborkit.ErrBadResponse), errors.Is(err, harborkit.ErrInvalidRequest):
		return nil, began, fmt.Errorf("%w: %s", errNoRecord, err.Error())
	case err != nil:
		return nil, began, err
	}
	data = c.RecordIn(response.Body, known, nil)
	if data == nil {
		return nil, began, errNoRecord
	}
	if id := record.Plain(record.Parse(known)[c.IDField]); id != "" && id != record.Plain(record.Parse(data)[c.IDField]) {
		return nil, began, harborkit.ErrNotFound // The path goes by the key, which another record has now.
	}
	return data, began, nil
}

// fetch gives a collection a new reading of a record, unless it turns out that the route has no read by id.
func (r *reader) fetch(ctx context.Context, c *collection, unread merge.Unread) error {
	data, began, err := r.get(ctx, c, unread.Known)
	isNotFound := errors.Is(err, harborkit.ErrNotFound)
	if err != nil && !isNotFound && !errors.Is(err, errNoRecord) {
		return err
	}
	if err != nil { // It may be the route that does not exist, and not the record.
		if err := r.tryReadByID(ctx, c, unread.ID); err != nil {
			return err
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	c.route.readsByID = c.route.readsByID || err == nil
	switch {
	case c.NoReadByID:
	case err == nil, isNotFound && (c.route.readsByID || !c.Listing().Has(unread.ID)):
		c.Fetch(unread.ID, data, began)
	case c.route.readsByID:
		return fmt.Errorf("the record %s cannot be read: %w", plain.Quote(unread.ID), err)
	default:
		c.NoReadByID = true
	}
	return nil
}

// tryReadByID finds out whether the route can read a record by its id, unless that is known.
// It asks for the last listed one that is not the exception.
func (r *reader) tryReadByID(ctx context.Context, c *collection, exception string) error {
	r.mu.Lock()
	isKnown := c.route.readsByID || c.NoReadByID
	sample := c.sample(exception)
	r.mu.Unlock()
	if isKnown || sample == nil {
		return nil
	}
	_, err := r.readSample(ctx, c, sample)
	return err
}

// learnUnlisted finds out, once for a route, which fields its listing never has.
func (r *reader) learnUnlisted(ctx context.Context, c *collection) error {
	if c.route.notedUnlisted {
		return nil
	}
	c.route.notedUnlisted = true
	sample := c.sample("")
	if sample == nil {
		return nil
	}
	whole, err := r.readSample(ctx, c, sample)
	if whole != nil {
		c.NoteUnlisted(whole)
	}
	return err
}

// learnDetail reads a listed record by its id, and notes whether the listing shows all of it.
// It may settle the route's detail without that reading.
func (r *reader) learnDetail(ctx context.Context, c *collection, unread merge.Unread) error {
	before := c.Record(unread.ID)
	if err := r.learnUnlisted(ctx, c); err != nil || !c.isDetailOpen() {
		return err
	}
	whole := c.Record(unread.ID)
	if whole == before { // It was not the one that has just been read.
		var err error
		whole, err = r.readSample(ctx, c, &merge.Record{ID: unread.ID, JSON: unread.Known})
		if err != nil {
			return err
		}
	}
	if whole != nil {
		c.Sample(whole)
	}
	return nil
}

// readSample reads a listed record by its id, and notes what that shows of the route. It returns nil if it gets none.
func (r *reader) readSample(ctx context.Context, c *collection, sample *merge.Record) (*merge.Record, error) {
	data, began, err := r.get(ctx, c, sample.JSON)
	if err != nil && !errors.Is(err, harborkit.ErrNotFound) && !errors.Is(err, errNoRecord) {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil:
		c.route.readsByID = true
		return c.Fetch(sample.ID, data, began), nil
	case !c.route.readsByID:
		c.NoReadByID = true
	case errors.Is(err, errNoRecord):
		return nil, fmt.Errorf("the record %s cannot be read: %w", plain.Quote(sample.ID), err)
	default:
		c.Fetch(sample.ID, nil, began)
	}
	return nil, nil
}
