package proxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const maxRequest = 32 << 20 // the longest body that [harborkit.Client.HTTPClient] holds

func (m *memory) total() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.bytes
}

// fill takes the room that is left, as other requests would.
func (r *rig) fill() (release func()) {
	others := &claim{memory: r.held}
	others.resize(maxHeld - r.held.total())
	return others.release
}

// announce opens a request whose body of n bytes never comes.
func (r *rig) announce(n int) net.Conn {
	return r.raw(fmt.Sprintf("%sContent-Length: %d\r\n\r\n", r.head("POST /records"), n))
}

func TestBodiesAreBounded(t *testing.T) {
	withRig(t, "one", setup{}, func(r *rig) {
		for _, length := range []int64{maxRequest + 1, -1} {
			req := r.request("POST /records", strings.Repeat("x", maxRequest+1))
			req.ContentLength = length
			r.do(req).is(413, "proxy_too_large")
		}
		r.equal("requests", r.requests(), 0)
	})
	withRig(t, "by what has arrived", setup{}, func(r *rig) {
		for range 2 * maxHeld / maxRequest {
			r.announce(maxRequest)
		}
		r.equal("the bytes held", r.held.total(), 0)
		r.call("POST /api/tool", strings.Repeat("x", 1<<20), "X-Api-Key", r.apiKey).is(200, "")
	})
	withRig(t, "all together", setup{}, func(r *rig) {
		stalled := r.announce(maxRequest)
		_, err := stalled.Write(make([]byte, 1<<20))
		r.must(err)
		synctest.Wait()
		release := r.fill()
		upload := func(length int64) reply {
			req := r.request("POST /api/tool", strings.Repeat("x", smallBody+1), "X-Api-Key", r.apiKey)
			req.ContentLength = length
			return r.do(req)
		}
		upload(smallBody+1).is(503, "proxy_full")
		upload(-1).is(503, "proxy_full")
		r.equal("requests", r.requests(), 0)
		r.call("POST /records", "{}").is(201, "")

		time.Sleep(transferTimeout + time.Second) // The caller that stalled loses its part.
		upload(-1).is(200, "")
		release()
	})
	withRig(t, "and a caller that writes all before it reads gets the refusal", setup{}, func(r *rig) {
		conn := r.announce(maxRequest + 1)
		go io.Copy(io.Discard, conn) //nolint:errcheck // It stands for a socket's buffer.
		_, err := conn.Write(make([]byte, maxRequest+1))
		r.must(err)
	})
	withRig(t, "a refused body stops counting before it ends", setup{}, func(r *rig) {
		r.raw(fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s", r.head("POST /records"), 2*maxRequest, make([]byte, maxRequest+1<<20)))
		r.equal("the bytes held", r.held.total(), 0)
	})
	withRig(t, "responses count until they are taken", setup{}, func(r *rig) {
		r.harbor.Handle("/large", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1<<20)) }))
		r.raw(r.head("GET /large") + "\r\n")
		r.equal("the bytes held", r.held.total(), 1<<20)
		time.Sleep(transferTimeout + time.Second)
		r.equal("the bytes held for a caller that stalled", r.held.total(), 0)
	})
}

func TestResponsesWaitForRoom(t *testing.T) {
	const size = 1 << 20
	for _, declared := range []bool{true, false} {
		serve := func(r *rig) {
			r.harbor.Handle("/large", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if declared {
					w.Header().Set("Content-Length", fmt.Sprint(size))
				} else {
					w.Header().Set("Transfer-Encoding", "chunked")
				}
				_, _ = w.Write(make([]byte, size))
			}))
		}
		withRig(t, fmt.Sprint("past the client's timeout, with a length: ", declared), setup{}, func(r *rig) {
			serve(r)
			defer r.fill()()
			r.raw(r.head("GET /large") + "\r\n") // It overdraws, and is never read.
			var waiting []<-chan reply
			for range 3 {
				waiting = append(waiting, r.start(r.request("POST /large", "")))
			}
			start := time.Now()
			r.call("GET /v1/pages", "").is(200, "")
			r.equal("the wait of a small response", time.Since(start), 0*time.Second)
			if over := r.held.total() - maxHeld; over < size || over > size+3*smallBody {
				r.Errorf("%d bytes over the limit, want one response", over)
			}
			for _, replies := range waiting {
				r.equal("the body's length", len((<-replies).is(200, "").text), size)
			}
			r.equal("the wait", time.Since(start), transferTimeout)
			r.equal("requests, with the exchange", r.requests(), 6)
		})
		withRig(t, fmt.Sprint("until their callers leave, with a length: ", declared), setup{}, func(r *rig) {
			serve(r)
			defer r.fill()()
			r.raw(r.head("GET /large") + "\r\n")
			ctx, hangUp := context.WithCancel(r.Context())
			r.start(r.request("GET /large", "").WithContext(ctx))
			hangUp()
			synctest.Wait()
			r.equal("the bytes held", r.held.total(), maxHeld+size)
		})
	}
}
