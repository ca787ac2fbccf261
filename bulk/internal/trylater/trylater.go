// Package trylater says which failures of a state pass by themselves, for packages bulk and bulk/sheet.
package trylater

import (
	"errors"
	"fmt"

	"github.com/harborkit/harborkit/bulk/internal/journal"
	"github.com/harborkit/harborkit/store"
)

// Err is bulk.ErrTryLater.
var Err = errors.New("try again later")

// Mark makes err match Err if its cause is another run, or a State that cannot be reached.
func Mark(err error) error {
	for _, cause := range []error{journal.ErrBusy, store.ErrBusy, store.ErrTurnLost, store.ErrUnavailable} {
		if errors.Is(err, cause) && !errors.Is(err, Err) {
			return fmt.Errorf("%w: %w", Err, err)
		}
	}
	return err
}
