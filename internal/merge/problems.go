package merge

import (
	"errors"
	"fmt"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
)

// The errors that package bulk exports, and documents.
var (
	ErrInvalid      = errors.New("the sync cannot be planned")
	ErrDuplicateKey = errors.New("duplicate key")
	ErrMismatch     = errors.New("it records a sync under another API key")
	ErrDamaged      = errors.New("it is damaged")
)

// Invalid returns an error that matches [ErrInvalid], and has the text of err.
func Invalid(err error) error { return invalidError{err} }

type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{ErrInvalid, e.error} }

const maxProblems = 50

// Problems gathers faults, so that they can all be put right in one go.
type Problems struct {
	lines []error
	count int
}

// Add notes a fault.
func (p *Problems) Add(format string, args ...any) {
	if p.count++; p.count <= maxProblems {
		p.lines = append(p.lines, plain.Error(fmt.Errorf(format, args...)))
	}
}

// At notes a fault of one cell.
func (p *Problems) At(row int, column, format string, args ...any) {
	p.Add("row %d, column %s: %w", row, plain.Quote(column), fmt.Errorf(format, args...))
}

// Err returns an [ErrInvalid] with a line for each fault, or nil.
func (p *Problems) Err() error {
	if p.count == 0 {
		return nil
	}
	err := errors.Join(p.lines...)
	if p.count > maxProblems {
		err = fmt.Errorf("%w\nand %d more", err, p.count-maxProblems)
	}
	return Invalid(err)
}

func joinErrors(errs []string) error {
	if errs == nil {
		return nil
	}
	return errors.New(strings.Join(errs, "; "))
}
