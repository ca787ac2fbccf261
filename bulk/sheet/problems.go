package sheet

import (
	"errors"
	"fmt"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
)

// ErrInvalid is matched by every error that only a change to the file, the
// [Options] or the listed records can put right. Nothing has been written.
var ErrInvalid = errors.New("the sync cannot be planned")

// An invalidError matches ErrInvalid, and keeps its own text.
type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{ErrInvalid, e.error} }

const maxProblems = 50

// problems gathers faults, so that they can all be put right in one go.
type problems struct {
	lines []error
	count int
}

func (p *problems) add(format string, args ...any) {
	if p.count++; p.count <= maxProblems {
		p.lines = append(p.lines, plain.Error(fmt.Errorf(format, args...)))
	}
}

func (p *problems) at(row int, column, format string, args ...any) {
	p.add("row %d, column %s: %w", row, quote(column), fmt.Errorf(format, args...))
}

// err returns an error with a line for each fault, or nil.
func (p *problems) err() error {
	if p.count == 0 {
		return nil
	}
	err := errors.Join(p.lines...)
	if p.count > maxProblems {
		err = fmt.Errorf("%w\nand %d more", err, p.count-maxProblems)
	}
	return invalidError{err}
}

// quote makes text from a file or a server fit for a message.
func quote(s string) string { return `"` + plain.Short(s, 200) + `"` }

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}
