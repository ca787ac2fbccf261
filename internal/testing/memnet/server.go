// Package memnet connects an HTTP client to a handler without sockets.
//
// A goroutine that waits on a socket stops the clock of a [testing/synctest]
// bubble, so tests in virtual time cannot use loopback. [Serve] runs the whole
// of net/http over pipes instead, and [Direct] skips connections altogether.
// Both work outside a bubble too.
package memnet

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// idleConns is large enough that a crowd of workers never has to dial twice.
const idleConns = 1024

// Server is an HTTP/1.1 server whose connections are in-memory pipes. One that
// is started in a synctest bubble must be used and closed in that bubble.
type Server struct {
	server    *http.Server
	transport *http.Transport
	cancel    context.CancelFunc // ends the context of every request
	running   sync.WaitGroup     // the accept loop and each connection
}

// Serve starts a server for h. The caller must close it.
func Serve(h http.Handler) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	l := newListener()
	s := &Server{cancel: cancel}
	s.transport = &http.Transport{
		DialContext:         l.dial,
		DialTLSContext:      l.dial,
		MaxIdleConnsPerHost: idleConns,
	}
	s.server = &http.Server{
		Handler:     h,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState:   s.track,
	}
	s.running.Go(func() {
		_ = s.server.Serve(l) // It fails only by being closed.
	})
	return s
}

// Client returns a client whose every request reaches the handler, whatever
// host its URL names. An https URL is served without TLS.
func (s *Server) Client() *http.Client {
	return &http.Client{Transport: s.transport}
}

// Close breaks every connection, cancels the requests in progress and waits
// for their handlers to return. It may be called more than once.
func (s *Server) Close() {
	_ = s.server.Close() // The listener's Close cannot fail.
	s.cancel()
	s.transport.CloseIdleConnections()
	s.running.Wait()
}

func (s *Server) track(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.running.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.running.Done()
	}
}

// listener accepts the far end of each pipe that dial makes.
type listener struct {
	conns  chan net.Conn
	closed <-chan struct{}
	cancel context.CancelFunc
}

func newListener() *listener {
	ctx, cancel := context.WithCancel(context.Background())
	return &listener{conns: make(chan net.Conn), closed: ctx.Done(), cancel: cancel}
}

func (l *listener) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, &net.OpError{Op: "dial", Net: network, Err: net.ErrClosed}
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.cancel()
	return nil
}

func (l *listener) Addr() net.Addr {
	return &net.UnixAddr{Net: "pipe", Name: "memnet"}
}
