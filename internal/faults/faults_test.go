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

func TestAListOnOneLine(t *testing.T) {
	l := faults.List{Limit: 2}
	if got := l.Line(); got != "" {
		t.Errorf("an empty list gives %q", got)
	}
	for _, text := range []string{"one\ntwo", "three", "four"} {
		l.Add("%s", text)
	}
	if got, want := l.Line(), `one\ntwo; three; and 1 more`; got != want || l.Len() != 3 {
		t.Errorf("got %q of %d faults, want %q of 3", got, l.Len(), want)
	}
}
