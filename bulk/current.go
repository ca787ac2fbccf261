package bulk

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/merge"
)

// maxListingAge is how long a listing is trusted for a write that replaces a whole record.
const maxListingAge = time.Minute

// A reading is what a GET of one record has shown about its collection.
type reading int

const (
	untried    reading = iota
	sameAsList         // it gives what the listing does
	fuller             // the listing leaves out fields, which a PUT must not wipe
	unreadable         // there is no such route
)

// current returns the record that a PUT or a delete is about to replace, or nil if it is gone.
func (s *session) current(ctx context.Context, c *collection, ch *merge.Change) (json.RawMessage, error) {
	if err := c.enter(ctx); err != nil {
		return nil, err
	}
	known, fresh := c.reading, time.Since(c.listedAt) <= maxListingAge
	switch {
	case fresh && (ch.Action == merge.Delete || known == sameAsList || known == unreadable):
		c.leave()
		return ch.Record.JSON, nil
	case known == untried, known == unreadable:
		defer c.leave()
		return s.currentAlone(ctx, c, ch.Record)
	}
	c.leave()
	now, err := s.fetch(ctx, c.Collection, ch.Record)
	switch {
	case errors.Is(err, harborkit.ErrNotFound):
		return nil, nil
	case now == nil && err == nil:
		return nil, errors.New("its record could not be read first")
	}
	return now, err
}

// currentAlone is current while no record has been read by its id. A 404 may then mean
// that there is no such route, so a listing decides.
func (s *session) currentAlone(ctx context.Context, c *collection, rec *merge.Record) (json.RawMessage, error) {
	if c.reading == untried {
		switch now, err := s.fetch(ctx, c.Collection, rec); {
		case now != nil:
			if c.reading = sameAsList; c.LeavesOut(now) {
				c.reading = fuller
			}
			return now, nil
		case err != nil && !errors.Is(err, harborkit.ErrNotFound):
			return nil, err
		}
	}
	if c.reading == untried || time.Now().After(c.recentEnd) {
		l, items, err := s.list(ctx, c)
		if err != nil {
			return nil, err
		}
		// Slow listings must leave time for writes.
		c.recent, c.recentEnd = c.Index(items), time.Now().Add(max(maxListingAge, time.Since(l.began)))
	}
	now := c.recent.JSON(rec.ID)
	if now != nil {
		c.reading = unreadable
	}
	return now, nil
}
