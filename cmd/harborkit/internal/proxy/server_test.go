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

	"github.com/harborkit/harborkit/fake"
)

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
	withRig(t, "all together", setup{}, func(r *rig) {
		var last net.Conn
		for range maxHeld / maxRequest {
			last = r.announce(maxRequest)
		}
		for _, length := range []int64{2, -1} {
			req := r.request("POST /records", "{}")
			req.ContentLength = length
			r.do(req).is(503, "proxy_full")
		}
		r.equal("requests", r.requests(), 0)
		r.must(last.Close())
		synctest.Wait()
		r.call("POST /records", "{}").is(201, "")

		time.Sleep(transferTimeout + time.Second)
		r.equal("the bytes held for callers that stalled", r.held.Load(), 0)
	})
	withRig(t, "and a caller that writes all before it reads gets the refusal", setup{}, func(r *rig) {
		conn := r.announce(maxRequest + 1)
		go io.Copy(io.Discard, conn) //nolint:errcheck // It stands for a socket's buffer.
		_, err := conn.Write(make([]byte, maxRequest+1))
		r.must(err)
	})
	withRig(t, "a refused body stops counting before it ends", setup{}, func(r *rig) {
		r.raw(fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s", r.head("POST /records"), 2*maxRequest, make([]byte, maxRequest+1<<20)))
		r.equal("the bytes held", r.held.Load(), 0)
	})
	withRig(t, "responses count until they are taken", setup{}, func(r *rig) {
		r.harbor.Handle("/large", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1<<20)) }))
		r.raw(r.head("GET /large") + "\r\n")
		r.equal("the bytes held", r.held.Load(), 1<<20)
		time.Sleep(transferTimeout + time.Second)
		r.equal("the bytes held for a caller that stalled", r.held.Load(), 0)
	})
}

func TestHeadersAndConnectionsAreBounded(t *testing.T) {
	withRig(t, "the size of headers", setup{}, func(r *rig) {
		text, _ := io.ReadAll(r.raw(r.head("GET /v1/pages") + "X-Long: " + strings.Repeat("x", 2*maxHeaderBytes) + "\r\n\r\n"))
		r.equal("the response", fmt.Sprintf("%.12s", text), "HTTP/1.1 431")
		r.call("GET /v1/pages?"+strings.Repeat("x", 16_000), "").is(200, "")
	})
	withRig(t, "silence", setup{}, func(r *rig) {
		for text, want := range map[string]time.Duration{
			"": headerTimeout, r.head("GET /v1/pages"): headerTimeout, r.head("GET /v1/pages") + "\r\n": idleTimeout,
		} {
			start := time.Now()
			_, _ = io.Copy(io.Discard, r.raw(text))
			r.equal("the time until it is closed", time.Since(start), want)
		}
	})
	withRig(t, "the number of connections", setup{}, func(r *rig) {
		for range maxConnections {
			_, err := r.pipes.dial(r.Context(), "", "")
			r.must(err)
		}
		start := time.Now()
		r.call("GET /v1/pages", "").is(200, "")
		r.equal("the wait for a free one", time.Since(start), headerTimeout)
	})
}

func TestStopping(t *testing.T) {
	withRig(t, "lets requests in flight finish", setup{}, func(r *rig) {
		r.harbor.Inject(fake.Fault{Delay: 20 * time.Second})
		inFlight := r.start(r.request("POST /records", "{}"))
		r.stop()
		synctest.Wait()
		r.call("POST /records", "{}").is(0, "")
		(<-inFlight).is(201, "")
		r.must(r.served())
	})
	withRig(t, "or cuts them off", setup{}, func(r *rig) {
		sent := r.exhaust()
		waiting := r.start(r.request("POST /records", "{}"))
		r.stop()
		r.cutOff()
		(<-waiting).is(0, "")
		r.equal("the error", r.served(), context.Canceled)
		time.Sleep(5 * time.Minute)
		r.equal("requests", r.requests(), sent)
	})
}
