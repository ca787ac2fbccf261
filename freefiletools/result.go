package freefiletools

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/atomicfile"
	"github.com/harborkit/harborkit/internal/wire"
)

// A Result is the file that a tool made. It belongs to the caller.
type Result struct {
	Data []byte
	// ContentType is the response's, or if it had none, what Data looks like.
	ContentType string
	// Cached is true if the result came from the cache, or from an identical call
	// made at the same time, instead of from a request of its own.
	Cached bool
	// CacheErr says why the cache could not take the result, which is good all the same.
	CacheErr error
}

func newResult(r *harborkit.Response) *Result {
	return &Result{Data: r.Body, ContentType: cmp.Or(r.Header.Get("Content-Type"), wire.SniffType(r.Body))}
}

// copyAsCached returns a copy for another caller.
func (r Result) copyAsCached() *Result {
	r.Data = bytes.Clone(r.Data)
	r.Cached = true
	return &r
}

// Save writes the data to path, making any missing folders. The file appears whole
// or not at all, even if the process is killed; the hidden folder that a killed
// Save leaves beside it is removed by the next Save to that path.
//
// A new file's mode follows the umask, and a replaced file keeps its mode. Save
// refuses to replace anything but a regular file, symbolic links included. It also
// refuses a path that ends in a slash.
func (r *Result) Save(path string) error {
	if path == "" {
		return errors.New("freefiletools: saving the result: the path is empty")
	}
	if _, name := filepath.Split(path); name == "" || name == "." || name == ".." {
		return fmt.Errorf("freefiletools: saving the result: %q names a folder, not a file", path)
	}
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = atomicfile.Write(path, 0o666, r.Data)
	}
	if err != nil {
		return fmt.Errorf("freefiletools: saving the result: %w", err)
	}
	return nil
}
