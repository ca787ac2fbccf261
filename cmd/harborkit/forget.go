package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
)

// A forgetting is one use of --forget: a remembered flag, and perhaps just one of its values.
type forgetting struct {
	flag, value string
	hasValue    bool
}

func parseForget(text string) (forgetting, error) {
	remembered := []string{"path", "key", "items", "update-path", "update-method", "id-field", "sheet", "encoding", "column", "ignore", "omit", "write-only", "accept-stored"}
	flag, value, hasValue := strings.Cut(strings.TrimPrefix(text, "--"), "=")
	if !slices.Contains(remembered, flag) && !slices.Contains(pagingStyles(), flag) {
		return forgetting{}, fmt.Errorf("it takes the name of a flag that is remembered, as in ignore=notes, and %s is none", plain.Quote(flag))
	}
	return forgetting{flag, value, hasValue}, nil
}

// String gives f as --forget takes it.
func (f forgetting) String() string {
	if f.hasValue {
		return f.flag + "=" + f.value
	}
	return f.flag
}

// names reports whether f drops s. A --column may be named by its header alone.
func (f forgetting) names(s setting) bool {
	isHeader := f.flag == "column" && strings.HasPrefix(s.value, f.value+"=")
	return s.flag == f.flag && (!f.hasValue || s.value == f.value || isHeader)
}

// without returns the settings that --forget does not name.
func without(settings []setting, forget []forgetting) []setting {
	kept := slices.Clone(settings)
	for _, f := range forget {
		kept = slices.DeleteFunc(kept, f.names)
	}
	return kept
}

// checkRemembered refuses to forget a value that is not remembered, as it may be misspelt.
// A flag with no value is always accepted, so that a script can give it in every run.
func checkRemembered(remembered []setting, forget []forgetting) error {
	for _, f := range forget {
		if !f.hasValue || slices.ContainsFunc(remembered, f.names) {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(remembered), func(s setting) bool { return s.flag != f.flag })
		only := ""
		if len(others) > 0 {
			only = ", only " + joinSettings(others)
		}
		return fmt.Errorf("nothing was sent, as %v is not remembered%s: correct --forget, or leave it out", setting{f.flag, f.value}, only)
	}
	return nil
}
