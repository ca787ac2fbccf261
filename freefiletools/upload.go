package freefiletools

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/plain"
)

var errChanged = errors.New("it changed after the call began")

// An upload is a file as it was when its call began. The digest ties every
// attempt, and the cache's key, to those bytes.
type upload struct {
	Part
	content     content
	size        int64
	modified    time.Time
	sum         []byte
	contentType string
}

// newUpload checks a file, given the size of those before it in the request.
func (c *Client) newUpload(ctx context.Context, p Part, before int64) (*upload, error) {
	switch {
	case p.File.source == nil:
		return nil, errors.New("a File is unset: make it with FromPath, FromBytes or FromReader")
	case p.File.name == "":
		return nil, errors.New("a file's name or path is empty")
	}
	u := &upload{Part: p}
	err := u.measure(ctx, before, c.maxUpload)
	if err == nil {
		err = c.disk.do(ctx, u.fingerprint)
	}
	if err != nil {
		return nil, u.named(err)
	}
	return u, nil
}

func (u *upload) measure(ctx context.Context, before, limit int64) (err error) {
	if u.Field == "" {
		return errors.New("its field's name is empty")
	}
	if u.content, err = u.File.source.load(ctx, limit-before); err != nil {
		return err
	}
	u.size, u.modified, err = u.content.stat()
	switch {
	case err != nil:
		return err
	case u.size == 0:
		return errors.New("it is empty")
	case u.size > limit-before:
		return fmt.Errorf("%w: a request may carry %d bytes of file (%.3g MiB) in all",
			harborkit.ErrTooLarge, limit, float64(limit)/(1<<20))
	}
	return nil
}

// fingerprint reads the file to learn its digest and its type.
func (u *upload) fingerprint() error {
	r, err := u.content.open()
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // It was only read.
	digest, head := sha256.New(), make([]byte, min(u.size, sniffLen))
	if _, err = io.ReadFull(io.TeeReader(r, digest), head); err == nil {
		_, err = io.CopyN(digest, r, u.size-int64(len(head)))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errChanged
	}
	u.sum, u.contentType = digest.Sum(nil), typeOf(u.name(), head)
	return err
}

// name is the name that the server is given.
func (u *upload) name() string { return filepath.Base(u.File.name) }

// named puts the file's name in err: once, and safe for a terminal.
func (u *upload) named(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == u.File.name {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", plain.Short(u.File.name, 1000), err)
}

// recheck finds most changes before an attempt is sent, when they cost no request.
func (u *upload) recheck() error {
	size, modified, err := u.content.stat()
	switch {
	case err != nil:
		return u.named(err)
	case size != u.size:
		return u.named(errChanged)
	case modified.Equal(u.modified):
		return nil
	}
	_, err = io.Copy(io.Discard, u.reader()) // It may only have been touched.
	return err
}

// reader returns the file's bytes, or else fails before giving the last of them.
// It holds the file open only from its first read to its last.
func (u *upload) reader() io.ReadCloser { return &verifier{u: u, digest: sha256.New(), left: u.size} }

type verifier struct {
	u *upload

	mu     sync.Mutex // net/http may close a body while it is being read
	file   io.ReadCloser
	digest hash.Hash
	left   int64
	err    error // set once the file is closed
}

func (v *verifier) Read(p []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.err != nil {
		return 0, v.err
	}
	n, err := v.read(p[:min(int64(len(p)), v.left)])
	switch {
	case err != nil:
		v.end(v.u.named(err))
		return 0, v.err
	case v.left == 0:
		v.end(io.EOF)
	}
	return n, nil
}

func (v *verifier) read(p []byte) (int, error) {
	if v.file == nil {
		file, err := v.u.content.open()
		if err != nil {
			return 0, err
		}
		v.file = file
	}
	n, err := v.file.Read(p)
	v.digest.Write(p[:n])
	v.left -= int64(n)
	if errors.Is(err, io.EOF) || v.left == 0 && !bytes.Equal(v.digest.Sum(nil), v.u.sum) {
		return 0, errChanged
	}
	return n, err
}

func (v *verifier) Close() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.end(fs.ErrClosed)
	return nil
}

func (v *verifier) end(err error) {
	if v.file != nil {
		_ = v.file.Close() // It was only read.
	}
	v.file, v.err = nil, err
}
