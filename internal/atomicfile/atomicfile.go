// Package atomicfile writes a file so that readers see all of it or none.
//
// The replacement itself is github.com/natefinch/atomic's. That library's
// WriteFile is not used, because it ignores the umask, fails on a name near the
// length limit, and leaves a killed process's temporary file for good.
package atomicfile

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/natefinch/atomic"
)

// maxTries bounds how often a write starts again because another writer of the
// same path finished first and cleared the staging folder.
const maxTries = 100

var stagingPattern = regexp.MustCompile(`^\.harborkit-[0-9a-f]{16}\.tmp$`)

// Write puts the chunks, joined, in the regular file at path, whose folder must
// exist. A new file gets perm less the umask; a replaced one keeps its mode.
// Of several writers at once, in any processes, one wins whole.
//
// The data is staged in a hidden folder beside path. That folder's name follows
// from path, so the next Write removes what a killed process left there.
func Write(path string, perm fs.FileMode, chunks ...[]byte) error {
	old, err := os.Lstat(path)
	switch {
	case err == nil && !old.Mode().IsRegular():
		return &fs.PathError{Op: "replace", Path: path, Err: errors.New("not a regular file")}
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	dir, name := filepath.Split(path)
	sum := sha256.Sum256([]byte(name))
	staging := fmt.Sprintf("%s.harborkit-%x.tmp", dir, sum[:8])
	defer os.RemoveAll(staging) //nolint:errcheck // The next Write tries again.

	for range maxTries {
		err = stageAndReplace(staging, path, perm, old, chunks)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)} // Unwrapped, to leave out the temporary name.
	}
	SyncDir(dir + ".")
	return nil
}

// stageAndReplace is one try of [Write]. It fails with [fs.ErrNotExist] if another writer removes the staging folder.
func stageAndReplace(staging, path string, perm fs.FileMode, old fs.FileInfo, chunks [][]byte) error {
	if err := os.Mkdir(staging, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	temp := staging + string(filepath.Separator) + rand.Text()
	if err := create(temp, perm, old, chunks); err != nil {
		return err
	}
	return atomic.ReplaceFile(temp, path)
}

// MkdirPrivate makes dir for its owner alone, unless it exists. Any missing
// folders above it follow the umask, as they may come to hold what others must read.
func MkdirPrivate(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}

// SyncDir makes a rename outlast a power cut, where the system can sync a folder.
func SyncDir(dir string) {
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync()
		_ = d.Close()
	}
}

// IsStaging reports whether name is that of a folder in which [Write] stages data.
func IsStaging(name string) bool { return stagingPattern.MatchString(name) }

// create writes a new file through to the disk, with the mode of old unless that is nil.
func create(path string, perm fs.FileMode, old fs.FileInfo, chunks [][]byte) error {
	if old != nil {
		perm = old.Mode().Perm() // From the start, so that a private file is never open to others.
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	defer f.Close() //nolint:errcheck // On success it is closed below.
	if old != nil {
		_ = f.Chmod(perm) // This undoes the umask. Some file systems have no modes.
	}
	for _, chunk := range chunks {
		if _, err := f.Write(chunk); err != nil {
			return err
		}
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return f.Close()
}
