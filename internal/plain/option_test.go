package plain

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestRewordChangesOnlyOptions(t *testing.T) {
	inner := Errorf("%q: %w; set %s", "A", io.EOF, Option("A"))
	err := fmt.Errorf("file A: %w", errors.Join(inner, Errorf("%w, or %s and %s", inner, Option("B"), Option("C"))))
	if want := "file A: \"A\": EOF; set A\n\"A\": EOF; set A, or B and C"; err.Error() != want || !errors.Is(err, io.EOF) {
		t.Errorf("the error is %q, want %q, matching io.EOF", err, want)
	}
	got := Reword(err, map[Option]string{"A": "--a", "B": "--b"})
	if want := "file A: \"A\": EOF; set --a\n\"A\": EOF; set --a, or --b and C"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
