package freefiletools

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"time"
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
	name   string
	source source
}

// FromPath is the regular file at path. It is streamed from disk, and is not held
// open while a call waits. A call whose file changes under it fails with
// [harborkit.ErrInvalidRequest] rather than send other bytes than it began with.
func FromPath(path string) File { return File{path, diskFile(path)} }

// FromBytes is a file with the given content, which is not copied and must not
// change while a call uses it.
func FromBytes(name string, data []byte) File { return File{name, memoryFile(data)} }

// FromReader is a file with what is left in r. The first call to use it reads r,
// to its end or just past the size limit, and the File keeps those bytes in memory
// for retries and later calls. That call notices cancellation between reads. It
// does not close r.
func FromReader(name string, r io.Reader) File {
	return File{name, &readerFile{r: r, busy: make(semaphore, 1)}}
}

// String returns the path or name that the file was made with.
func (f File) String() string { return f.name }

// A source is where a file's bytes come from.
type source interface {
	// load returns content that can be read many times. It may stop early at any size above limit.
	load(ctx context.Context, limit int64) (content, error)
}

type content interface {
	// stat returns the size, and the time of the last change if there is one.
	stat() (size int64, modified time.Time, err error)
	open() (io.ReadCloser, error)
}

type diskFile string

func (d diskFile) load(context.Context, int64) (content, error) { return d, nil }

func (d diskFile) open() (io.ReadCloser, error) { return os.Open(string(d)) }

func (d diskFile) stat() (int64, time.Time, error) {
	info, err := os.Stat(string(d))
	switch {
	case err != nil:
		return 0, time.Time{}, err
	case info.IsDir():
		return 0, time.Time{}, errors.New("it is a directory")
	case !info.Mode().IsRegular():
		return 0, time.Time{}, errors.New("it is not a regular file; a pipe or a device needs FromReader")
	}
	return info.Size(), info.ModTime(), nil
}

type memoryFile []byte

func (m memoryFile) load(context.Context, int64) (content, error) { return m, nil }

func (m memoryFile) open() (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(m)), nil
}

func (m memoryFile) stat() (int64, time.Time, error) { return int64(len(m)), time.Time{}, nil }

// A readerFile keeps all that it has read, so a load that was cancelled, or had
// a lower limit, loses nothing for the next.
type readerFile struct {
	busy semaphore // guards the rest
	r    io.Reader
	data bytes.Buffer
	err  error // what ended r: io.EOF, or a failure
}

func (f *readerFile) load(ctx context.Context, limit int64) (c content, err error) {
	if f.r == nil {
		return nil, errors.New("the reader is nil")
	}
	err = f.busy.do(ctx, func() error {
		for f.err == nil && int64(f.data.Len()) <= limit {
			if err := ctx.Err(); err != nil {
				return err
			}
			f.readOnce(limit + 1 - int64(f.data.Len()))
		}
		if f.err != nil && f.err != io.EOF { //nolint:errorlint // A wrapped EOF is a failure.
			return f.err
		}
		c = memoryFile(f.data.Bytes())
		return nil
	})
	return c, err
}

func (f *readerFile) readOnce(most int64) {
	f.data.Grow(bytes.MinRead)
	room := f.data.AvailableBuffer()[:min(int64(f.data.Available()), most)]
	var n int
	n, f.err = f.r.Read(room)
	f.data.Write(room[:n])
}
