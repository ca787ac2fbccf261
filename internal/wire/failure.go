package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// An Error is why an attempt got no whole response.
type Error struct {
	Kind  Kind
	Cause error
}

func (e *Error) Error() string { return e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// Kind says what a failure means for the request.
type Kind int

// The kinds of failure.
const (
	Lost    Kind = iota + 1 // the server may have applied it
	Unsent                  // the server provably has not
	Blocked                 // unsent, for a reason that a retry would meet again
	BadBody                 // its body could not be read, so no server got all of it
	TooLong                 // the response's body is over the limit
)

var (
	errNoResponse = errors.New("the transport returned no response")
	errDropped    = errors.New("the server dropped the connection or the stream without a response")
	errProxy      = errors.New("the proxy refused the connection")
)

// classify explains an error that came in place of a response.
func classify(err error, dog *watchdog, conn *connTrace) *Error {
	if cause := dog.uploadErr(); cause != nil {
		return &Error{BadBody, cause}
	}
	neverConnected := conn.askedForConn.Load() && !conn.gotConn.Load()
	written := conn.written.Load()
	switch {
	case conn.aborted.Load() && !written:
		return &Error{Unsent, errDropped}
	case conn.aborted.Load():
		return &Error{Lost, errDropped}
	case unprocessed(err):
		return &Error{Unsent, err}
	case written: // Even if the error is that of a second connection.
		return &Error{Lost, dog.explain(err)}
	case failedHandshake(err), errors.Is(err, errProxy):
		return &Error{Blocked, err}
	case neverConnected && namesRefusal(err):
		return &Error{Blocked, fmt.Errorf("%w: %w", errProxy, err)}
	case neverConnected, failedToConnect(err):
		return &Error{Unsent, dog.explain(err)}
	// The connection ended before anything was written. If the context ended, a write may still be under way.
	case conn.gotConn.Load() && !dog.ended():
		return &Error{Unsent, dog.explain(err)}
	}
	return &Error{Lost, dog.explain(err)}
}

func failedToConnect(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect") || errors.As(err, new(*net.DNSError))
}

// failedHandshake reports a bad certificate, or a server that does not speak TLS.
func failedHandshake(err error) bool {
	record, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return notTLS && record.Conn != nil || // Conn is set only for the first record.
		errors.As(err, new(*tls.CertificateVerificationError)) ||
		errors.As(err, new(x509.UnknownAuthorityError)) ||
		errors.As(err, new(x509.HostnameError)) ||
		errors.As(err, new(x509.CertificateInvalidError))
}

// unprocessed reports the two HTTP/2 signals that promise that a request was not
// acted on (RFC 9113, section 8.7). net/http gives them only as text, and only
// for a request with a body; any other is taken for lost, which is safe.
func unprocessed(err error) bool {
	text := err.Error()
	return strings.Contains(text, "http2: Transport: cannot retry err") &&
		(strings.Contains(text, "REFUSED_STREAM") || strings.Contains(text, "graceful shutdown GOAWAY"))
}

// isRefusal reports a 4xx that waiting does not cure.
func isRefusal(status int) bool { return status/100 == 4 && status != http.StatusTooManyRequests }

// checkProxy marks a proxy's refusal of CONNECT in our own pool.
func checkProxy(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if isRefusal(resp.StatusCode) {
		return fmt.Errorf("%w: %d %s", errProxy, resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil
}

// namesRefusal finds a proxy's refusal of CONNECT in a user's transport, where net/http keeps only the reason phrase.
func namesRefusal(err error) bool {
	for status := 400; status < 500; status++ {
		if text := http.StatusText(status); isRefusal(status) && text != "" && strings.HasSuffix(err.Error(), text) {
			return true
		}
	}
	return false
}

// ErrWebPage marks a 2xx that [IsWebPage] holds to be a gateway's.
var ErrWebPage = errors.New("expected JSON, but got an HTML page, as a proxy or a login portal sends; check the base URL and any proxy")

// IsWebPage reports whether a response is HTML, and so not a JSON service's own.
func IsWebPage(h http.Header, body []byte) bool {
	media, _, _ := strings.Cut(h.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(media), "text/html") && len(bytes.TrimSpace(body)) > 0 && !json.Valid(body)
}
