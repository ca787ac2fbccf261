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

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/wire"
)

var errChanged = errors.New("it changed after the call began")

// An upload is a file as it was when its call began. The digest ties every
// attempt, and the cache's key, to those bytes.
type upload struct {
	Part
	content
	sum         []byte
	contentType string
}

// newUpload checks a file, given the size of those before it in the request.
func (c *Client) newUpload(ctx context.Context, p Part, before int64) (*upload, error) {
	switch {
	case p.File.load == nil:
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
	u.content, err = u.File.load(ctx, limit-before)
	switch {
	case err != nil:
		return err
	case u.size == 0:
		return errors.New("it is empty")
	case u.size > limit-before:
		return tooLarge(limit)
	}
	return nil
}

func tooLarge(limit int64) error {
	err := fmt.Errorf("%w: the files of a request may total %d bytes", harborkit.ErrTooLarge, limit)
	if limit%(1<<20) == 0 {
		return fmt.Errorf("%w (%d MiB)", err, limit>>20)
	}
	return err
}

// fingerprint reads the file to learn its digest and its type.
func (u *upload) fingerprint() error {
	r, err := u.open()
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // It was only read.
	digest, head := sha256.New(), make([]byte, min(u.size, wire.SniffLen))
	if _, err = io.ReadFull(io.TeeReader(r, digest), head); err == nil {
		_, err = io.CopyN(digest, r, u.size-int64(len(head)))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errChanged
	}
	u.sum, u.contentType = digest.Sum(nil), wire.FileType(u.name(), head)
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

// recheck finds a change before an attempt is sent, when it costs no request.
func (u *upload) recheck() error {
	r, err := u.reader()
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // It was only read.
	_, err = io.Copy(io.Discard, r)
	return err
}

// reader returns the file's bytes. If they have changed it fails instead of ending, so
// that the form stays incomplete, and no result is cached under another file's key.
func (u *upload) reader() (io.ReadCloser, error) {
	file, err := u.open()
	if err != nil {
		return nil, u.named(err)
	}
	return &verifier{ReadCloser: file, u: u, digest: sha256.New()}, nil
}

type verifier struct {
	io.ReadCloser
	u      *upload
	digest hash.Hash
	offset int64
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	v.digest.Write(p[:n])
	v.offset += int64(n)
	switch ended := errors.Is(err, io.EOF); {
	case err != nil && !ended:
		return 0, v.u.named(err)
	case v.offset > v.u.size, ended && !bytes.Equal(v.digest.Sum(nil), v.u.sum):
		return 0, v.u.named(errChanged)
	}
	return n, err
}
