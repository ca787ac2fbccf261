package freefiletools

import (
	"bytes"
	"context"
	"errors"
	"io"

	"golang.org/x/sync/semaphore"

	"github.com/harborkit/harborkit/internal/form"
)

// A File is something to upload. Making one does no I/O: a fault in it is
// reported by the call that uses it. It may be used in any number of calls, also
// at the same time. Only the last element of its name is sent.
//
// Every attempt sends the same bytes, with a Content-Length. The content type comes
// from the first bytes; the extension decides only for text, ZIP containers and
// unknown bytes. The name goes in UTF-8, with control characters and quotes
// percent-encoded.
type File struct {
	name string
	// load may stop early at any size above limit.
	load func(ctx context.Context, limit int64) (form.Content, error)
}

// FromPath is the regular file at path. It is streamed from disk, and is not held
// open while a call waits. A call whose file changes under it fails with
// [harborkit.ErrInvalidRequest] rather than send other bytes than it began with.
func FromPath(path string) File {
	return File{path, func(context.Context, int64) (form.Content, error) { return form.OnDisk(path) }}
}

// FromBytes is a file with the given content, which is not copied and must not
// change while a call uses it.
func FromBytes(name string, data []byte) File {
	return File{name, func(context.Context, int64) (form.Content, error) { return form.InMemory(data), nil }}
}

// FromReader is a file with what is left in r. The first call to use it reads r,
// to its end or just past the size limit, and the File keeps those bytes in memory
// for retries and later calls. That call notices cancellation between reads. It
// does not close r.
func FromReader(name string, r io.Reader) File {
	f := &readerFile{r: r, lock: semaphore.NewWeighted(1)}
	return File{name, f.load}
}

// String returns the path or name that the file was made with.
func (f File) String() string { return f.name }

// A readerFile keeps all that it has read, so a load that was cancelled, or had
// a lower limit, loses nothing for the next.
type readerFile struct {
	lock *semaphore.Weighted // guards the rest
	r    io.Reader
	data bytes.Buffer
	err  error // what ended r: io.EOF, or a failure
}

func (f *readerFile) load(ctx context.Context, limit int64) (form.Content, error) {
	if f.r == nil {
		return form.Content{}, errors.New("the reader is nil")
	}
	if err := f.lock.Acquire(ctx, 1); err != nil {
		return form.Content{}, err
	}
	defer f.lock.Release(1)

	piece := make([]byte, 32<<10)
	for f.err == nil && int64(f.data.Len()) <= limit {
		if err := ctx.Err(); err != nil {
			return form.Content{}, err
		}
		wanted := limit + 1 - int64(f.data.Len()) // One byte past the limit shows that the file is too large.
		n, err := io.LimitReader(f.r, wanted).Read(piece)
		f.data.Write(piece[:n])
		f.err = err
	}
	if f.err != nil && f.err != io.EOF { //nolint:errorlint // A wrapped EOF is a failure.
		return form.Content{}, f.err
	}
	return form.InMemory(f.data.Bytes()), nil
}
