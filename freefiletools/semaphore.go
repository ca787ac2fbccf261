package freefiletools

import "context"

// A semaphore admits a few goroutines at a time to work on files, so that thousands
// of calls started together do not run out of file descriptors.
type semaphore chan struct{}

func newSemaphore() semaphore { return make(semaphore, 8) }

// do runs work when there is room, unless ctx ends first.
func (g semaphore) do(ctx context.Context, work func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case g <- struct{}{}:
		defer func() { <-g }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}
