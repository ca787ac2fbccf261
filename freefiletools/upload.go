package freefiletools

import (
	"fmt"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/form"
)

// An upload is a request that has been checked.
type upload struct {
	path string
	*form.Form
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
