// Package watchdog ends an HTTP attempt that has stopped making progress,
// without cutting off one that is only slow.
package watchdog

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
	// step is the least that counts as progress, so that a trickle cannot hold a call for ever.
	step = 4 << 10
	// maxRead keeps HTTP/2, which asks for up to 512 KiB at once, from hiding progress.
	maxRead = 32 << 10
)

// A Watchdog guards one attempt. It is safe for concurrent use.
type Watchdog struct {
	caller      context.Context
	cancel      context.CancelFunc
	start       time.Time
	idle, limit time.Duration
	download    progress

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
	expired bool
	bodyErr error
}

// Start returns a context that ends after idle without progress, or after limit
// in all if that is above zero. The caller must Stop the watchdog.
func Start(ctx context.Context, idle, limit time.Duration) (context.Context, *Watchdog) {
	w := &Watchdog{caller: ctx, start: time.Now(), idle: idle, limit: limit}
	ctx, w.cancel = context.WithCancel(ctx)
	w.timer = time.AfterFunc(w.allowance(0), func() {
		w.mu.Lock()
		w.expired = true
		w.mu.Unlock()
		w.cancel()
	})
	return ctx, w
}

func (w *Watchdog) allowance(extra time.Duration) time.Duration {
	d := max(w.idle, w.idle+extra) // Even if the sum overflows.
	if w.limit > 0 {
		d = min(d, w.limit-time.Since(w.start))
	}
	return d
}

func (w *Watchdog) feed(extra time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.timer.Reset(w.allowance(extra))
	}
}

// Stop ends the attempt's context.
func (w *Watchdog) Stop() {
	w.mu.Lock()
	w.stopped = true
	w.timer.Stop()
	w.mu.Unlock()
	w.cancel()
}

// Explain replaces err if the watchdog caused it. While the caller's own context
// is alive, the result does not match a context's errors, as net/http's timeouts do.
func (w *Watchdog) Explain(err error) error {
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

// BodyErr returns why the request's body could not be read, if that happened.
func (w *Watchdog) BodyErr() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.bodyErr
}

func (w *Watchdog) bodyFailed(err error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bodyErr = err
	return err
}

// Download returns a reader of the answer's body that counts as progress.
func (w *Watchdog) Download(r io.Reader) io.Reader {
	w.download = progress{w: w, r: r}
	return &w.download
}

type progress struct {
	w     *Watchdog
	r     io.Reader
	moved int
}

func (p *progress) Read(b []byte) (int, error) {
	n, err := p.r.Read(b[:min(len(b), maxRead)])
	if p.moved += n; p.moved >= step {
		p.moved = 0
		p.w.feed(0)
	}
	return n, err
}

// Upload opens a request's body, which counts as progress and must give length bytes.
func (w *Watchdog) Upload(open func() (io.ReadCloser, error), length int64) (io.ReadCloser, error) {
	r, err := open()
	if err != nil {
		return nil, w.bodyFailed(err)
	}
	return &upload{progress: progress{w: w, r: r}, source: r, length: length, left: length}, nil
}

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
		var more [1]byte
		if _, err = io.ReadFull(u.r, more[:]); err == nil {
			err = fmt.Errorf("it is longer than the %d bytes promised", u.length)
		}
	}
	switch {
	case err == nil:
		return n, nil
	case u.closed.Load():
		// When a stream breaks, net/http closes the body while it reads on. That is no fault of the source.
		return 0, http.ErrBodyReadAfterClose
	case !errors.Is(err, io.EOF):
		return 0, u.w.bodyFailed(err)
	case u.left > 0:
		return 0, u.w.bodyFailed(fmt.Errorf("it ended after %d of %d bytes", u.length-u.left, u.length))
	}
	if u.length >= step {
		// The network's buffers still hold some, and drain no faster than they filled.
		u.w.feed(time.Since(u.w.start))
	}
	return n, io.EOF
}
