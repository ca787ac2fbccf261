package bulk

import (
	"context"
	"iter"
)

// untilStopped yields what records does, but ends with ErrStopped as soon as stop is closed.
// records may be in a long wait under a context that is not ours to cancel, so it runs on a
// goroutine of its own, and after a stop is left to end when it next yields.
func untilStopped[T any](records iter.Seq2[T, error], stop <-chan struct{}) iter.Seq2[T, error] {
	if stop == nil || records == nil {
		return records
	}
	type pair struct {
		record T
		err    error
	}
	return func(yield func(T, error) bool) {
		pairs := make(chan pair, 1)
		more := make(chan bool, 1)
		defer close(more)
		go func() {
			defer close(pairs)
			records(func(record T, err error) bool {
				pairs <- pair{record, err}
				return <-more
			})
		}()
		wanted := true
		for {
			select {
			case p, ok := <-pairs:
				if !ok {
					return
				}
				wanted = yield(p.record, p.err)
				more <- wanted
			case <-stop:
				if wanted {
					yield(*new(T), ErrStopped)
				}
				return
			}
		}
	}
}

// cancelAtStop returns a context that ends with ErrStopped when stop is closed. It is for reads and waits.
func cancelAtStop(ctx context.Context, stop <-chan struct{}) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	select {
	case <-stop:
		cancel(ErrStopped)
	default:
	}
	go func() {
		select {
		case <-stop:
			cancel(ErrStopped)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
