// Package faults gathers what is wrong with an input, so that it can all be put right in one go.
package faults

import (
	"errors"
	"fmt"
	"strings"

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

// Len is how many faults have been added, kept or not.
func (l *List) Len() int { return l.count }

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

// Line returns the text of [List.Err] on one line, with semicolons between the faults.
func (l *List) Line() string {
	if l.count == 0 {
		return ""
	}
	return strings.ReplaceAll(l.Err().Error(), "\n", "; ") // A fault's own line breaks are escaped.
}
