package faults_test

import (
	"errors"
	"io"
	"testing"

	"github.com/harborkit/harborkit/internal/faults"
)

func TestFaultsPastTheLimitAreCounted(t *testing.T) {
	l := faults.List{Limit: 2}
	if err := l.Err(); err != nil {
		t.Fatal(err)
	}
	l.At(3, "price", "%w", io.EOF)
	l.Add("a\x1bb")
	l.Add("third")
	want := "row 3, column \"price\": EOF\na\\x1bb\nand 1 more"
	if err := l.Err(); err.Error() != want || !errors.Is(err, io.EOF) {
		t.Errorf("got %q", err)
	}
}
