package proxy

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"runtime/debug"
	"time"

	"golang.org/x/net/netutil"
)

const (
	maxConnections = 4096     // further ones wait to be accepted
	maxHeaderBytes = 32 << 10 // twice LinkHarbor's longest path and query
	// memoryLimit makes the collector run sooner, as it would let garbage double the bodies held.
	memoryLimit = maxHeld + 192<<20

	headerTimeout   = 10 * time.Second
	transferTimeout = 2 * time.Minute // for a caller to send its body, and to take the response
	idleTimeout     = 2 * time.Minute // longer than common clients', so that they close first
)

// A Server is a [Proxy] with its socket.
type Server struct {
	*Proxy
	listener net.Listener
}

// Listen opens a port on loopback: any that is free, if port is 0. The caller must call [Server.Serve].
// It also lowers the process's soft memory limit.
func Listen(port uint16, cfg Config) (*Server, error) {
	l, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, err
	}
	current := debug.SetMemoryLimit(-1) // This only reads it.
	debug.SetMemoryLimit(min(current, memoryLimit))
	return &Server{New(l.Addr().(*net.TCPAddr).AddrPort(), cfg), l}, nil
}

// Serve handles requests until stop is closed, and then until those that it has
// accepted have finished, waiting ones too. The end of ctx cuts them off.
func (s *Server) Serve(ctx context.Context, stop <-chan struct{}) error {
	server := &http.Server{
		Handler: s.Proxy, DisableGeneralOptionsHandler: true, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: transferTimeout, IdleTimeout: idleTimeout,
	}
	defer server.Close() //nolint:errcheck // Its listener is closed by then.
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(netutil.LimitListener(s.listener, maxConnections)) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	case <-stop:
	}
	return server.Shutdown(ctx)
}
