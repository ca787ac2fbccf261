package calls

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk"
)

// A write is what the journal notes of a call that writes: a digest of its path, without the
// query, and one of the whole call. The notes are stored, so no release may change them.
type write struct{ path, call string }

// writeOf returns the zero write for a call that only reads.
func writeOf(c Call, base *url.URL) write {
	if !c.isWrite() {
		return write{}
	}
	return write{path: fmt.Sprintf("%.16x", sha256.Sum256([]byte(c.resource(base)))), call: digestOf(c)}
}

func (w write) note() string { return strings.TrimSpace(w.path + " " + w.call) }

func parseNote(note string) write {
	path, call, _ := strings.Cut(note, " ")
	return write{path, call}
}

// A pastCall is a call that the journal has. Those of the first release have the zero write, and come first.
type pastCall struct {
	write
	order int
	done  bool
}

// A history is the calls of earlier runs.
type history struct {
	present map[string]pastCall   // those that are still in the file, by key
	removed map[string][]pastCall // the writes that have left it, by path and in order
}

// newHistory sorts the journal's calls, given what each call of the file now writes.
// A call with an id that has moved to another path has left the first.
func newHistory(past []bulk.PastItem, writes map[string]write) history {
	h := history{present: map[string]pastCall{}, removed: map[string][]pastCall{}}
	for order, item := range past {
		call := pastCall{write: parseNote(item.Note), order: order, done: item.Done}
		if call.path == "" || call.path == writes[item.Key].path {
			h.present[item.Key] = call
			continue
		}
		removed := h.removed[call.path]
		if n := len(removed); n > 0 && removed[n-1].call == call.call {
			removed = removed[:n-1] // Only the last of identical calls matters.
		}
		h.removed[call.path] = append(removed, call)
	}
	return h
}

// isOverwritten reports whether a different call, which has left the file, wrote to a path after the call in this place of the order.
func (h history) isOverwritten(w write, order int) bool {
	for _, other := range slices.Backward(h.removed[w.path]) {
		if other.call != w.call {
			return other.order > order
		}
	}
	return false
}

// overwritten returns the keys of the finished calls in list that must be sent again, for
// the server to be as the list says.
func overwritten(list []Call, base *url.URL, past []bulk.PastItem) []string {
	if len(past) == 0 {
		return nil
	}
	writes := make(map[string]write, len(list))
	for _, c := range list {
		writes[c.Key] = writeOf(c, base)
	}
	h := newHistory(past, writes)

	again := resends{}
	for _, c := range list {
		earlier, wasSent := h.present[c.Key]
		if !wasSent || !c.isWrite() {
			continue
		}
		path := c.resource(base)
		again.protect(c, path)
		switch {
		case !c.changesRecord() || !earlier.done:
		case h.isOverwritten(writes[c.Key], earlier.order):
			again[path] = append(again[path], c)
		case c.Method == http.MethodDelete: // It still stands, so the calls before it no longer matter.
			delete(again, path)
		case len(again[path]) > 0: // An earlier line is sent again, and would overwrite this one.
			again[path] = append(again[path], c)
		}
	}
	return again.keys()
}

// resends are the calls that are to be sent again, by path and in the file's order.
type resends map[string][]Call

// protect drops the resends that would wipe out the work of a later line, which has been sent to a path.
func (r resends) protect(later Call, path string) {
	if later.Method == http.MethodPost {
		r.dropIfAny(path, http.MethodPut)
		r.dropIfAny(path, http.MethodDelete)
	}
	for i := range len(path) - 1 {
		if path[i] == '/' { // A path above, with or without its last slash.
			r.dropIfAny(path[:i], http.MethodDelete)
			r.dropIfAny(path[:i+1], http.MethodDelete)
		}
	}
}

// dropIfAny drops all of a path's resends if one has a method. To send only the others would change their order.
func (r resends) dropIfAny(path, method string) {
	if slices.ContainsFunc(r[path], func(c Call) bool { return c.Method == method }) {
		delete(r, path)
	}
}

func (r resends) keys() []string {
	var keys []string
	for _, calls := range r {
		for _, c := range calls {
			keys = append(keys, c.Key)
		}
	}
	return keys
}
