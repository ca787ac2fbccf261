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
	abort   context.CancelFunc
	hasBody bool

	asked, got, written, http2, aborted atomic.Bool
	dumping                             atomic.Bool // the latest connection is not a real one
}

func (t *connTrace) attach(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { t.asked.Store(true) },
		GotConn: t.gotConn,
		WroteHeaderField: func(name string, _ []string) {
			if !t.dumping.Load() {
				t.written.Store(true)
				t.http2.CompareAndSwap(false, name == ":method")
			}
		},
	})
}

func (t *connTrace) gotConn(info httptrace.GotConnInfo) {
	// httputil.DumpRequestOut, which loggers call, writes to a connection that leads nowhere.
	if t.dumping.Store(info.Conn.RemoteAddr() == nil); t.dumping.Load() {
		t.asked.Store(t.got.Load())
		return
	}
	// Even if nothing was written, giving up the first connection has closed the body.
	if t.got.Swap(true) && t.hasBody || t.written.Load() {
		t.aborted.Store(true)
		t.abort()
		// HTTP/2 looks at the context before it writes, and shares its connection. HTTP/1 does neither.
		if t.written.Load() && !t.http2.Load() {
			_ = info.Conn.Close() // It is given up either way.
		}
	}
}
