package form

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/wire"
)

var errChanged = errors.New("it changed after the call began")

// A Content is a file's bytes, which can be read many times.
type Content struct {
	Size int64
	open func() (io.ReadCloser, error)
}

// OnDisk is the content of the regular file at path.
func OnDisk(path string) (Content, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return Content{}, err
	case info.IsDir():
		return Content{}, errors.New("it is a directory")
	case !info.Mode().IsRegular():
		return Content{}, ErrNotRegular
	}
	return Content{info.Size(), func() (io.ReadCloser, error) { return os.Open(path) }}, nil
}

// ErrNotRegular is the error of [OnDisk] for a pipe or a device.
var ErrNotRegular = errors.New("it is not a regular file")

// InMemory is data as a content. It is not copied.
func InMemory(data []byte) Content {
	return Content{int64(len(data)), func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }}
}

// A File is a form's file as it was when its call began.
type File struct {
	Field, Path string
	Content

	// Set by Fingerprint. Both go into the keys of the result cache, which are a stored format.
	Sum  []byte // SHA-256, which ties every attempt to the same bytes
	Type string
}

// Name is the name that the server is given.
func (f *File) Name() string { return filepath.Base(f.Path) }

// Fingerprint reads the file to learn its digest and its type.
func (f *File) Fingerprint() error {
	if f.Field == "" {
		return errors.New("its field's name is empty")
	}
	r, err := f.open()
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // It was only read.
	digest := sha256.New()
	head := make([]byte, min(f.Size, wire.SniffLen))
	_, err = io.ReadFull(io.TeeReader(r, digest), head)
	if err == nil {
		_, err = io.CopyN(digest, r, f.Size-int64(len(head)))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errChanged
	}
	f.Sum = digest.Sum(nil)
	f.Type = wire.FileType(f.Name(), head)
	return err
}

// Named puts the file's path in err: once, and safe for a terminal.
func (f *File) Named(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == f.Path {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", plain.Short(f.Path, 1000), err)
}

// recheck finds a change before an attempt is sent, when it costs no request.
func (f *File) recheck() error {
	r, err := f.reader()
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // It was only read.
	_, err = io.Copy(io.Discard, r)
	return err
}

// reader returns the file's bytes. If they have changed it fails instead of ending, so
// that the form stays incomplete, and no result is cached under another file's key.
func (f *File) reader() (io.ReadCloser, error) {
	r, err := f.open()
	if err != nil {
		return nil, f.Named(err)
	}
	return &verifier{ReadCloser: r, file: f, digest: sha256.New()}, nil
}

type verifier struct {
	io.ReadCloser
	file   *File
	digest hash.Hash
	offset int64
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	v.digest.Write(p[:n])
	v.offset += int64(n)
	ended := errors.Is(err, io.EOF)
	switch {
	case err != nil && !ended:
		return 0, v.file.Named(err)
	case v.offset > v.file.Size, ended && !bytes.Equal(v.digest.Sum(nil), v.file.Sum):
		return 0, v.file.Named(errChanged)
	}
	return n, err
}
