package journal

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"

	"github.com/harborkit/harborkit/internal/atomicfile"
)

// create makes an empty database at path, unless something is there. It appears
// whole or not at all.
func create(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir := filepath.Dir(path)
	if err := atomicfile.MkdirPrivate(dir); err != nil {
		return err
	}

	temp := filepath.Join(dir, ".harborkit-"+rand.Text()+".tmp")
	defer os.Remove(temp) //nolint:errcheck // It may have been renamed, or never made.
	db, err := openDB(temp, bbolt.Options{})
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		failed.Path = path // The temporary name would mean nothing to the user.
	}
	if err != nil {
		return err
	}
	if err := db.Close(); err != nil {
		return err
	}
	if err := publish(temp, path); err != nil {
		return err
	}
	syncFoldersAbove(path)
	return nil
}

// syncFoldersAbove syncs every folder on the way to path, as any of them may be new.
func syncFoldersAbove(path string) {
	for filepath.Dir(path) != path {
		path = filepath.Dir(path)
		atomicfile.SyncDir(path)
	}
}

// publish gives temp the name path, unless another job has been quicker. A rename
// could replace that job's journal, so it serves only where there are no hard links.
func publish(temp, path string) error {
	_ = os.Link(temp, path) // What counts is whether path now exists.
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(temp, path)
}
