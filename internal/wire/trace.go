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

	askedForConn atomic.Bool
	gotConn      atomic.Bool
	written      atomic.Bool // some of the request has been written to a connection
	http2        atomic.Bool // and that was in HTTP/2
	aborted      atomic.Bool // net/http began to send it again, and was stopped
	dumping      atomic.Bool // the latest connection is not a real one
}

func (t *connTrace) attach(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn:          func(string) { t.askedForConn.Store(true) },
		GotConn:          t.onConn,
		WroteHeaderField: t.onHeaderField,
	})
}

func (t *connTrace) onHeaderField(name string, _ []string) {
	if t.dumping.Load() {
		return
	}
	t.written.Store(true)
	if name == ":method" {
		t.http2.Store(true)
	}
}

func (t *connTrace) onConn(info httptrace.GotConnInfo) {
	// httputil.DumpRequestOut, which loggers call, writes to a connection that leads nowhere.
	dumping := info.Conn.RemoteAddr() == nil
	t.dumping.Store(dumping)
	if dumping {
		t.askedForConn.Store(t.gotConn.Load()) // Its asking does not count.
		return
	}

	isSecond := t.gotConn.Swap(true)
	bodyClosed := isSecond && t.hasBody // Even if nothing was written, giving up the first connection has closed the body.
	if !bodyClosed && !t.written.Load() {
		return
	}
	t.aborted.Store(true)
	t.abort()
	// HTTP/2 looks at the context before it writes, and shares its connection. HTTP/1 does neither.
	if t.written.Load() && !t.http2.Load() {
		_ = info.Conn.Close() // It is given up either way.
	}
}
