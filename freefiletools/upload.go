package freefiletools

import (
	"context"
	"errors"
	"fmt"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/form"
)

// An upload is a request that has been checked.
type upload struct {
	path string
	*form.Form
}

func (c *Client) newUpload(ctx context.Context, req Request) (*upload, error) {
	f, err := form.New(req.Fields)
	if err != nil {
		return nil, err
	}
	room := c.maxUpload
	for _, p := range req.Files {
		switch {
		case p.File.load == nil:
			return nil, errors.New("a File is unset: make it with FromPath, FromBytes or FromReader")
		case p.File.name == "":
			return nil, errors.New("a file's name or path is empty")
		}
		file := &form.File{Field: p.Field, Path: p.File.name}
		if err := c.load(ctx, file, p.File, room); err != nil {
			return nil, file.Named(err)
		}
		f.Files = append(f.Files, file)
		room -= file.Size
	}
	return &upload{req.Path, f}, nil
}

// load gives file the content of source, which may take room bytes, and works out its type and digest.
func (c *Client) load(ctx context.Context, file *form.File, source File, room int64) (err error) {
	file.Content, err = source.load(ctx, room)
	switch {
	case errors.Is(err, form.ErrNotRegular):
		return fmt.Errorf("%w; a pipe or a device needs FromReader", err)
	case err != nil:
		return err
	case file.Size == 0:
		return errors.New("it is empty")
	case file.Size > room:
		return tooLarge(c.maxUpload)
	}
	if err := c.disk.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.disk.Release(1)
	return file.Fingerprint()
}

func (u *upload) body() (b harborkit.Body) {
	b.ContentType, b.Length, b.Open = u.Encode()
	return b
}

func tooLarge(limit int64) error {
	err := fmt.Errorf("%w: the files of a request may total %d bytes", harborkit.ErrTooLarge, limit)
	if limit%(1<<20) == 0 {
		return fmt.Errorf("%w (%d MiB)", err, limit>>20)
	}
	return err
}
