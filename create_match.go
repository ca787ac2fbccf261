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
		differing, _ := c.compare(near[0].data)
		if len(differing) == 0 { // It has lost to an exact key, or may be another create's.
			differing = []string{c.routes.Key}
		}
		return nil, fmt.Errorf("%v has a similar %q, but may not be the record that was sent, as it differs in %q", near[0], c.routes.Key, differing)
	case len(l.records) > 0 && !slices.ContainsFunc(l.records, func(r listed) bool { return r.folded != "" }):
		return nil, fmt.Errorf("the record cannot be looked for, as the listing shows no %q", c.routes.Key)
	}
	return nil, nil
}

// match returns the records whose key is near the one sent, and those of them that have
// its values. A rewritten key counts only if none is exact, no other create may own it,
// and the listing does not show that the server keeps such keys as they are.
func (c *creation) match(ctx context.Context, l *look) (near, matches []listed) {
	for _, r := range l.records {
		if r.folded == c.folded {
			near = append(near, r)
		}
	}
	key := c.sent.Text(c.routes.Key)
	exact := func(r listed) bool { return r.key == key }
	onlyExact := c.contested.Load() || slices.ContainsFunc(near, exact)
	for i := range near {
		r := &near[i]
		if !exact(*r) && (onlyExact || !record.Rewritten(key, r.key, l.keys())) {
			continue
		}
		differing, onlyLacks := c.compare(r.data)
		if len(differing) > 0 && onlyLacks { // A listing may show only part of each record.
			if whole, err := c.get(c.hooked(ctx, nil), r.id, c.reads); err == nil {
				r.data = whole
				differing, _ = c.compare(whole)
			}
		}
		if len(differing) == 0 {
			matches = append(matches, *r)
		}
	}
	return near, matches
}

func (l *look) keys() (keys []string) {
	for _, r := range l.records {
		keys = append(keys, r.key)
	}
	return keys
}

// zeroTime is what a struct sends for a time that it leaves to the server.
const zeroTime = `"0001-01-01T00:00:00Z"`

// compare returns the fields in which a record differs from what was sent, and whether it only lacks them.
func (c *creation) compare(data json.RawMessage) (differing []string, onlyLacks bool) {
	stored, onlyLacks := record.Parse(data), true
	for name, value := range c.sent {
		serversChoice := name == c.routes.IDField && name != c.routes.Key || string(value) == zeroTime
		if !serversChoice && !record.Same(value, stored[name]) {
			differing, onlyLacks = append(differing, name), onlyLacks && stored[name] == nil
		}
	}
	slices.Sort(differing)
	return differing, onlyLacks
}

// sameButForKey reports whether a record has every value sent, other than the key.
func (c *creation) sameButForKey(r listed) bool {
	differing, _ := c.compare(r.data)
	return !slices.ContainsFunc(differing, func(name string) bool { return name != c.routes.Key })
}

func doubled(a, b listed) error { return fmt.Errorf("the record is there twice, as %v and %v", a, b) }
