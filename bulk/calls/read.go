package calls

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"strings"

	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/strictjson"
)

const (
	maxCallBytes = 4 << 20
	maxFileBytes = 256 << 20
	maxIDBytes   = 1024
	maxFaults    = 20
)

var errFileTooLong = fmt.Errorf("the file is longer than the limit of %d MiB: split it", maxFileBytes>>20)

// Read returns the calls in r, once it has checked them all for a client whose
// [harborkit.Client.BaseURL] is baseURL. Its error names each faulty line, up to
// 20 of them or the first that is not JSON.
//
// The text is UTF-8, unless a byte order mark says that it is UTF-16. A method may
// be in any case, an id is a string or a number, and a null field counts as absent.
// An unknown or repeated field is an error, as is an id used twice. A call may
// take 4 MiB, and all of them 256 MiB.
func Read(r io.Reader, baseURL string) ([]Call, error) {
	base, err := route.ParseBase(baseURL)
	if err != nil {
		return nil, fmt.Errorf("calls: the base URL: %w", err)
	}
	if sizeOf(r) > maxFileBytes { // Reading up to the limit would take a while.
		return nil, errFileTooLong
	}
	var list []Call
	found := faults.List{Limit: maxFaults}
	keys := newKeyMaker()
	size := 0
	for value, err := range strictjson.Lines(decoded(r), "call", maxCallBytes) {
		size += len(value.Text)
		if size > maxFileBytes {
			return nil, fmt.Errorf("line %d: %w", value.Line, errFileTooLong)
		}
		if found.Full() {
			return nil, fmt.Errorf("%w\nline %d and those after it were not checked", found.Err(), value.Line)
		}
		c := Call{Line: value.Line}
		if err == nil {
			err = parseCall(&c, value.Text, base)
		}
		if err == nil {
			c.Key, err = keys.add(c)
		}
		if err != nil {
			found.Add("line %d: %w", value.Line, err)
		}
		list = append(list, c)
	}
	if err := found.Err(); err != nil {
		return nil, err
	}
	return list, nil
}

// sizeOf returns the size of r if it is a file, and otherwise 0.
func sizeOf(r io.Reader) int64 {
	file, ok := r.(fs.File)
	if !ok {
		return 0
	}
	info, err := file.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// parseCall fills c from one valid JSON value.
func parseCall(c *Call, text json.RawMessage, base *url.URL) error {
	fields, err := strictjson.Split(text)
	if errors.Is(err, strictjson.ErrNotObject) {
		return errors.New(`a call must be a JSON object, such as {"method": "GET", "path": "/v1/pages"}`)
	}
	if err != nil {
		return err
	}
	methodErr := readString("method", fields.Take("method"), &c.Method)
	pathErr := readString("path", fields.Take("path"), &c.Path)
	idErr := readID(fields.Take("id"), &c.ID)
	c.Body = fields.Take("body")

	// A misspelt name comes first, as it explains why a field is missing.
	if unknown := fields.Names(); len(unknown) > 0 {
		return fmt.Errorf(`unknown field %s: a call has "method", "path", "body" and "id"`, quote(unknown[0]))
	}
	if len(fields.Repeated) > 0 {
		return fmt.Errorf("%q is given twice", fields.Repeated[0])
	}
	if err := cmp.Or(methodErr, pathErr, idErr); err != nil {
		return err
	}
	c.Method = strings.ToUpper(strings.TrimSpace(c.Method))
	if err := checkMethod(c.Method); err != nil {
		return err
	}
	if err := checkPath(base, c.Path); err != nil {
		return errors.New(plain.Short(err.Error(), 300))
	}
	return nil
}

// readString reads a required field.
func readString(name string, value json.RawMessage, s *string) error {
	if value == nil {
		return fmt.Errorf("%q is missing", name)
	}
	if err := json.Unmarshal(value, s); err != nil {
		return fmt.Errorf("%q must be a string", name)
	}
	return nil
}

// readID reads the optional id. A number is the same id as the string of its digits.
func readID(value json.RawMessage, id *string) error {
	switch {
	case value == nil:
		return nil
	case record.IsText(value):
		*id = record.Plain(value)
	case record.IsNumber(value):
		*id = string(value)
	default:
		return errors.New(`"id" must be a string or a number`)
	}
	if *id == "" || len(*id) > maxIDBytes {
		return fmt.Errorf(`"id" has %d bytes; it must have from 1 to %d`, len(*id), maxIDBytes)
	}
	return nil
}
