package main

import (
	"io"
	"strings"
	"testing"

	"github.com/harborkit/harborkit/harbortest"
)

func TestSecondRunMakesNoRequest(t *testing.T) {
	var out strings.Builder
	if err := runFake(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	first, second, _ := strings.Cut(out.String(), "The second run")
	if !strings.Contains(first, "Requests seen: 4.") || !strings.Contains(second, "Requests seen: 0.") || strings.Count(second, "cached: true") != 3 {
		t.Errorf("got:\n%s", &out)
	}
}

func TestInputIsNeverReplaced(t *testing.T) {
	client, server := harbortest.FreeFileTools(t)
	dir := t.TempDir()
	paths, err := makePhotos(io.Discard, dir)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := compress(t.Context(), &out, client, paths, dir); err != nil || server.Stats().Requests > 0 || strings.Count(out.String(), "Skipped") != 3 {
		t.Errorf("got %v after %d requests:\n%s", err, server.Stats().Requests, &out)
	}
}
