package fake

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sort"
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

// SetRules replaces the rules, for the requests that follow.
func (c *Collection) SetRules(r Rules) {
	r.Unique = slices.Clone(r.Unique)
	r.ReadOnly = slices.Clone(r.ReadOnly)
	r.Max = setting("Max", r.Max, 0)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules = r
}

// revise returns what a request makes of the record old, or responds with an error and returns nil.
func (c *Collection) revise(w http.ResponseWriter, r *http.Request, old object) object {
	fields, ok := readObject(w, r.Body)
	if !ok {
		return nil
	}
	c.mu.Lock()
	rules := c.rules
	c.mu.Unlock()
	for _, name := range rules.ReadOnly {
		if fields[name] != nil {
			invalid(name, "read_only", 0).write(w, http.StatusUnprocessableEntity)
			return nil
		}
	}
	for name, value := range old {
		keptUnlessSent := r.Method == http.MethodPatch || slices.Contains(rules.ReadOnly, name)
		if name == "id" || fields[name] == nil && keptUnlessSent {
			fields[name] = value
		}
	}
	if rules.Check == nil {
		return fields
	}
	checked := fields.record()
	if err := rules.Check(checked, old.record()); err != nil {
		harborError{Message: err.Error()}.write(w, http.StatusUnprocessableEntity)
		return nil
	}
	return decode[object](encode(checked))
}

// checkUnique returns an error if fields repeats a unique value of a record other than self. It needs the lock.
func (c *Collection) checkUnique(fields object, self *record) *harborError {
	for _, name := range c.rules.Unique {
		value := plain(fields[name])
		taken := func(r *record) bool { return r != self && !absent(r.fields[name]) && plain(r.fields[name]) == value }
		if !absent(fields[name]) && slices.ContainsFunc(c.visible(), taken) {
			return &harborError{Message: "Another record has this " + strconv.Quote(name) + "."}
		}
	}
	return nil
}

// Paginate makes the listing come in pages of size records, or in one response if
// size is 0. It panics if size is negative or style is zero.
func (c *Collection) Paginate(size int, style PageStyle) {
	if size < 0 || style == 0 {
		panic(fmt.Sprintf("fake: a collection cannot have pages of size %d in style %d", size, style))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pageSize = size
	c.pageStyle = style
}

func (c *Collection) list(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	records := c.visible()
	query := r.URL.Query()
	if c.pageSize == 0 {
		writeItems(w, encodeRecords(records))
		return
	}
	start, ok := c.pageStart(records, query)
	if !ok {
		harborError{Message: "There is no such position in the listing."}.write(w, http.StatusBadRequest)
		return
	}
	end := start + min(c.pageSize, len(records)-start)
	more := end < len(records)
	cursor := json.RawMessage("null")
	if more {
		// A cursor names the last record given, so a delete does not shift the pages after it.
		serial := strconv.Itoa(records[end-1].serial)
		cursor = encode(serial)
		if c.pageStyle&PageByLink != 0 {
			query.Set("cursor", serial)
			w.Header().Set("Link", fmt.Sprintf(`<%s?%s>; rel="next"`, r.URL.EscapedPath(), query.Encode()))
		}
	}
	body := object{"items": encode(encodeRecords(records[start:end]))}
	if c.pageStyle&PageByCursor != 0 {
		body["next_cursor"] = cursor
	}
	if c.pageStyle&PageByNumber != 0 {
		body["has_more"] = encode(more)
	}
	if c.pageStyle&PageByOffset != 0 {
		body["total"] = encode(len(records))
	}
	writeJSON(w, http.StatusOK, body)
}

// pageStart returns the index of the first record that query asks for, and whether the position is valid.
func (c *Collection) pageStart(records []*record, query url.Values) (start int, ok bool) {
	switch {
	case query.Has("cursor") && c.pageStyle&(PageByCursor|PageByLink) != 0:
		after, err := strconv.Atoi(query.Get("cursor"))
		start = sort.Search(len(records), func(i int) bool { return records[i].serial > after })
		return start, err == nil && after >= 0
	case query.Has("page") && c.pageStyle&PageByNumber != 0:
		page, err := strconv.Atoi(query.Get("page"))
		pagesBefore := min(page-1, len(records)) // The cap prevents an overflow.
		return min(pagesBefore*c.pageSize, len(records)), err == nil && page >= 1
	case query.Has("offset") && c.pageStyle&PageByOffset != 0:
		offset, err := strconv.Atoi(query.Get("offset"))
		return min(offset, len(records)), err == nil && offset >= 0
	}
	return 0, true
}

func (c *Collection) create(w http.ResponseWriter, r *http.Request) {
	fields := c.revise(w, r, nil)
	if fields == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rules.Max > 0 && len(c.visible()) >= c.rules.Max {
		harborError{Message: "The plan allows no more records."}.write(w, http.StatusForbidden)
		return
	}
	if conflict := c.checkUnique(fields, nil); conflict != nil {
		conflict.write(w, http.StatusConflict)
		return
	}
	c.add(fields)
	writeJSON(w, http.StatusCreated, fields)
}

func (c *Collection) get(w http.ResponseWriter, r *http.Request) {
	c.withAddressed(w, r, func(rec *record) { writeJSON(w, http.StatusOK, rec.fields) })
}

func (c *Collection) update(w http.ResponseWriter, r *http.Request) {
	var old object
	c.withAddressed(w, r, func(rec *record) { old = maps.Clone(rec.fields) })
	if old == nil {
		return
	}
	revised := c.revise(w, r, old)
	if revised == nil {
		return
	}
	c.withAddressed(w, r, func(rec *record) {
		// The lock was released meanwhile, so only what this request changed is stored.
		fields := maps.Clone(rec.fields)
		maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool { return old[name] != nil && revised[name] == nil })
		for name, value := range revised {
			if !bytes.Equal(value, old[name]) {
				fields[name] = value
			}
		}
		fields["id"] = old["id"]
		if conflict := c.checkUnique(fields, rec); conflict != nil {
			conflict.write(w, http.StatusConflict)
			return
		}
		rec.fields = fields
		writeJSON(w, http.StatusOK, fields)
	})
}

func (c *Collection) delete(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // It is in memory.
	fields, err := parseObject(body)
	isEmpty := len(bytes.TrimSpace(body)) == 0 || err == nil && len(fields) == 0
	if !isEmpty {
		invalid("body", "empty", 0).write(w, http.StatusUnprocessableEntity)
		return
	}
	if err := c.Remove(r.PathValue(idWildcard)); err != nil {
		noSuchRecord(w)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// withAddressed calls use, under the lock, on the record that r addresses, or responds with 404.
func (c *Collection) withAddressed(w http.ResponseWriter, r *http.Request, use func(*record)) {
	if err := c.withRecord(r.PathValue(idWildcard), use); err != nil {
		noSuchRecord(w)
	}
}

// idWildcard is named so that it cannot clash with one of the user's.
const idWildcard = "fakeRecordID"

func noSuchRecord(w http.ResponseWriter) {
	harborError{Message: "There is no such record."}.write(w, http.StatusNotFound)
}

// Rules make a [Collection] as strict or as untidy as a real route. In a nested
// collection, Unique and Max apply under each parent.
//
// Assumption: the statuses are the fake's choice, as LinkHarbor documents none.
type Rules struct {
	// FirstID, unless it is zero, makes ids numbers that count up from it.
	FirstID int64
	// Unique lists fields in which no two records may have the same value, other
	// than null. A write that would repeat one gets a 409.
	Unique []string
	// ReadOnly lists fields that no request may send: it gets a 422. A PUT keeps them.
	ReadOnly []string
	// Max caps the number of records, as a plan does. A create beyond it gets a 403.
	Max int

	// Check is given each record as a POST, PUT or PATCH would leave it, and the
	// record as it was, which is nil for a POST. It may change, add and delete the
	// fields of record, or refuse the write with an error, whose text becomes the
	// message of a 422. It runs before Unique and Max are checked, and under no lock,
	// so it may call the collection's methods, as to move other records aside.
	Check func(record, old Record) error
}

// Record is a decoded JSON object, in which a number is a [json.Number].
type Record map[string]any

// PageStyle is a way to page a [Collection]. Styles can be combined with |.
//
// Assumption: LinkHarbor documents no paging, so these names are common
// conventions. A position that is not a whole number in its range gets a 400.
type PageStyle int

const (
	// PageByLink gives a Link header with rel="next" on every page but the last.
	PageByLink PageStyle = 1 << iota
	// PageByCursor takes ?cursor=, and gives "next_cursor", which is null on the last page.
	PageByCursor
	// PageByNumber takes ?page=, from 1, and gives "has_more".
	PageByNumber
	// PageByOffset takes ?offset=, from 0, and gives "total".
	PageByOffset
)
