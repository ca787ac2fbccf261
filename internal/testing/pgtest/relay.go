package pgtest

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Relay stands between a client and the server, as a network does.
type Relay struct {
	target   string
	listener net.Listener
	delay    time.Duration // each way
	fault    atomic.Pointer[fault]
	cut      atomic.Bool
}

// A Fault is what happens to a connection on which a certain request is sent.
type Fault int

// The faults.
const (
	LoseRequest  Fault = iota // the connection breaks, and the server gets nothing
	LoseResponse              // it breaks once the server has responded
	FallSilent                // the server gets the request, and the client never gets anything again
)

type fault struct {
	kind   Fault
	marker []byte
}

func startRelay(tb testing.TB, target string, roundTrip time.Duration) *Relay {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(tb, err)
	r := &Relay{target: target, listener: listener, delay: roundTrip / 2}
	var running sync.WaitGroup
	tb.Cleanup(func() {
		_ = listener.Close() // It only ends the loop.
		running.Wait()       // The pools that were opened through it have been closed by now.
	})
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { r.serve(client) })
		}
	})
	return r
}

// Via returns a URL of the server's with the relay's address instead.
func (r *Relay) Via(url string) string {
	return strings.Replace(url, r.target, r.listener.Addr().String(), 1)
}

// Inject makes the next request that holds marker meet a fault.
func (r *Relay) Inject(kind Fault, marker string) { r.fault.Store(&fault{kind, []byte(marker)}) }

// Fired reports whether no injected fault is still waiting for its request.
func (r *Relay) Fired() bool { return r.fault.Load() == nil }

// Cut makes every connection break at its next request, until it is called with false.
func (r *Relay) Cut(cut bool) { r.cut.Store(cut) }

func (r *Relay) serve(client net.Conn) {
	server, err := net.Dial("tcp", r.target)
	if err != nil {
		_ = client.Close() // So the client learns that the server is down.
		return
	}
	var met atomic.Pointer[fault] // by this connection
	meets := func(kind Fault) bool { return met.Load() != nil && met.Load().kind == kind }

	var requests sync.WaitGroup
	requests.Go(func() {
		r.pass(client, server, func(data []byte) (_ []byte, broken bool) {
			if f := r.fault.Load(); f != nil && bytes.Contains(data, f.marker) {
				r.fault.Store(nil)
				met.Store(f)
			}
			return data, r.cut.Load() || meets(LoseRequest)
		})
	})
	r.pass(server, client, func(data []byte) (_ []byte, broken bool) {
		if meets(FallSilent) {
			return nil, false
		}
		return data, meets(LoseResponse)
	})
	requests.Wait()
}

// pass copies what filter lets through, each part after the delay, and then closes both connections.
func (r *Relay) pass(from, to net.Conn, filter func([]byte) (_ []byte, broken bool)) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 1024)
	go func() {
		defer close(inFlight)
		buffer := make([]byte, 256<<10)
		for {
			n, err := from.Read(buffer)
			data, broken := filter(buffer[:n])
			if err != nil || broken {
				return
			}
			inFlight <- packet{bytes.Clone(data), time.Now().Add(r.delay)}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // If it is closed, the other direction closes from too.
	}
	_ = from.Close()
	_ = to.Close()
}
