package engine

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// An endpoint is the routes that some collections share, and what has been learnt about them.
type endpoint struct {
	harborkit.Routes
	rules *merge.Rules

	readsByID     bool // a GET of one record has worked
	notedUnlisted bool // one has been made to see which fields the listing never has
	// A response with no sign of paging may be a first page. It is not if a longer one has been seen.
	longest     int
	isWhole     bool                // a listing has grown by a create, or has had a second page
	firstCreate *semaphore.Weighted // held by a create that may be the one to show that
	cutShort    error               // what such a create has shown instead
}

func newEndpoint(routes harborkit.Routes, rules *merge.Rules) *endpoint {
	return &endpoint{Routes: routes, rules: rules, firstCreate: semaphore.NewWeighted(1)}
}

// A collection is one of a session, with what its latest listing cost.
type collection struct {
	*merge.Collection
	route *endpoint

	report   listing.Report
	took     time.Duration       // the time of its requests, without the waits for budget
	listedAt time.Time           // when it ended
	shifts   bool                // one has failed, as the records kept changing
	relist   *semaphore.Weighted // held by the write that lists it again for all
	unsent   int                 // updates and deletes of this round
}

func newCollection(e *endpoint, path string, params route.Params) *collection {
	return &collection{Collection: merge.NewCollection(e.rules, path, params), route: e, relist: semaphore.NewWeighted(1)}
}

// A rawListing is one that has been read, and whose records have not been looked at.
type rawListing struct {
	items        []json.RawMessage
	report       listing.Report
	began, ended time.Time
	took         time.Duration
}

func (c *collection) take(raw rawListing) {
	l := c.NewListing(raw.items, raw.began)
	l.MaySkip = raw.report.Numbered
	c.Take(l)
	c.report = raw.report
	c.took = raw.took
	c.listedAt = raw.ended
	c.route.longest = max(c.route.longest, l.Len())
	c.route.isWhole = c.route.isWhole || raw.report.Responses > 1
}

// mayBePagedUnseen reports a listing that was one response with no sign either way, when no paging was named.
func (c *collection) mayBePagedUnseen() bool { return c.report.Unmarked != nil }

// mayBeCutShort reports such a listing that nothing has shown to be whole.
func (c *collection) mayBeCutShort() bool {
	size := c.Listing().Len()
	return c.mayBePagedUnseen() && !c.route.isWhole && size > 0 && size == c.route.longest
}

func errPagedUnseen(c *collection, sign error) error {
	return plain.Errorf("%s: %w: %w. If the route is paged, say how, with %s. If it is meant to leave such records out, say that it is whole, with %s",
		c.Path, harborkit.ErrTruncated, sign, plain.Option("All and ByCursor, ByPage or ByOffset"), plain.Option("Unpaged"))
}

func errUnlisted(c *collection, rec *merge.Record) error {
	return errPagedUnseen(c, plain.Errorf("it lacks the record %s, which is there under the id %s", plain.Quote(rec.Key), plain.Quote(rec.ID)))
}

// replaces reports whether a write replaces or deletes the whole of its record.
func (c *collection) replaces(ch *merge.Change) bool {
	return ch.Action == merge.Delete || c.route.UpdateMethod == http.MethodPut
}

// needsWhole reports whether a write could lose what its reading leaves out.
func (c *collection) needsWhole(ch *merge.Change) bool {
	return ch.Action == merge.Delete || ch.Action == merge.Update && (c.replaces(ch) || ch.ResendsValues())
}

// isDetailOpen reports whether it is still to be found out how much the listing shows.
func (c *collection) isDetailOpen() bool { return c.Detail == merge.DetailUnknown && !c.NoReadByID }

// itemParams returns the values that the path of a record needs.
func (c *collection) itemParams(data json.RawMessage) (route.Params, error) {
	return c.paramsFrom(record.Parse(data))
}

func (c *collection) paramsFrom(fields record.Fields) (route.Params, error) {
	own, faulty, err := merge.ParamsOf(c.ownPlaceholders(), func(name string) json.RawMessage {
		if name == "id" {
			return fields[c.IDField]
		}
		return fields[name]
	})
	switch {
	case err != nil && faulty == "id":
		return nil, plain.Errorf("it has no id to use in its field %s (%w); %s can name another", plain.Quote(c.IDField), err, plain.Option("IDField"))
	case err != nil:
		return nil, fmt.Errorf("its field %s: %w", plain.Quote(faulty), err)
	}
	params := route.Params{}
	maps.Copy(params, c.Params)
	maps.Copy(params, own)
	return params, nil
}

// ownPlaceholders returns those of the item path that a record's fields must fill.
func (c *collection) ownPlaceholders() []string {
	return slices.DeleteFunc(route.Placeholders(c.route.ItemPath), func(name string) bool { return name != "id" && c.Params[name] != "" })
}

// checkTarget returns why no path at a server can be made for a record, or nil.
func (c *collection) checkTarget(server string, rec *merge.Record) error {
	fields := record.Fields{c.IDField: record.Encode(rec.ID)} // That is usually enough, and saves parsing the record.
	if !rec.HasPlainID() || !slices.Equal(c.ownPlaceholders(), []string{"id"}) {
		fields = record.Parse(rec.JSON)
	}
	params, err := c.paramsFrom(fields)
	if err != nil {
		return err
	}
	_, err = merge.Canonical(server, params.Fill(c.route.ItemPath))
	return err
}

// sample returns the listed record that was read last, and is not known to be deleted.
func (c *collection) sample(exception string) *merge.Record {
	for _, rec := range slices.Backward(c.Listing().Records()) {
		if _, err := c.itemParams(rec.JSON); rec.ID != exception && c.Record(rec.ID) != nil && err == nil {
			return rec
		}
	}
	return nil
}

// allowanceOf needs the lock.
func (c *collection) allowanceOf(rec *merge.Record) allowance {
	duration := c.listedAt.Sub(c.Listing().At)
	if c.NoReadByID && !rec.Fetched && duration > maxReadingAge/2 { // It must leave as much time for writes as it takes.
		return allowance{duration + max(duration, maxReadingAge), errSlowListing}
	}
	return allowance{maxAge: maxReadingAge}
}

func pathParams(path string, p route.Params) (opts []harborkit.CallOption) {
	for _, name := range union(route.Placeholders(path), nil) {
		opts = append(opts, harborkit.PathParam(name, p[name]))
	}
	return opts
}
