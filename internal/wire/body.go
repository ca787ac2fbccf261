package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// A body is a response's content, already read.
type body struct {
	bytes.Reader
	data    []byte
	failure *Error
}

func (*body) Close() error { return nil }

// NewBody returns a response's body that holds data.
func NewBody(data []byte) io.ReadCloser { return &body{Reader: *bytes.NewReader(data), data: data} }

// Content returns all that r holds, with no copy if it is from [NewBody].
func Content(r io.Reader) ([]byte, error) {
	if b, ok := r.(*body); ok {
		return b.data, nil
	}
	return io.ReadAll(r)
}

func overLimit(limit int64) *Error {
	return &Error{TooLong, fmt.Errorf("the body is over the limit of %d bytes", limit)}
}

// readAll reads r up to limit, in one allocation if it has a believable length.
func readAll(r io.Reader, length, limit int64, reserve func(n int64) error) ([]byte, error) {
	if length <= 0 || length > maxPrealloc {
		return io.ReadAll(io.LimitReader(&reservingReader{r: r, reserve: reserve}, limit))
	}
	if err := reserve(length); err != nil {
		return nil, err
	}
	data := make([]byte, length)
	n, err := io.ReadFull(r, data)
	return data[:n], err
}

// A reservingReader reserves what it reads, a step ahead.
type reservingReader struct {
	r       io.Reader
	reserve func(n int64) error
	left    int
}

func (r *reservingReader) Read(p []byte) (int, error) {
	if r.left == 0 {
		if err := r.reserve(reserveStep); err != nil {
			return 0, err
		}
		r.left = reserveStep
	}
	n, err := r.r.Read(p[:min(len(p), r.left)])
	r.left -= n
	return n, err
}

// Read returns the content of what an [http.Client] got from a [Transport], and
// why that is missing or not whole.
func Read(resp *http.Response, err error) ([]byte, *Error) {
	if err == nil {
		b := resp.Body.(*body)
		return b.data, b.failure
	}
	if f, ok := errors.AsType[*Error](err); ok {
		return nil, f // Without the client's wrapper, which quotes the query.
	}
	return nil, &Error{Lost, cmp.Or(errors.Unwrap(err), err)}
}
