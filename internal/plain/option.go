package plain

import (
	"fmt"
	"slices"
	"strings"
)

// An Option is the Go name of a setting, such as "Options.Key", as an argument of [Errorf].
type Option string

// Errorf is [fmt.Errorf] for an error that names an [Option], which [Reword] can respell.
func Errorf(format string, args ...any) error {
	return &optionError{fmt.Errorf(format, args...), format, args}
}

type optionError struct {
	error
	format string
	args   []any
}

func (e *optionError) Unwrap() error { return e.error }

// Reword returns err's text with the name that names has for each [Option] in it,
// such as a command's flag. Other text stays as it is, even if it spells an option.
func Reword(err error, names map[Option]string) string {
	text := err.Error()
	var causes []error
	switch err := err.(type) { //nolint:errorlint // This is the walk down the tree.
	case *optionError:
		args := slices.Clone(err.args)
		for i, arg := range args {
			if option, ok := arg.(Option); ok && names[option] != "" {
				args[i] = names[option]
			} else if cause, ok := arg.(error); ok {
				causes = append(causes, cause)
			}
		}
		text = fmt.Errorf(err.format, args...).Error()
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	}
	for _, cause := range causes {
		if cause != nil {
			text = strings.Replace(text, cause.Error(), Reword(cause, names), 1)
		}
	}
	return text
}
