package fake

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
)

// idWildcard is named so that it cannot clash with one of the user's.
const idWildcard = "fakeRecordID"

// Collection mounts a new, empty collection at path, as [Workspace.Handle] would.
// A path with wildcards, such as /v1/pages/{page}/links, is nested: it keeps the
// records of each parent apart.
func (ws *Workspace) Collection(path string) *Collection {
	c := &Collection{table: &table{byID: map[string][]*record{}}}
	path = strings.TrimSuffix(path, "/")
	for segment := range strings.SplitSeq(path, "/") {
		if isWildcard(segment) {
			c.wildcards = append(c.wildcards, strings.Trim(segment, "{}"))
		}
	}
	item := path + "/{" + idWildcard + "}"
	handlers := map[string]func(*Collection, http.ResponseWriter, *http.Request){
		"GET " + path:    (*Collection).list,
		"POST " + path:   (*Collection).create,
		"GET " + item:    (*Collection).get,
		"PUT " + item:    (*Collection).update,
		"PATCH " + item:  (*Collection).update,
		"DELETE " + item: (*Collection).delete,
	}
	for pattern, serve := range handlers {
		ws.Handle(pattern, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var parent []string
			for _, name := range c.wildcards {
				parent = append(parent, r.PathValue(name))
			}
			serve(c.Under(parent...), w, r)
		}))
	}
	return c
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

func noSuchRecord(w http.ResponseWriter) {
	harborError{Message: "There is no such record."}.write(w, http.StatusNotFound)
}
