package fake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

// Workspace is one customer of a [LinkHarbor] fake. It has its own keys, budget,
// pages and mounted routes.
type Workspace struct {
	name   string
	harbor *LinkHarbor
	user   *bucket
	routes routes

	mu      sync.Mutex
	pages   []json.RawMessage
	buckets map[string]*bucket // by name
	charges map[string]*bucket // by pattern, for routes outside the user bucket
}

// SeedPages adds pages to the response of GET /v1/pages. A page's fields are not
// documented, so each may be any value that encodes as a JSON object, such as a
// struct, a map or a [json.RawMessage]. If one does not, none is added.
func (ws *Workspace) SeedPages(pages ...any) error {
	encoded, err := encodeSeeds(pages)
	if err != nil {
		return err
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.pages = append(ws.pages, encoded...)
	return nil
}

// Handle mounts h at an [http.ServeMux] pattern, behind the token check, the
// body cap and the user bucket. It takes precedence over GET /v1/pages.
//
// The response is sent once h returns. It is charged unless it is a 400, a 401, a
// 403 insufficient_scope or a 422 validation_failed.
func (ws *Workspace) Handle(pattern string, h http.Handler) {
	ws.routes.mounted.Handle(pattern, h)
}

// HandleInBucket is like [Workspace.Handle], but charges the route to the
// named bucket, which allows limit requests a minute. Routes may share a
// bucket. It panics if limit is not positive, or not the limit the bucket has.
func (ws *Workspace) HandleInBucket(name string, limit int, pattern string, h http.Handler) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	b := cmp.Or(ws.buckets[name], &bucket{name: name, limit: limit})
	if limit <= 0 || limit != b.limit {
		panic(fmt.Sprintf("fake: bucket %q needs one positive limit, and cannot take %d", name, limit))
	}
	ws.Handle(pattern, h)
	ws.buckets[name] = b
	ws.charges[pattern] = b
}

// Spend makes n calls in the user bucket as another program in the workspace
// would, and returns how many the budget allowed. They are not logged or counted.
func (ws *Workspace) Spend(n int) (granted int) {
	granted, _, _ = ws.user.take(ws.harbor.now, n)
	return granted
}

func (ws *Workspace) bucketAt(pattern string) *bucket {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return cmp.Or(ws.charges[pattern], ws.user)
}

func (ws *Workspace) listPages(w http.ResponseWriter, _ *http.Request) {
	ws.mu.Lock()
	pages := ws.pages
	ws.mu.Unlock()
	writeItems(w, pages)
}

// AddKey gives the workspace another key. One that had the same id is revoked.
func (ws *Workspace) AddKey(id, secret string) {
	k := ws.harbor.keys
	k.mu.Lock()
	defer k.mu.Unlock()
	k.byID[id] = &key{id, secret, ws}
}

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
