//go:build unix

package filestate_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/harborkit/harborkit/bulk/internal/filestate"
	"github.com/harborkit/harborkit/internal/testing/disk"
)

func TestFilesArePrivateWithNothingBesideThem(t *testing.T) {
	dir := t.TempDir()
	turn := lock(t, filestate.For(nil, t.TempDir()), "")
	_, err := turn.Swap(t.Context(), filepath.Join(dir, "base"), nil, []byte("v"))
	must(t, err)
	_, err = turn.Append(t.Context(), filepath.Join(dir, "base.history"), []byte("v"))
	must(t, err)
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if info, _ := file.Info(); info.Mode() != 0o600 || len(files) != 2 {
			t.Errorf("%s has the mode %v, and is one of %d files", file.Name(), info.Mode(), len(files))
		}
	}
}

func TestAFullDiskLeavesTheFileAsItWas(t *testing.T) {
	name := filepath.Join(t.TempDir(), "history")
	must(t, os.WriteFile(name, []byte("kept"), 0o600))
	turn := lock(t, filestate.For(nil, t.TempDir()), "")
	disk.LimitFiles(t)
	_, appendErr := turn.Append(t.Context(), name, make([]byte, 2<<20))
	_, swapErr := turn.Swap(t.Context(), name, []byte("kept"), make([]byte, 2<<20))
	if got, _ := os.ReadFile(name); appendErr == nil || swapErr == nil || string(got) != "kept" {
		t.Errorf("got %v and %v, and the file has %d bytes", appendErr, swapErr, len(got))
	}
}

func TestACacheThatExistsAndCannotBeWrittenIsPassedOver(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("cache/locks", 0o700))
	must(t, os.Mkdir("temp", 0o700))
	t.Setenv("HARBORKIT_CACHE_DIR", "cache")
	t.Setenv("TMPDIR", "temp")
	disk.Chmod(t, "cache/locks", 0o500)
	disk.Chmod(t, "temp", 0o500)
	lock(t, filestate.For(nil, ""), "")
	wantBusy(t, filestate.For(nil, ""))
}
