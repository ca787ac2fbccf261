package callctx

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Err is nil until ctx ends, and then matches both its error and its cause.
func Err(ctx context.Context) error {
	err := ctx.Err()
	if cause := context.Cause(ctx); err != nil && !errors.Is(cause, err) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

// Sleep waits for d, or until ctx ends, and returns [Err].
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return Err(ctx)
}
