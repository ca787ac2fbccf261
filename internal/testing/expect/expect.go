// Package expect holds the assertions of the client's tests.
package expect

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
)

// NoError ends the test if there is an error.
func NoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails unless got is want.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// Between fails unless got is in a range, which includes its ends.
func Between(t *testing.T, what string, got, least, most time.Duration) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s = %v, want %v to %v", what, got, least, most)
	}
}

// Is fails unless err matches each target.
func Is(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("error %q does not match %q", err, target)
		}
	}
}

// IsNot fails if err matches any target.
func IsNot(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if errors.Is(err, target) {
			t.Errorf("error %q matches %q", err, target)
		}
	}
}

// Mentions fails unless err's text has each part.
func Mentions(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %q does not mention %q", err, part)
		}
	}
}

// APIError returns the one in err, or ends the test.
func APIError(t *testing.T, err error) *harborkit.APIError {
	t.Helper()
	e, ok := errors.AsType[*harborkit.APIError](err)
	if !ok {
		t.Fatalf("error %v is not an *APIError", err)
	}
	return e
}
