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
	for _, want := range []string{"a fake integration", "Requests seen: 2. Events recorded: 1.", `"p50"]`, `"players_online":80`} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}
