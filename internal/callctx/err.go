package callctx

import (
	"context"
	"errors"
	"fmt"
)

// Err is nil until ctx ends, and then matches both its error and its cause.
func Err(ctx context.Context) error {
	err := ctx.Err()
	if cause := context.Cause(ctx); err != nil && !errors.Is(cause, err) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}
