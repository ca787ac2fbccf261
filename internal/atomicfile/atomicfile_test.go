package atomicfile_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/harborkit/harborkit/internal/atomicfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func names(t *testing.T, dir string) (all []string) {
	t.Helper()
	files, err := os.ReadDir(dir)
	must(t, err)
	for _, f := range files {
		all = append(all, f.Name())
	}
	return all
}

// whole reports whether the file at path is size copies of one byte.
func whole(path string, size int) bool {
	data, err := os.ReadFile(path)
	return err == nil && len(data) == size && bytes.Count(data, data[:1]) == size
}

func TestWriteLeavesOnlyTheFile(t *testing.T) {
	for _, name := range []string{"a", "写真 1.jpg", strings.Repeat("n", 255)} {
		t.Chdir(t.TempDir())
		must(t, atomicfile.Write(name, 0o666, []byte("an older and longer text")))
		must(t, atomicfile.Write(name, 0o666, []byte("head "), nil, []byte("body")))
		if got, err := os.ReadFile(name); err != nil || string(got) != "head body" {
			t.Errorf("got %q, %v", got, err)
		}
		if got := names(t, "."); !slices.Equal(got, []string{name}) {
			t.Errorf("the folder holds %q", got)
		}
	}
}

func TestModes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	t.Chdir(t.TempDir())
	mode := func(path string) fs.FileMode {
		info, err := os.Stat(path)
		must(t, err)
		return info.Mode()
	}
	must(t, os.WriteFile("plain", nil, 0o666))
	must(t, atomicfile.Write("file", 0o666))
	if mode("file") != mode("plain") {
		t.Errorf("a new file has mode %v, and the umask gives %v", mode("file"), mode("plain"))
	}
	for _, kept := range []fs.FileMode{0o600, 0o777, 0o444} {
		must(t, os.Chmod("file", kept))
		must(t, atomicfile.Write("file", 0o666, []byte("x")))
		if mode("file") != kept {
			t.Errorf("mode %v became %v", kept, mode("file"))
		}
	}
}

func TestWriteReplacesOnlyRegularFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("folder", 0o700))
	must(t, os.WriteFile("target", []byte("kkkk"), 0o600))
	paths := []string{"folder"}
	if os.Symlink("target", "link") == nil { // On Windows it takes a privilege.
		paths = append(paths, "link")
	}
	for _, path := range paths {
		if err := atomicfile.Write(path, 0o666, []byte("x")); err == nil || !strings.Contains(err.Error(), path+": not a regular file") {
			t.Errorf("%s: got %v", path, err)
		}
	}
	if !whole("target", 4) {
		t.Error("the link's target changed")
	}
}

func TestErrorNamesThePathAskedFor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "file")
	err := atomicfile.Write(path, 0o666)
	if !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), "write "+path+": ") || strings.Contains(err.Error(), ".tmp") {
		t.Errorf("got %v", err)
	}
}

func TestOfWritersAtOnceOneWinsWhole(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot replace a file that is being read")
	}
	const half = 32 << 10
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	var writers sync.WaitGroup
	for i := range byte(8) {
		writers.Go(func() {
			chunk := bytes.Repeat([]byte{i}, half)
			for range 5 {
				if err := atomicfile.Write(path, 0o666, chunk, chunk); err != nil || !whole(path, 2*half) {
					t.Errorf("the file is not whole; the write's error is %v", err)
				}
			}
		})
	}
	writers.Wait()
	if got := names(t, dir); len(got) != 1 {
		t.Errorf("the folder holds %q", got)
	}
}

func TestKilledWriterLeavesAWholeFileAndTheNextCleansUp(t *testing.T) {
	const size, variable = 1 << 20, "ATOMICFILE_TEST_PATH"
	if path := os.Getenv(variable); path != "" {
		for i := range 10_000 { // Far more than it lives for.
			must(t, atomicfile.Write(path, 0o666, bytes.Repeat([]byte{byte(i)}, size)))
		}
		return
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	must(t, atomicfile.Write(path, 0o666, make([]byte, size)))
	staging := func() bool { return slices.ContainsFunc(names(t, dir), atomicfile.IsStaging) }

	for !staging() { // A kill can fall between two writes.
		writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		writer.Env = append(os.Environ(), variable+"="+path)
		must(t, writer.Start())
		for !staging() {
			runtime.Gosched()
		}
		must(t, writer.Process.Kill())
		_ = writer.Wait() // It reports the kill.
		if !whole(path, size) {
			t.Fatal("the file is not whole")
		}
	}
	must(t, atomicfile.Write(path, 0o666))
	if got := names(t, dir); !slices.Equal(got, []string{"file"}) {
		t.Errorf("the folder holds %q", got)
	}
}
