package merge

import (
	"errors"
	"strings"
)

// The errors that package bulk exports, and documents.
var (
	ErrInvalid      = errors.New("the sync cannot be planned")
	ErrDuplicateKey = errors.New("duplicate key")
	ErrMismatch     = errors.New("it records a sync under another API key")
	ErrDamaged      = errors.New("it is damaged")
)

// Invalid returns an error that matches [ErrInvalid], and has the text of err. It is nil if err is.
func Invalid(err error) error {
	if err == nil {
		return nil
	}
	return invalidError{err}
}

type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{ErrInvalid, e.error} }

func joinErrors(errs []string) error {
	if errs == nil {
		return nil
	}
	return errors.New(strings.Join(errs, "; "))
}
