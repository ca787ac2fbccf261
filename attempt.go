package harborkit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/harborkit/harborkit/internal/watchdog"
)

const maxErrorBody = 1 << 20

func newTransport() *http.Transport {
	t := cleanhttp.DefaultPooledTransport()
	t.MaxIdleConnsPerHost = t.MaxIdleConns
	// Without pings, every retry would go down the same dead HTTP/2 connection.
	t.HTTP2 = &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second}
	return t
}

// roundTripper is looked up at each attempt, so that a mock installed after the
// client was made, as by httpmock.Activate, still keeps it off the network.
func (c *Client) roundTripper() (http.RoundTripper, time.Duration) {
	if hc := c.cfg.httpClient; hc != nil {
		if hc.Transport != nil {
			return hc.Transport, hc.Timeout
		}
		return http.DefaultTransport, hc.Timeout
	}
	if _, stock := http.DefaultTransport.(*http.Transport); !stock && http.DefaultTransport != nil {
		return http.DefaultTransport, 0
	}
	return c.transport, 0
}

// An outcome is what became of an attempt.
type outcome struct {
	sentAt, endedAt time.Time // on the local wall clock
	resp            *Response // nil if no headers came
	err             error     // nil for a usable 2xx
	api             *APIError // the part of err that describes resp
	lost            bool      // no answer came, or only part of a 2xx
	unsent          bool      // provably, the server has not seen the whole request
}

// send makes one attempt, body and all, under a timeout that no wait for a
// turn eats into. It leaves the result in c.outcome.
func (c *call) send() {
	c.outcome = outcome{sentAt: c.client.cfg.clock.Now()}
	o := &c.outcome
	err := c.exchangeBytes()
	o.endedAt = c.client.cfg.clock.Now()

	switch {
	case o.resp != nil && o.resp.StatusCode/100 != 2:
		// The status decides, however much of the body came.
		o.resp.Body = c.redact(o.resp.Body)
		o.api = c.apiError(parseAPIError(o.resp))
		o.err = o.api
	case o.resp != nil:
		if err == nil && c.req.Decode != nil {
			if err = c.req.Decode(o.resp); errors.Is(err, io.ErrUnexpectedEOF) {
				err = fmt.Errorf("%w: %w", ErrNetwork, err)
			}
		}
		if err != nil {
			o.lost = errors.Is(err, ErrNetwork)
			o.api = c.apiError(&APIError{StatusCode: o.resp.StatusCode, Header: o.resp.Header, cause: err})
			o.err = o.api
		}
	default:
		o.lost, o.err = errors.Is(err, ErrNetwork), c.wrap(err)
	}
}

// exchangeBytes sends the request and reads the answer into c.outcome.
func (c *call) exchangeBytes() error {
	o := &c.outcome
	if err := c.ctx.Err(); err != nil {
		o.unsent = true
		return fmt.Errorf("%w: %w", ErrNetwork, err)
	}
	transport, limit := c.client.roundTripper()
	ctx, dog := watchdog.Start(c.ctx, c.client.cfg.timeout, limit)
	defer dog.Stop()
	var conn *connTrace
	if !c.repeatable() || len(c.observers) > 0 {
		conn = new(connTrace)
		ctx = conn.attach(ctx)
	}

	req := c.request(ctx)
	err := c.setBody(req, dog)
	var resp *http.Response
	if err == nil {
		if resp, err = transport.RoundTrip(req); err == nil && resp == nil {
			err = errors.New("the transport returned no response")
		}
	}
	if err != nil {
		if cause := dog.BodyErr(); cause != nil {
			o.unsent = true
			return fmt.Errorf("%w: reading its body: %w", ErrInvalidRequest, cause)
		}
		o.unsent = conn.neverConnected() || failedToConnect(err)
		return fmt.Errorf("%w: %w", ErrNetwork, dog.Explain(err))
	}
	o.resp = &Response{StatusCode: resp.StatusCode, Header: resp.Header}
	if resp.Body == nil { // Hand-written transports leave it out.
		return nil
	}
	defer resp.Body.Close() //nolint:errcheck // All that was wanted has been read.
	return c.readBody(resp, dog)
}

func (c *call) readBody(resp *http.Response, dog *watchdog.Watchdog) error {
	limit := c.client.cfg.maxResponse
	if resp.StatusCode/100 != 2 {
		limit = maxErrorBody
	}
	length := resp.ContentLength
	if c.req.Method == http.MethodHead {
		length = 0
	}
	if length <= limit {
		body, err := readAll(dog.Download(resp.Body), length, limit+1)
		c.outcome.resp.Body, length = body, int64(len(body))
		if err != nil {
			return fmt.Errorf("%w: the body was cut off after %d bytes: %w", ErrNetwork, length, dog.Explain(err))
		}
	}
	if length > limit {
		return fmt.Errorf("the body is over the limit of %d bytes (see WithMaxResponseBytes)", limit)
	}
	return nil
}

// readAll reads r up to limit, in one allocation if it has a believable length.
func readAll(r io.Reader, length, limit int64) ([]byte, error) {
	if length <= 0 || length > defaultMaxResponse {
		return io.ReadAll(io.LimitReader(r, limit))
	}
	body := make([]byte, length)
	n, err := io.ReadFull(r, body)
	return body[:n], err
}

// redact removes credentials that an error body echoes, as they are or as JSON escapes them.
func (c *call) redact(body []byte) []byte {
	secrets := []string{c.client.service.Credential.secret()}
	if c.token != nil {
		secrets = append(secrets, c.token.value())
	}
	for _, s := range secrets {
		if len(s) >= 8 { // A shorter one is a test's placeholder, and may be an ordinary word.
			quoted, _ := json.Marshal(s) // A string cannot fail.
			for _, form := range []string{s, string(quoted[1 : len(quoted)-1]), strings.ReplaceAll(s, "/", `\/`)} {
				body = bytes.ReplaceAll(body, []byte(form), []byte("[redacted]"))
			}
		}
	}
	return body
}

// connTrace tells whether a request got as far as a connection.
type connTrace struct{ asked, got atomic.Bool }

func (t *connTrace) attach(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { t.asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { t.got.Store(true) },
	})
}

// neverConnected is false for a transport that reports nothing.
func (t *connTrace) neverConnected() bool { return t != nil && t.asked.Load() && !t.got.Load() }

func failedToConnect(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	var dns *net.DNSError
	return ok && (op.Op == "dial" || op.Op == "proxyconnect") || errors.As(err, &dns) || failedHandshake(err)
}
