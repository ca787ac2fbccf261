package proxy

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit/fake"
)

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
