package freefiletools

import "context"

// A gate admits a few goroutines at a time to work on files, so that thousands
// of calls started together do not run out of file descriptors.
type gate chan struct{}

func newGate() gate { return make(gate, 8) }

// do runs work when there is room, unless ctx ends first.
func (g gate) do(ctx context.Context, work func() error) error {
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
