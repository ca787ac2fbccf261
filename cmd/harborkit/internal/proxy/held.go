package proxy

import (
	"context"
	"errors"
	"io"
	"sync"
)

const (
	maxHeld = 256 << 20 // all bodies in memory, taken together
	// smallBody is the size up to which a body is neither refused nor kept waiting,
	// so that large transfers do not stop ordinary calls.
	smallBody = 64 << 10
	// A response of unknown length that passes largeBody claims a lump at a time. Otherwise
	// many would share the memory in small parts, and only one at a time could finish.
	largeBody, lump = 1 << 20, 32 << 20
)

var errFull = errors.New("the proxy holds as many bodies as it may")

// A memory counts the bytes of the bodies that the proxy holds.
type memory struct {
	// overdraft is a lock, whose holder may pass maxHeld. Without it, responses that
	// are half read, or whose requests fill the memory, would wait for each other for ever.
	overdraft chan struct{}

	mu    sync.Mutex
	bytes int64
	freed chan struct{} // closed and replaced when bytes falls
}

func newMemory() *memory {
	return &memory{overdraft: make(chan struct{}, 1), freed: make(chan struct{})}
}

// A claim is one body's part of the memory.
type claim struct {
	memory    *memory
	bytes     int64
	spare     int64 // the part of bytes that was claimed ahead
	overdrawn bool
}

// grow claims n more bytes if there is room. If not, freed is closed when there may be.
func (c *claim) grow(n int64) (ok bool, freed <-chan struct{}) {
	m := c.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.bytes+n > maxHeld && c.bytes+n > smallBody && !c.overdrawn {
		return false, m.freed
	}
	m.bytes += n
	c.bytes += n
	return true, nil
}

// await claims n more bytes, and waits for room. A response cannot be refused, as
// its request has been applied.
func (c *claim) await(ctx context.Context, n int64) error {
	if n <= c.spare {
		c.spare -= n
		return nil
	}
	if c.bytes >= largeBody && n < lump {
		n, c.spare = lump, lump-n
	}
	for {
		ok, freed := c.grow(n)
		if ok {
			return nil
		}
		select {
		case <-freed:
		case c.memory.overdraft <- struct{}{}:
			c.overdrawn = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// settle makes the claim n bytes, which are in memory already.
func (c *claim) settle(n int64) {
	m := c.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.bytes += n - c.bytes; n < c.bytes {
		close(m.freed)
		m.freed = make(chan struct{})
	}
	if c.bytes, c.spare = n, 0; c.overdrawn && (n == 0 || m.bytes <= maxHeld) {
		c.overdrawn = false
		<-m.overdraft
	}
}

func (c *claim) release() { c.settle(0) }

// A claimingReader counts a request's body as it arrives, and fails when there is no room.
type claimingReader struct {
	io.ReadCloser
	claim *claim
}

func (r *claimingReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if ok, _ := r.claim.grow(int64(n)); !ok && n > 0 {
		return 0, errFull
	}
	return n, err
}
