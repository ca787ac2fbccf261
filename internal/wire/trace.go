package wire

import (
	"context"
	"net/http/httptrace"
	"sync/atomic"
)

// A connTrace follows a request through net/http, and stops it from being
// written a second time. Left alone, net/http resends a GET when a kept HTTP/1
// connection drops, and any request without a body when an HTTP/2 stream is
// reset, with no delay and no bound.
type connTrace struct {
	abort context.CancelFunc

	asked, got, written, http2, aborted atomic.Bool
}

func (t *connTrace) attach(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) {
			t.asked.Store(true)
			t.stopResend()
		},
		GotConn: func(info httptrace.GotConnInfo) {
			t.got.Store(true)
			// HTTP/2 looks at the context before it writes, and shares its connection. HTTP/1 does neither.
			if t.stopResend() && !t.http2.Load() {
				_ = info.Conn.Close() // It is given up either way.
			}
		},
		WroteHeaderField: func(name string, _ []string) {
			t.written.Store(true)
			if name == ":method" {
				t.http2.Store(true)
			}
		},
	})
}

// stopResend ends the attempt if the request has been written, and reports whether it has.
func (t *connTrace) stopResend() bool {
	if !t.written.Load() {
		return false
	}
	t.aborted.Store(true)
	t.abort()
	return true
}
