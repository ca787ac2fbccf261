// Package faults gathers what is wrong with an input, so that it can all be put right in one go.
package faults

import (
	"errors"
	"fmt"

	"github.com/harborkit/harborkit/internal/plain"
)

const defaultLimit = 50

// A List keeps the first faults that it is given, and counts the rest. The zero List is ready for use.
type List struct {
	// Limit is how many are kept: 50 by default.
	Limit int

	kept  []error
	count int
}

// Add notes a fault. Its text is made safe for a terminal.
func (l *List) Add(format string, args ...any) {
	if !l.Full() {
		l.kept = append(l.kept, plain.Error(fmt.Errorf(format, args...)))
	}
	l.count++
}

// At notes a fault of one cell.
func (l *List) At(row int, column, format string, args ...any) {
	l.Add("row %d, column %s: %w", row, plain.Quote(column), fmt.Errorf(format, args...))
}

// Full reports whether further faults are only counted.
func (l *List) Full() bool {
	if l.Limit == 0 {
		return l.count >= defaultLimit
	}
	return l.count >= l.Limit
}

// Err returns an error with a line for each fault that is kept and one for the rest, or nil.
func (l *List) Err() error {
	err := errors.Join(l.kept...)
	if more := l.count - len(l.kept); more > 0 {
		return fmt.Errorf("%w\nand %d more", err, more)
	}
	return err
}
