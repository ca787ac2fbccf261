// Package h2fault is an HTTP/2 server on loopback that fails requests in ways
// that a handler of net/http cannot. The frames are those of RFC 9113.
package h2fault

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// A Fault is what a request gets in place of a response, once all of it has been read.
type Fault string

// The faults.
const (
	ProtocolError Fault = "PROTOCOL_ERROR" // resets the stream
	RefusedStream Fault = "REFUSED_STREAM" // resets it, and promises that nothing was done
	GoAway        Fault = "GOAWAY"         // ends the connection, with the same promise
	GoAwayAfter   Fault = "late GOAWAY"    // ends it, and says that the request may have been acted on
)

// The types of frames, their flags, and error codes.
const (
	frameData     = 0
	frameHeaders  = 1
	frameReset    = 3
	frameSettings = 4
	frameGoAway   = 7

	endStream  = 1
	ack        = 1
	endHeaders = 4

	noError       = 0
	protocolError = 1
	refusedStream = 7
)

const (
	preface   = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
	status200 = 0x88 // from HPACK's static table
)

// A Server gives its fault to the first requests, and an empty 200 to the rest.
type Server struct {
	*httptest.Server
	// Requests counts those that were read whole.
	Requests atomic.Int64

	fault Fault
	times int64
}

// Serve starts a server that fails that many requests, and closes it when t ends.
func Serve(t testing.TB, fault Fault, times int64) *Server {
	s := &Server{Server: httptest.NewUnstartedServer(nil), fault: fault, times: times}
	s.EnableHTTP2 = true
	s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) { s.serve(conn) },
	}
	s.StartTLS()
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *Server) serve(conn io.ReadWriter) {
	send := func(kind, flags byte, stream uint32, payload []byte) {
		frame := append([]byte{0, 0, byte(len(payload)), kind, flags}, words(stream)...)
		_, _ = conn.Write(append(frame, payload...)) // The next read fails too.
	}
	send(frameSettings, 0, 0, nil)
	_, _ = io.CopyN(io.Discard, conn, int64(len(preface)))
	for {
		kind, flags, stream, err := skipFrame(conn)
		if err != nil {
			return
		}
		if kind == frameSettings && flags&ack == 0 {
			send(frameSettings, ack, 0, nil)
		}
		endsRequest := (kind == frameHeaders || kind == frameData) && flags&endStream != 0
		if !endsRequest {
			continue
		}
		n := s.Requests.Add(1)
		switch {
		case n > s.times:
			send(frameHeaders, endHeaders|endStream, stream, []byte{status200})
		case s.fault == ProtocolError:
			send(frameReset, 0, stream, words(protocolError))
		case s.fault == RefusedStream:
			send(frameReset, 0, stream, words(refusedStream))
		case s.fault == GoAway:
			send(frameGoAway, 0, 0, words(max(stream, 2)-2, noError))
		case s.fault == GoAwayAfter:
			send(frameGoAway, 0, 0, words(stream, noError))
			return
		}
	}
}

func skipFrame(r io.Reader) (kind, flags byte, stream uint32, err error) {
	var h [9]byte
	if _, err = io.ReadFull(r, h[:]); err == nil {
		_, err = io.CopyN(io.Discard, r, int64(binary.BigEndian.Uint32(h[:])>>8))
	}
	return h[3], h[4], binary.BigEndian.Uint32(h[5:]), err
}

func words(values ...uint32) (b []byte) {
	for _, v := range values {
		b = binary.BigEndian.AppendUint32(b, v)
	}
	return b
}
