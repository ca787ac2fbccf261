package freefiletools

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"io/fs"
	"sync"
)

// reader returns the file's bytes, or else fails before giving the last of them.
// It holds the file open only from its first read to its last.
func (u *upload) reader() io.ReadCloser { return &verifier{u: u, digest: sha256.New()} }

// A verifier may be closed while it is being read, as net/http does when a stream breaks.
type verifier struct {
	u *upload

	mu     sync.Mutex
	file   io.ReadCloser // nil unless open
	digest hash.Hash
	offset int64
	err    error // what all further reads return
}

func (v *verifier) Read(p []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.err != nil {
		return 0, v.err
	}
	n, err := v.read(p[:min(int64(len(p)), v.u.size-v.offset)])
	switch {
	case err != nil:
		n, v.err = 0, v.u.named(err)
	case v.offset == v.u.size:
		v.err = io.EOF
	}
	if v.err != nil {
		v.release()
	}
	return n, v.err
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
	v.offset += int64(n)
	if errors.Is(err, io.EOF) || v.offset == v.u.size && !bytes.Equal(v.digest.Sum(nil), v.u.sum) {
		return 0, errChanged
	}
	return n, err
}

func (v *verifier) Close() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.err = fs.ErrClosed
	v.release()
	return nil
}

func (v *verifier) release() {
	if v.file != nil {
		_ = v.file.Close() // It was only read.
		v.file = nil
	}
}
