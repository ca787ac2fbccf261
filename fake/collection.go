package fake

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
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
// Numbers keep all their digits.
type Collection struct {
	mu      sync.Mutex
	byID    map[string][]*record // oldest first; never an empty list
	created int

	pageSize  int // 0 if the listing is one answer
	pageStyle PageStyle
}

type record struct {
	serial int
	fields object
}

// Collection mounts a new, empty collection at path, as [LinkHarbor.Handle] would.
func (l *LinkHarbor) Collection(path string) *Collection {
	c := &Collection{byID: map[string][]*record{}}
	path = strings.TrimSuffix(path, "/")
	for pattern, h := range map[string]http.HandlerFunc{
		"GET " + path:              c.list,
		"POST " + path:             c.create,
		"GET " + path + "/{id}":    c.get,
		"PUT " + path + "/{id}":    c.update,
		"PATCH " + path + "/{id}":  c.update,
		"DELETE " + path + "/{id}": c.delete,
	} {
		l.Handle(pattern, h)
	}
	return c
}

// Seed adds records without a request. Each may be any value that encodes as a
// JSON object. If one does not, none is added.
func (c *Collection) Seed(records ...any) error {
	encoded, err := encodeSeeds(records)
	for _, data := range encoded {
		fields, _ := parseObject(data) // encodeSeeds has checked it.
		c.add(fields)
	}
	return err
}

// Records returns a copy of the records, oldest first.
func (c *Collection) Records() []json.RawMessage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return encodeRecords(c.sorted())
}

func (c *Collection) sorted() []*record {
	records := slices.Concat(slices.Collect(maps.Values(c.byID))...)
	slices.SortFunc(records, func(a, b *record) int { return cmp.Compare(a.serial, b.serial) })
	return records
}

func encodeRecords(records []*record) []json.RawMessage {
	encoded := make([]json.RawMessage, len(records))
	for i, r := range records {
		encoded[i] = encode(r.fields)
	}
	return encoded
}

// add stores fields as a new record, and returns its JSON.
func (c *Collection) add(fields object) json.RawMessage {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.created++
	id := plain(fields["id"])
	if id == "" || absent(fields["id"]) {
		id = c.freeID()
		fields["id"] = encode(id)
	}
	c.byID[id] = append(c.byID[id], &record{c.created, fields})
	return encode(fields)
}

// freeID returns an id that no record has, even one that brought its own.
func (c *Collection) freeID() string {
	for ; ; c.created++ {
		if id := "rec_" + strconv.Itoa(c.created); c.byID[id] == nil {
			return id
		}
	}
}

// with calls use, under the lock, on the record that r addresses, or answers 404.
func (c *Collection) with(w http.ResponseWriter, r *http.Request, use func(*record)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if records, ok := c.byID[r.PathValue("id")]; ok {
		use(records[0])
		return
	}
	harborError{Message: "There is no such record."}.write(w, http.StatusNotFound)
}

func (c *Collection) create(w http.ResponseWriter, r *http.Request) {
	if fields, ok := readObject(w, r.Body); ok {
		writeJSON(w, http.StatusCreated, c.add(fields))
	}
}

func (c *Collection) get(w http.ResponseWriter, r *http.Request) {
	c.with(w, r, func(rec *record) { writeJSON(w, http.StatusOK, rec.fields) })
}

func (c *Collection) update(w http.ResponseWriter, r *http.Request) {
	fields, ok := readObject(w, r.Body)
	if !ok {
		return
	}
	c.with(w, r, func(rec *record) {
		fields["id"] = rec.fields["id"]
		if r.Method == http.MethodPut {
			clear(rec.fields)
		}
		maps.Copy(rec.fields, fields)
		writeJSON(w, http.StatusOK, rec.fields)
	})
}

func (c *Collection) delete(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // It is in memory.
	if fields, err := parseObject(body); len(bytes.TrimSpace(body)) > 0 && (err != nil || len(fields) > 0) {
		invalid("body", "empty", 0).write(w, http.StatusUnprocessableEntity)
		return
	}
	c.with(w, r, func(*record) {
		id := r.PathValue("id")
		if c.byID[id] = c.byID[id][1:]; len(c.byID[id]) == 0 {
			delete(c.byID, id)
		}
		w.WriteHeader(http.StatusNoContent)
	})
}
