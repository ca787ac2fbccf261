package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// minProgress is the fewest bytes that count as progress, so that a trickle cannot hold a call for ever.
	minProgress = 4 << 10
	// maxRead keeps HTTP/2, which asks for up to 512 KiB at once, from hiding progress.
	maxRead = 32 << 10
)

// A watchdog ends an attempt that has stopped making progress, without cutting
// off one that is only slow. It is safe for concurrent use.
type watchdog struct {
	caller      context.Context
	cancel      context.CancelFunc
	start       time.Time
	idle, limit time.Duration

	mu      sync.Mutex
	timer   *time.Timer
	paused  bool
	stopped bool
	expired bool
	bodyErr error
}

// watch returns a context that ends after idle without progress, or after limit
// in all if that is above zero. The caller must stop the watchdog.
func watch(ctx context.Context, idle, limit time.Duration) (context.Context, *watchdog) {
	w := &watchdog{caller: ctx, start: time.Now(), idle: idle, limit: limit}
	ctx, w.cancel = context.WithCancel(ctx)
	w.timer = time.AfterFunc(w.allowance(0), func() {
		w.mu.Lock()
		w.expired = true
		w.mu.Unlock()
		w.cancel()
	})
	return ctx, w
}

// allowance is how long the attempt may go on from now without progress.
func (w *watchdog) allowance(extra time.Duration) time.Duration {
	d := max(w.idle, w.idle+extra) // Even if the sum overflows.
	if w.limit > 0 {
		d = min(d, w.limit-time.Since(w.start))
	}
	return d
}

// feed records progress, which restarts the timer. This once, it allows extra on top of the usual time.
func (w *watchdog) feed(extra time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped && !w.paused {
		w.timer.Reset(w.allowance(extra))
	}
}

// pause stops the timer for a wait that is not the server's doing. Resuming counts as progress.
func (w *watchdog) pause() (resume func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.paused = true
	w.timer.Stop()
	return func() {
		w.mu.Lock()
		w.paused = false
		w.mu.Unlock()
		w.feed(0)
	}
}

// stop ends the attempt's context, and reports whether it had timed out.
func (w *watchdog) stop() (expired bool) {
	defer w.cancel()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
	return w.expired
}

// ended reports whether the attempt has timed out, or its caller has left.
func (w *watchdog) ended() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.expired || w.caller.Err() != nil
}

// explain replaces err if the watchdog caused it. While the caller's own context
// is alive, the result does not match a context's errors, as net/http's timeouts do.
func (w *watchdog) explain(err error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.expired:
		return fmt.Errorf("timed out after %v", time.Since(w.start).Round(time.Millisecond))
	case w.caller.Err() == nil && errors.Is(err, context.DeadlineExceeded):
		return errors.New(err.Error())
	}
	return err
}

// uploadErr returns why the request's body could not be read, if that happened.
func (w *watchdog) uploadErr() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.bodyErr
}

// bodyFailed records why the request's body could not be read, and returns that.
func (w *watchdog) bodyFailed(err error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bodyErr = err
	return err
}

// progress is a body whose reading feeds the watchdog.
type progress struct {
	dog   *watchdog
	r     io.Reader
	moved int // bytes since the watchdog was last fed
}

func (p *progress) Read(b []byte) (int, error) {
	n, err := p.r.Read(b[:min(len(b), maxRead)])
	p.moved += n
	if p.moved >= minProgress {
		p.moved = 0
		p.dog.feed(0)
	}
	return n, err
}

// upload wraps a request's body, which counts as progress and must give length bytes.
func (w *watchdog) upload(r io.ReadCloser, length int64) io.ReadCloser {
	return &upload{progress: progress{dog: w, r: r}, source: r, length: length, left: length}
}

// An upload is a request's body on its way out.
type upload struct {
	progress
	source       io.Closer
	closed       atomic.Bool
	length, left int64
}

func (u *upload) Close() error {
	u.closed.Store(true)
	return u.source.Close()
}

// Read fails, and withholds the last bytes, if the source fails or is not as
// long as promised, so that a server never takes part of a body for all of it.
func (u *upload) Read(b []byte) (int, error) {
	if u.left == 0 {
		return 0, io.EOF
	}
	n, err := u.progress.Read(b[:min(int64(len(b)), u.left)])
	u.left -= int64(n)
	if u.left == 0 && err == nil {
		err = u.checkEnd()
	}
	switch {
	case err == nil:
		return n, nil
	case u.closed.Load():
		// When a stream breaks, net/http closes the body while it reads on. That is no fault of the source.
		return 0, http.ErrBodyReadAfterClose
	case !errors.Is(err, io.EOF):
		return 0, u.dog.bodyFailed(err)
	case u.left > 0:
		return 0, u.dog.bodyFailed(fmt.Errorf("it ended after %d of %d bytes", u.length-u.left, u.length))
	}
	if u.length >= minProgress {
		// Some of the body is still in the network's buffers, so allow as long again for them to drain.
		u.dog.feed(time.Since(u.dog.start))
	}
	return n, io.EOF
}

// checkEnd returns io.EOF if the source has nothing after the promised length.
func (u *upload) checkEnd() error {
	var more [1]byte
	if _, err := io.ReadFull(u.r, more[:]); err != nil {
		return err
	}
	return fmt.Errorf("it is longer than the %d bytes promised", u.length)
}
