package main

import (
	"strings"
	"testing"
)

func TestRunsAgainstTheFake(t *testing.T) {
	var out strings.Builder
	if err := runFake(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"a fake integration", "A request failed", "the last one has arrived", `"online":false`} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}
