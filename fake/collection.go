package fake

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
)

// Collection is a list of JSON objects that a [LinkHarbor] fake serves at a path
// of the user's choice. It illustrates a writable resource, and is not a
// documented part of LinkHarbor.
//
//	GET    path       200 {"items": [...]}, oldest first; see [Collection.Paginate]
//	POST   path       201 and the new record
//	GET    path/{id}  200 and the record
//	PUT    path/{id}  200 and the record, with all its fields replaced
//	PATCH  path/{id}  200 and the record, with the given fields replaced
//	DELETE path/{id}  204
//
// A record without an "id" is given a string such as "rec_1", and an id never
// changes. Every POST adds a record, even if its id is taken, so that a write
// sent twice shows. Such an id then addresses the oldest record that has it.
// Numbers keep all their digits. [Collection.SetRules] makes it stricter.
//
// [Collection.Seed], [Collection.Edit] and [Collection.Remove] change it as a
// person in the dashboard would: with no request, and whatever the rules.
type Collection struct {
	*table
	parent []string // a value for each wildcard, or nil for all parents
}

// A table holds the records of a collection, under all its parents.
type table struct {
	wildcards []string // their names in the path

	mu        sync.Mutex
	records   []*record            // oldest first
	byID      map[string][]*record // likewise
	created   int                  // the last serial given out
	rules     Rules
	pageSize  int // 0 if the listing is one response
	pageStyle PageStyle
}

type record struct {
	serial int      // its place in the order of creation, which a cursor names
	parent []string // a value for each wildcard
	fields object
}

// Under returns the part of a nested collection that has the given values for the
// wildcards of its path. It panics unless there is one value for each.
func (c *Collection) Under(parent ...string) *Collection {
	if len(parent) != len(c.wildcards) {
		panic(fmt.Sprintf("fake: Under needs a value for each of %q, and got %q", c.wildcards, parent))
	}
	return &Collection{c.table, slices.Clone(parent)}
}

// Seed adds records. Each may be any value that encodes as a JSON object. If one
// does not, none is added. A nested collection is seeded through [Collection.Under].
func (c *Collection) Seed(records ...any) error {
	if len(c.parent) != len(c.wildcards) {
		return errors.New("fake: the collection is nested: seed it through Under")
	}
	encoded, err := encodeSeeds(records)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, data := range encoded {
		c.add(decode[object](data))
	}
	return err
}

// Edit replaces the given fields of a record, as a PATCH does.
func (c *Collection) Edit(id string, fields Record) error {
	data, err := json.Marshal(fields)
	if err != nil {
		return fmt.Errorf("fake: editing %q: %w", id, err)
	}
	changes := decode[object](data)
	delete(changes, "id")
	return c.withRecord(id, func(rec *record) { maps.Copy(rec.fields, changes) })
}

// Remove deletes a record.
func (c *Collection) Remove(id string) error {
	return c.withRecord(id, func(rec *record) {
		same := func(r *record) bool { return r == rec }
		c.records = slices.DeleteFunc(c.records, same)
		c.byID[id] = slices.DeleteFunc(c.byID[id], same)
	})
}

// Records returns a copy of the records, oldest first. For a nested collection
// they are those of all parents, unless it came from [Collection.Under].
func (c *Collection) Records() []json.RawMessage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return encodeRecords(c.visible())
}

func encodeRecords(records []*record) []json.RawMessage {
	encoded := make([]json.RawMessage, len(records))
	for i, r := range records {
		encoded[i] = encode(r.fields)
	}
	return encoded
}

// withRecord calls use, under the lock, on the record that id addresses.
func (c *Collection) withRecord(id string, use func(*record)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.byID[id], c.holds)
	if i < 0 {
		return fmt.Errorf("fake: no record has the id %q", id)
	}
	use(c.byID[id][i])
	return nil
}

// holds reports whether r is under c's parent.
func (c *Collection) holds(r *record) bool {
	return c.parent == nil || slices.Equal(r.parent, c.parent)
}

// visible returns the records under c's parent. It needs the lock.
func (c *Collection) visible() []*record {
	if c.parent == nil {
		return c.records
	}
	return slices.DeleteFunc(slices.Clone(c.records), func(r *record) bool { return !c.holds(r) })
}

// add stores fields as a new record. It needs the lock.
func (c *Collection) add(fields object) {
	c.created++
	if plain(fields["id"]) == "" || absent(fields["id"]) {
		fields["id"] = c.freeID()
	}
	id := plain(fields["id"])
	rec := &record{c.created, c.parent, fields}
	c.records = append(c.records, rec)
	c.byID[id] = append(c.byID[id], rec)
}

// freeID returns an id that no record has, even one that brought its own.
func (c *Collection) freeID() json.RawMessage {
	for {
		id := encode("rec_" + strconv.Itoa(c.created))
		if c.rules.FirstID != 0 {
			id = encode(c.rules.FirstID + int64(c.created) - 1)
		}
		if len(c.byID[plain(id)]) == 0 {
			return id
		}
		c.created++
	}
}
