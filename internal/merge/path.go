package merge

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// ParamsOf returns a value for each name. With an error it returns the name whose
// value cannot be a segment of a path.
func ParamsOf(names []string, valueOf func(name string) json.RawMessage) (p route.Params, faulty string, err error) {
	for _, name := range names {
		value := valueOf(name)
		switch text := record.Plain(value); {
		case strings.TrimSpace(text) == "":
			return nil, name, errors.New("it is empty, and the path needs it")
		case text == "." || text == ".." || value[0] == '{' || value[0] == '[':
			return nil, name, fmt.Errorf("%s cannot be part of a path", plain.Quote(text))
		case p == nil:
			p = route.Params{name: text}
		default:
			p[name] = text
		}
	}
	return p, "", nil
}

// Canonical returns one spelling for all the ways to write a path at a server.
func Canonical(server, filled string) (string, error) {
	base, err := route.ParseBase(server)
	if err != nil {
		return "", fmt.Errorf("the base URL: %w", err)
	}
	u, err := route.Resolve(base, filled, nil)
	if err != nil {
		return "", Invalid(err)
	}
	return strings.TrimSuffix(path.Clean("/"+u.EscapedPath())+"?"+u.Query().Encode(), "?"), nil
}
