package harborkit

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// A listed is a record of a listing.
type listed struct {
	data            json.RawMessage
	id, key, folded string
}

func (r listed) String() string {
	return fmt.Sprintf("id %s (%s)", plain.Short(r.id, 100), plain.Short(r.key, 100))
}

func (r *resource) describe(data json.RawMessage) listed {
	fields := record.Parse(data)
	return listed{data, fields.Text(r.routes.IDField), fields.Text(r.routes.Key), record.Fold(fields[r.routes.Key])}
}

// identify returns the record that was sent. Failing that, it returns why the listing
// does not show its absence, if it does not.
func (c *creation) identify(ctx context.Context, l *look) (json.RawMessage, error) {
	near, matches := c.match(ctx, l)
	switch {
	case len(matches) == 1:
		return matches[0].data, nil
	case len(matches) > 1:
		return nil, doubled(matches[0], matches[1])
	case len(near) > 0:
		return nil, fmt.Errorf("%v has a similar %q, but may not be the record that was sent", near[0], c.routes.Key)
	case len(l.records) > 0 && !slices.ContainsFunc(l.records, func(r listed) bool { return r.folded != "" }):
		return nil, fmt.Errorf("the record cannot be looked for, as the listing shows no %q", c.routes.Key)
	}
	return nil, nil
}

// match returns the records whose key is near the one sent, and those of them that have
// its values. A rewritten key counts only if none is exact, and no other create may own it.
func (c *creation) match(ctx context.Context, l *look) (near, matches []listed) {
	for _, r := range l.records {
		if r.folded == c.folded {
			near = append(near, r)
		}
	}
	exact := func(r listed) bool { return r.key == c.sent.Text(c.routes.Key) }
	onlyExact := c.contested.Load() || slices.ContainsFunc(near, exact)
	for _, r := range near {
		if onlyExact && !exact(r) {
			continue
		}
		same, lacking := c.compare(r.data)
		if lacking { // A listing may show only part of each record.
			r.data, _ = c.get(c.hooked(ctx, nil), r.id, c.reads) // Failing that, it is no match.
			same, _ = c.compare(r.data)
		}
		if same {
			matches = append(matches, r)
		}
	}
	return near, matches
}

// compare reports whether a record has the values sent, or differs only in lacking some.
func (c *creation) compare(data json.RawMessage) (same, lacking bool) {
	stored := record.Parse(data)
	for name, value := range c.sent {
		switch {
		case record.Same(value, stored[name]), name == c.routes.IDField && name != c.routes.Key: // The server may choose the id.
		case stored[name] == nil:
			lacking = true
		default:
			return false, false
		}
	}
	return !lacking, lacking
}

func doubled(a, b listed) error { return fmt.Errorf("the record is there twice, as %v and %v", a, b) }
