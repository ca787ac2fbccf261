package harborkit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
)

const jsonType = "application/json"

// Do makes a JSON call to any route: it sends in, unless that is nil, and decodes
// a 2xx into out, unless that is nil or the status is 204. A [json.RawMessage] is
// sent exactly as it is.
//
// The path is below the base URL and already escaped; put text from elsewhere
// into it with [PathParam] and [Query].
//
// A 429 and a 5xx are retried for every method. A lost answer is retried only for
// an idempotent one, and otherwise gives [ErrOutcomeUnknown]. [AtMostOnce] and
// [Repeatable] change that.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error {
	cfg := callConfig{req: Request{Method: method, Path: path, accept: jsonType}}
	if err := cfg.build(in, out, opts); err != nil {
		return invalidRequest(cfg.req, err)
	}
	call, err := c.newCall(ctx, cfg.req)
	if err != nil {
		return err
	}
	_, err = call.run()
	if cfg.capture != nil {
		*cfg.capture = Response{}
		if last := call.outcome.resp; last != nil {
			*cfg.capture = *last
		}
	}
	return err
}

// A CallOption adjusts one call of [Client.Do].
type CallOption func(*callConfig) error

type callConfig struct {
	req     Request
	capture *Response
}

func (c *callConfig) build(in, out any, opts []CallOption) error {
	for _, opt := range opts {
		if opt == nil {
			return errors.New("an option is nil")
		}
		if err := opt(c); err != nil {
			return err
		}
	}
	if path, _, _ := strings.Cut(c.req.Path, "?"); strings.Contains(path, "{") {
		return errors.New(`the path has a {name} without a PathParam (write a plain "{" as %7B)`)
	}
	if out != nil {
		if v := reflect.ValueOf(out); v.Kind() != reflect.Pointer || v.IsNil() {
			return fmt.Errorf("out must be a pointer that is not nil, not %T", out)
		}
		c.req.Decode = func(r *Response) error { return decodeJSON(r, out) }
	}
	data, err := encodeJSON(in)
	if data != nil {
		c.req.Body = BytesBody(jsonType, data)
	}
	return err
}

func encodeJSON(in any) ([]byte, error) {
	switch in := in.(type) {
	case nil:
		return nil, nil
	case json.RawMessage:
		if in != nil && !json.Valid(in) {
			return nil, errors.New("the body is not valid JSON")
		}
		return in, nil
	}
	data, err := json.Marshal(in)
	if err != nil {
		return nil, fmt.Errorf("encoding the body: %w", err)
	}
	return data, nil
}

func decodeJSON(r *Response, out any) error {
	if r.StatusCode == http.StatusNoContent {
		return nil
	}
	if len(bytes.TrimSpace(r.Body)) == 0 {
		return errors.New("expected JSON, but the body is empty")
	}
	if err := json.Unmarshal(r.Body, out); err != nil {
		return fmt.Errorf("the body (Content-Type %q) is not the JSON expected: %w", r.Header.Get("Content-Type"), err)
	}
	return nil
}

// AtMostOnce never resends a request that may have been applied: a 5xx or a lost
// answer gives [ErrOutcomeUnknown], wrapping the cause. A 429 is still retried.
// Use it for writes that must not be doubled.
func AtMostOnce() CallOption { return repeat(RepeatNever) }

// Repeatable declares the call safe to repeat, so that even a POST or a PATCH is
// resent after a lost answer.
func Repeatable() CallOption { return repeat(RepeatAlways) }

func repeat(r Repeat) CallOption {
	return func(c *callConfig) error {
		c.req.Repeat = r
		return nil
	}
}

// PathParam replaces {name} in the path with value, escaped so that it stays one
// segment. An empty value, "." and ".." are refused, as they name another route.
func PathParam(name, value string) CallOption {
	return func(c *callConfig) error {
		path, query, hasQuery := strings.Cut(c.req.Path, "?")
		switch {
		case !strings.Contains(path, "{"+name+"}"):
			return fmt.Errorf("the path has no {%s}", plain.Line(name))
		case value == "" || value == "." || value == "..":
			return fmt.Errorf("{%s} cannot be %q", plain.Line(name), value)
		}
		c.req.Path = strings.ReplaceAll(path, "{"+name+"}", url.PathEscape(value))
		if hasQuery {
			c.req.Path += "?" + query
		}
		return nil
	}
}

// Query adds values to the query.
func Query(values url.Values) CallOption {
	return func(c *callConfig) error {
		if c.req.Query == nil {
			c.req.Query = url.Values{}
		}
		for name, v := range values {
			c.req.Query[name] = append(c.req.Query[name], v...)
		}
		return nil
	}
}

// Header sets a request header. It cannot replace the credential.
func Header(name, value string) CallOption {
	return func(c *callConfig) error {
		if c.req.Header == nil {
			c.req.Header = http.Header{}
		}
		c.req.Header.Set(name, value)
		return nil
	}
}

// CaptureResponse stores the status, headers and body of the last attempt in r,
// whether or not the call succeeded. If no answer came, r is zero.
func CaptureResponse(r *Response) CallOption {
	return func(c *callConfig) error {
		if r == nil {
			return errors.New("CaptureResponse: the response is nil")
		}
		c.capture = r
		return nil
	}
}
