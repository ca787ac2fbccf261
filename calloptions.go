package harborkit

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// A CallOption adjusts one call of [Client.Do], or of a [Collection].
type CallOption func(*callConfig) error

type callConfig struct {
	req     Request
	capture *Response

	// For the calls of a [Collection]:
	sibling string // its other path, whose parameters the options may also give
	emptyOK bool   // a 2xx with no body leaves out as it is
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
	if err := c.req.checkFilled(); err != nil {
		return err
	}
	if out != nil {
		if v := reflect.ValueOf(out); v.Kind() != reflect.Pointer || v.IsNil() {
			return fmt.Errorf("out must be a pointer that is not nil, not %T", out)
		}
		if !strings.EqualFold(c.req.Method, http.MethodHead) {
			c.req.Decode = func(r *Response) error {
				if c.emptyOK && len(bytes.TrimSpace(r.Body)) == 0 {
					return nil
				}
				return decodeJSON(r, out)
			}
		}
	}
	var err error
	c.req.Body, err = bodyOf(in)
	return err
}

func decodeJSON(r *Response, out any) error {
	if r.StatusCode == http.StatusNoContent || r.StatusCode == http.StatusResetContent {
		return nil
	}
	if len(bytes.TrimSpace(r.Body)) == 0 {
		return errors.New("expected JSON, but the body is empty")
	}
	if err := strictjson.Decode(r.Body, out); err != nil {
		return fmt.Errorf("the body (Content-Type %q) is not the JSON expected: %w", r.Header.Get("Content-Type"), err)
	}
	return nil
}

// AtMostOnce is stricter than the default: a PUT or a DELETE that may have been
// applied is not resent either, and no write is resent after a 503 that names a
// wait. They give [ErrOutcomeUnknown]. It has no effect on a read.
func AtMostOnce() CallOption { return repeat(RepeatNever) }

// Repeatable declares the call safe to repeat, so that even a POST or a PATCH is
// resent after a 5xx or a lost response.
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
		if !hasParam(c.req.Path, name) && hasParam(c.sibling, name) {
			return nil
		}
		return c.req.fill(name, value)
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
// whether or not the call succeeded. If no response came, r is zero.
func CaptureResponse(r *Response) CallOption {
	return func(c *callConfig) error {
		if r == nil {
			return errors.New("CaptureResponse: the response is nil")
		}
		c.capture = r
		return nil
	}
}
