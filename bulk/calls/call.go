package calls

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
)

// A Call is one JSON request.
type Call struct {
	// Key names the call in a journal. [Read] sets it; for a call made by hand,
	// any text will do that is unique and the same in every run.
	Key string
	// ID is the file's "id", if any, and Line is the line on which the call begins.
	ID   string
	Line int

	// Method is GET, HEAD, OPTIONS, POST, PUT, PATCH or DELETE, in capitals.
	Method string
	// Path is below the base URL, already escaped, and may have a query.
	Path string
	// Body is sent exactly as it is. Nil sends none.
	Body json.RawMessage
}

var methods = []string{
	http.MethodGet, http.MethodHead, http.MethodOptions,
	http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
}

// Send makes the call and returns the last response, which is zero if none came.
// repeatable declares that doing it twice is harmless, as [harborkit.Repeatable] does.
func (c Call) Send(ctx context.Context, client harborkit.Doer, repeatable bool) (harborkit.Response, error) {
	var resp harborkit.Response
	if err := checkMethod(c.Method); err != nil {
		return resp, fmt.Errorf("%w: %w", harborkit.ErrInvalidRequest, err)
	}
	opts := []harborkit.CallOption{harborkit.CaptureResponse(&resp)}
	if repeatable {
		opts = append(opts, harborkit.Repeatable())
	}
	err := client.Do(ctx, c.Method, c.Path, c.Body, nil, opts...)
	return resp, err
}

// changesRecord reports whether the call changes what is at its path, so that the
// result depends on the order of such calls.
func (c Call) changesRecord() bool {
	return c.Method == http.MethodPut || c.Method == http.MethodPatch || c.Method == http.MethodDelete
}

func (c Call) isWrite() bool { return c.Method == http.MethodPost || c.changesRecord() }

// resource returns the call's path in one spelling and without its query, or "" if Send will refuse it.
func (c Call) resource(base *url.URL) string {
	u, err := route.Resolve(base, c.Path, nil)
	if err != nil {
		return ""
	}
	return u.Path
}

func checkMethod(method string) error {
	if !slices.Contains(methods, method) {
		return fmt.Errorf("the method %s is none of %s", quote(method), strings.Join(methods, ", "))
	}
	return nil
}

// checkPath refuses a path that the client would refuse, or that it would send though it is plainly a mistake.
func checkPath(base *url.URL, path string) error {
	beforeQuery := route.WithoutQuery(path)
	switch {
	case strings.TrimSpace(path) != path:
		return fmt.Errorf("the path %s begins or ends with a space", quote(path))
	case strings.Contains(beforeQuery, "{"):
		return fmt.Errorf(`the path %s has a placeholder that is not filled in (write a plain "{" as %%7B)`, quote(path))
	case path == "":
		return errors.New("the path is empty")
	}
	_, err := route.Resolve(base, path, nil)
	return err
}

// quote makes text from a file fit for a message.
func quote(s string) string { return `"` + plain.Short(s, 100) + `"` }
