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
	for _, want := range []string{"a fake LinkHarbor", `"title":"Shop"`, "Pages: 2", " of 600"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}
