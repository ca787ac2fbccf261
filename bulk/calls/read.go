package calls

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
)

const (
	maxCallBytes = 4 << 20
	maxFileBytes = 256 << 20
	maxProblems  = 20
)

// Read returns the calls in r, once it has checked them all for a client whose
// [harborkit.Client.BaseURL] is baseURL. Its error names each faulty line, up to
// 20 of them or the first that is not JSON.
//
// The text is UTF-8, unless a byte order mark says that it is UTF-16. A method may
// be in any case, an id is a string or a number, and a null field counts as absent.
// An unknown or repeated field is an error, as is an id used twice. A call may
// take 4 MiB and the file 256 MiB.
func Read(r io.Reader, baseURL string) ([]Call, error) {
	base, err := route.ParseBase(baseURL)
	if err != nil {
		return nil, fmt.Errorf("calls: the base URL: %w", err)
	}
	var (
		list     []Call
		problems []error
		keys     = newKeyring()
	)
	for v, err := range values(r) {
		if len(problems) == maxProblems {
			problems = append(problems, fmt.Errorf("line %d and those after it were not checked", v.line))
			break
		}
		c := Call{Line: v.line}
		if err == nil {
			err = c.parse(v.text, base)
		}
		if err == nil {
			c.Key, err = keys.add(c)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("line %d: %w", v.line, err))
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
	fields, err := fieldsOf(text)
	if err != nil {
		return err
	}
	if c.Method, err = fields.text("method"); err != nil {
		return err
	}
	if c.Path, err = fields.text("path"); err != nil {
		return err
	}
	if c.ID, err = fields.id(); err != nil {
		return err
	}
	c.Method, c.Body = strings.ToUpper(strings.TrimSpace(c.Method)), fields["body"]
	if err := checkMethod(c.Method); err != nil {
		return err
	}
	if err := checkPath(base, c.Path); err != nil {
		return errors.New(plain.Short(err.Error(), 300))
	}
	return nil
}
