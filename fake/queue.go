package fake

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

type faultQueue struct {
	spared string // a path that a fault hits only by naming it

	mu    sync.Mutex
	queue []queuedFault
}

type queuedFault struct {
	Fault
	hits int
}

// next takes the fault that r meets. The zero Fault does no harm.
func (q *faultQueue) next(r *http.Request) Fault {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.queue, func(f queuedFault) bool { return q.matches(f.Fault, r) })
	if i < 0 {
		return Fault{}
	}
	f := q.queue[i].Fault
	q.queue[i].hits++
	if q.queue[i].hits >= f.Times {
		q.queue = slices.Delete(q.queue, i, i+1)
	}
	return f
}

func (q *faultQueue) matches(f Fault, r *http.Request) bool {
	switch {
	case f.Method != "" && !strings.EqualFold(f.Method, r.Method):
		return false
	case f.Path == r.URL.Path:
		return true
	case r.URL.Path == q.spared:
		return false
	}
	return f.Path == "" || matchPath(f.Path, r.URL)
}

// matchPath reports whether u fits a [Fault.Path].
func matchPath(pattern string, u *url.URL) bool {
	want := strings.Split(pattern, "/")
	got := strings.Split(u.EscapedPath(), "/")
	if strings.HasSuffix(pattern, "...}") && len(got) >= len(want) {
		want = want[:len(want)-1] // The last wildcard takes all the rest.
		got = got[:len(want)]
	}
	return slices.EqualFunc(want, got, func(want, got string) bool {
		got, _ = url.PathUnescape(got) // EscapedPath gives only valid escapes.
		return want == got || got != "" && isWildcard(want)
	})
}

func isWildcard(segment string) bool {
	return strings.HasPrefix(segment, "{") && strings.HasSuffix(segment, "}")
}
