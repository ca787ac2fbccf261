package calls

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/strictjson"
)

const (
	maxCallBytes = 4 << 20
	maxFileBytes = 256 << 20
	maxIDBytes   = 1024
	maxProblems  = 20
)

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
	var (
		list     []Call
		problems []error
		size     int
		keys     = newKeyring()
	)
	for v, err := range strictjson.Lines(decoded(r), "call", maxCallBytes) {
		if size += len(v.Text); size > maxFileBytes {
			return nil, fmt.Errorf("line %d: the file is longer than the limit of %d MiB: split it", v.Line, maxFileBytes>>20)
		}
		if len(problems) == maxProblems {
			problems = append(problems, fmt.Errorf("line %d and those after it were not checked", v.Line))
			break
		}
		c := Call{Line: v.Line}
		if err == nil {
			err = c.parse(v.Text, base)
		}
		if err == nil {
			c.Key, err = keys.add(c)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("line %d: %w", v.Line, err))
		}
		list = append(list, c)
	}
	if problems != nil {
		return nil, errors.Join(problems...)
	}
	return list, nil
}

// parse fills c from one valid JSON value.
func (c *Call) parse(text json.RawMessage, base *url.URL) error {
	fields, err := strictjson.Split(text)
	if errors.Is(err, strictjson.ErrNotObject) {
		return errors.New(`a call must be a JSON object, such as {"method": "GET", "path": "/v1/pages"}`)
	} else if err != nil {
		return err
	}
	method, path, body, id := fields.Take("method"), fields.Take("path"), fields.Take("body"), fields.Take("id")
	if unknown := fields.Names(); len(unknown) > 0 {
		return fmt.Errorf(`unknown field %s: a call has "method", "path", "body" and "id"`, quote(unknown[0]))
	}
	if len(fields.Repeated) > 0 {
		return fmt.Errorf("%q is given twice", fields.Repeated[0])
	}
	if err := cmp.Or(readString("method", method, &c.Method), readString("path", path, &c.Path), readID(id, &c.ID)); err != nil {
		return err
	}
	c.Method, c.Body = strings.ToUpper(strings.TrimSpace(c.Method)), body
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
	if json.Unmarshal(value, s) != nil {
		return fmt.Errorf("%q must be a string", name)
	}
	return nil
}

// readID reads the optional id. A number is the same id as the string of its digits.
func readID(value json.RawMessage, id *string) error {
	switch {
	case value == nil:
		return nil
	case json.Unmarshal(value, id) == nil:
	case json.Unmarshal(value, (*json.Number)(id)) == nil:
	default:
		return errors.New(`"id" must be a string or a number`)
	}
	if *id == "" || len(*id) > maxIDBytes {
		return fmt.Errorf(`"id" has %d bytes; it must have from 1 to %d`, len(*id), maxIDBytes)
	}
	return nil
}
