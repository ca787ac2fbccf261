package harborkit

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
)

// A Body is a request's content, which every attempt reads anew. The zero value is no body.
type Body struct {
	ContentType string
	// Length is the exact number of bytes that each reader gives.
	Length int64
	// Open returns a reader of the whole content. An earlier attempt may still be
	// using its reader, so they must not share a position. Each is closed.
	Open func() (io.ReadCloser, error)
}

// BytesBody returns a body of data, which must not change while it is in use.
func BytesBody(contentType string, data []byte) Body {
	return Body{
		ContentType: contentType,
		Length:      int64(len(data)),
		Open:        func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
	}
}

// hasContent reports whether b's reader gives a first byte.
func (b Body) hasContent() bool {
	if b.Open == nil {
		return false
	}
	r, err := b.Open()
	if err != nil {
		return true
	}
	defer r.Close() //nolint:errcheck // It is only read.
	n, _ := io.CopyN(io.Discard, r, 1)
	return n > 0
}

// bodyOf returns the body that [Client.Do] sends for in.
func bodyOf(in any) (Body, error) {
	v := reflect.ValueOf(in)
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return Body{}, fmt.Errorf("the body is a nil %T; pass nil to send none", in)
	}
	switch in := in.(type) {
	case nil:
		return Body{}, nil
	case Body:
		return in, nil
	case *Body:
		return *in, nil
	case Form:
		return in.Body()
	case *Form:
		return in.Body()
	case json.RawMessage:
		return rawBody(in, "json.RawMessage")
	case json.Marshaler, encoding.TextMarshaler:
		return encodedBody(in)
	case io.Reader:
		data, err := hold(in, 0)
		if err != nil {
			return Body{}, err
		}
		return rawBody(data, v.Type().String())
	}
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Pointer, v.Kind() == reflect.Interface && !v.IsNil(): // As &file is.
		return bodyOf(v.Interface())
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return rawBody(v.Bytes(), fmt.Sprintf("%T", in))
	case v.Kind() == reflect.String && isJSONDocument(v.String()):
		return Body{}, errors.New("the body is a string of JSON, which would be sent in quotes; make it a json.RawMessage")
	case v.Kind() == reflect.Struct && v.NumField() > 0 && !slices.ContainsFunc(reflect.VisibleFields(v.Type()), reflect.StructField.IsExported):
		return Body{}, fmt.Errorf("the body is a %T, which has no exported field and would be sent as {}", in)
	}
	return encodedBody(in)
}

// rawBody sends JSON as it is, and nothing for nil.
func rawBody(data []byte, typeName string) (Body, error) {
	if data == nil {
		return Body{}, nil
	}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return Body{}, fmt.Errorf("the body, a %s, is not valid JSON (%w); a Body can hold other content", typeName, err)
	}
	return BytesBody(jsonType, data), nil
}

func encodedBody(in any) (Body, error) {
	data, err := json.Marshal(in)
	if err != nil {
		return Body{}, fmt.Errorf("encoding the body: %w", err)
	}
	return BytesBody(jsonType, data), nil
}

func isJSONDocument(s string) bool {
	return strings.IndexAny(strings.TrimSpace(s), "{[") == 0 && json.Valid([]byte(s))
}

// maxHeldBody is the most that is kept in memory of a body that can be read only once.
const maxHeldBody = 32 << 20

var errNotHeld = fmt.Errorf("%w: at most %d MiB of a body can be held for resending", ErrTooLarge, maxHeldBody>>20)

// hold reads r into memory. Its length must be as declared, if that is above zero.
func hold(r io.Reader, declared int64) ([]byte, error) {
	if declared > maxHeldBody {
		return nil, errNotHeld
	}
	data, err := io.ReadAll(io.LimitReader(r, maxHeldBody+1))
	switch n := int64(len(data)); {
	case err != nil:
		return nil, fmt.Errorf("reading its body: %w", err)
	case n > maxHeldBody:
		return nil, errNotHeld
	case declared > 0 && n != declared:
		return nil, fmt.Errorf("its body has %d bytes, but its ContentLength is %d", n, declared)
	}
	return data, nil
}
