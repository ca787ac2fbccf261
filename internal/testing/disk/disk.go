//go:build unix

// Package disk makes the file system fail for a test, even one that runs as root. Its
// functions affect the whole process until the test ends, so no other test may run meanwhile.
package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// Chmod gives path a mode that the test must obey. The working directory must be one from
// [testing.T.TempDir]. As root ignores modes, a test run by root gives that directory to an
// ordinary user, and becomes that user until it ends.
func Chmod(t *testing.T, path string, mode fs.FileMode) {
	t.Helper()
	if os.Geteuid() == 0 {
		const nobody = 65534
		must(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
			must(t, err)
			return os.Lchown(path, nobody, -1)
		}))
		must(t, syscall.Seteuid(nobody))
		t.Cleanup(func() { must(t, syscall.Seteuid(0)) })
	}
	must(t, os.Chmod(path, mode))
	t.Cleanup(func() { must(t, os.Chmod(path, 0o777)) }) // So that it can be removed.
}

// LimitFiles makes every write past the first MiB of a file fail, as one to a full disk does.
func LimitFiles(t *testing.T) (lift func()) {
	t.Helper()
	var old syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: old.Max}))
	lift = func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
	t.Cleanup(lift)
	return lift
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
