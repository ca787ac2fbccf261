// Package untidy serves collections as awkwardly as real servers do, for the tests of a sync.
// Mount a [Server] on a fake LinkHarbor, which adds the tokens, the budget and the faults.
package untidy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A Record is a decoded JSON object, in which a number is a [json.Number].
type Record = map[string]any

// Parse returns the record that text spells. It panics if there is none.
func Parse(text string) (r Record) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&r); err != nil {
		panic(err)
	}
	return r
}

// Text returns a value as JSON, with sorted keys.
func Text(value any) string {
	data, _ := json.Marshal(value) // It has been decoded from JSON.
	return string(data)
}

// Clone returns a deep copy of a record, which may be nil.
func Clone(r Record) Record { return Parse(Text(r)) }

// Habits say how a server is untidy. The zero Habits are those of a tidy one.
type Habits struct {
	MergesObjects  bool          // a PATCH goes by RFC 7396
	Lag            time.Duration // of the listing behind the records
	HidesInvisible bool          // the listing leaves out a record with "visible": false
	Unlisted       []string      // fields that the listing leaves out
	NoReadByID     bool
	Terse          bool // a write's response is only {"ok": true}

	PageSize int
	PageBy   string // the parameter: "cursor", "page", or "" for a first page with no way to the rest

	// Store may change a record as a write would leave it, or refuse it with a 422. Old is nil for a create.
	Store func(record, old Record) error
	// BeforeRequest and AfterWrite let a test watch, and act as somebody else. A record is nil where there is none.
	BeforeRequest func(*http.Request)
	AfterWrite    func(old, record Record)
}

// A Server has a collection at every path that does not end in an id such as r1.
type Server struct {
	Habits

	mu      sync.Mutex
	entries []*entry
	byID    map[string]*entry
}

type entry struct {
	serial     int
	collection string
	versions   []version
}

type version struct {
	at     time.Time
	record Record // nil once it is deleted
}

func (e *entry) latest() Record { return e.versions[len(e.versions)-1].record }

func (e *entry) asOf(t time.Time) (r Record) {
	for _, v := range e.versions {
		if !v.at.After(t) {
			r = v.record
		}
	}
	return r
}

// Add creates a record with no request, and returns its id.
func (s *Server) Add(collection string, r Record) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := &entry{serial: len(s.entries) + 1, collection: collection}
	id := "r" + strconv.Itoa(e.serial)
	r = Clone(r)
	r["id"] = id
	e.versions = []version{{time.Now(), r}}
	if s.byID == nil {
		s.byID = map[string]*entry{}
	}
	s.entries = append(s.entries, e)
	s.byID[id] = e
	return id
}

// Get returns a copy of a record, or nil.
func (s *Server) Get(id string) Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID[id] == nil {
		return nil
	}
	return Clone(s.byID[id].latest())
}

// Put replaces a record with no request, or deletes it if r is nil.
func (s *Server) Put(id string, r Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID[id].versions = append(s.byID[id].versions, version{time.Now(), Clone(r)})
}

// Edit changes a record with no request, by a merge patch.
func (s *Server) Edit(id, patch string) { s.Put(id, merge(s.Get(id), Parse(patch))) }

// Records returns copies of a collection's records, hidden ones too, oldest first.
func (s *Server) Records(collection string) (records []Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		if e.collection == collection && e.latest() != nil {
			records = append(records, Clone(e.latest()))
		}
	}
	return records
}

func merge(target, patch Record) Record {
	for name, value := range patch {
		inner, isObject := value.(Record)
		old, wasObject := target[name].(Record)
		switch {
		case value == nil:
			delete(target, name)
		case isObject && wasObject:
			target[name] = merge(old, inner)
		case isObject:
			target[name] = merge(Record{}, inner)
		default:
			target[name] = value
		}
	}
	return target
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.BeforeRequest != nil {
		s.BeforeRequest(r)
	}
	id := path.Base(r.URL.Path)
	_, err := strconv.Atoi(strings.TrimPrefix(id, "r"))
	isItem := err == nil
	old := s.Get(id)
	switch {
	case !isItem && r.Method == http.MethodGet:
		respond(w, http.StatusOK, s.list(r))
	case !isItem:
		s.write(w, r, nil)
	case old == nil, r.Method == http.MethodGet && s.NoReadByID:
		respond(w, http.StatusNotFound, Record{"error": "not_found"})
	case r.Method == http.MethodGet:
		respond(w, http.StatusOK, old)
	case r.Method == http.MethodDelete:
		s.Put(id, nil)
		s.tell(old, nil)
		w.WriteHeader(http.StatusNoContent)
	default:
		s.write(w, r, old)
	}
}

func (s *Server) write(w http.ResponseWriter, r *http.Request, old Record) {
	var body bytes.Buffer
	if _, err := body.ReadFrom(r.Body); err != nil {
		return // The client has gone.
	}
	record := Parse(body.String())
	if r.Method == http.MethodPatch {
		record = s.patch(Clone(old), record)
	}
	if s.Store != nil {
		if err := s.Store(record, old); err != nil {
			respond(w, http.StatusUnprocessableEntity, Record{"error": "validation_failed", "message": err.Error()})
			return
		}
	}
	if old == nil {
		record["id"] = s.Add(r.URL.Path, record)
	} else {
		record["id"] = old["id"]
		s.Put(fmt.Sprint(old["id"]), record)
	}
	s.tell(old, record)
	if s.Terse {
		record = Record{"ok": true}
	}
	respond(w, http.StatusOK, record)
}

func (s *Server) patch(record, fields Record) Record {
	if s.MergesObjects {
		return merge(record, fields)
	}
	maps.Copy(record, fields)
	return record
}

func (s *Server) tell(old, record Record) {
	if s.AfterWrite != nil {
		s.AfterWrite(old, record)
	}
}

func (s *Server) list(r *http.Request) Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	cursor, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
	page, _ := strconv.Atoi(r.URL.Query().Get("page"))
	skip := 0
	if s.PageBy == "page" {
		skip = max(0, page-1) * s.PageSize
	}

	body := Record{}
	items := []Record{}
	asOf := time.Now().Add(-s.Lag)
	for _, e := range s.entries[cursor:] {
		record := e.asOf(asOf)
		switch {
		case e.collection != r.URL.Path, record == nil, s.HidesInvisible && record["visible"] == false:
			continue
		case skip > 0:
			skip--
			continue
		}
		if s.PageSize > 0 && len(items) == s.PageSize {
			if s.PageBy == "cursor" {
				body["next_cursor"] = strconv.Itoa(e.serial - 1)
			}
			break
		}
		record = maps.Clone(record)
		maps.DeleteFunc(record, func(name string, _ any) bool { return slices.Contains(s.Unlisted, name) })
		items = append(items, record)
	}
	body["items"] = items
	return body
}

func respond(w http.ResponseWriter, status int, body Record) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, Text(body))
}
