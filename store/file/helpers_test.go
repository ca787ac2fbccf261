package file

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"
)

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := New(dir)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func to(value string) func([]byte) ([]byte, error) {
	return func([]byte) ([]byte, error) { return []byte(value), nil }
}

func put(t *testing.T, s *Store, key string, ttl time.Duration, value string) {
	t.Helper()
	if err := s.Update(t.Context(), key, ttl, to(value)); err != nil {
		t.Fatal(err)
	}
}

func get(t *testing.T, s *Store, key string) (value []byte) {
	t.Helper()
	skip := errors.New("skip")
	err := s.Update(t.Context(), key, 0, func(old []byte) ([]byte, error) { value = old; return nil, skip })
	if !errors.Is(err, skip) {
		t.Fatal(err)
	}
	return value
}

func plant(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func expectFiles(t *testing.T, s *Store, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(s.dir)
	var got []string
	for _, e := range entries {
		got = append(got, e.Name())
	}
	slices.Sort(want)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the directory holds %q (%v), want %q", got, err, want)
	}
}
