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
	// A response of unknown length that passes largeBody claims memory a block at a time. Otherwise
	// many would share the memory in small parts, and only one at a time could finish.
	largeBody = 1 << 20
	block     = 32 << 20
)

var errFull = errors.New("the proxy holds as many bodies as it may")

// A memory counts the bytes of the bodies that the proxy holds.
//
// One response at a time may go over the limit. Otherwise responses that are half read, or
// whose requests fill the memory, would wait for each other for ever.
type memory struct {
	mu        sync.Mutex
	bytes     int64
	overLimit *claim        // the one that may pass maxHeld, if any
	freed     chan struct{} // closed and replaced when a claim that had to wait may now succeed
}

func newMemory() *memory { return &memory{freed: make(chan struct{})} }

// A claim is one body's part of the memory.
type claim struct {
	memory *memory
	bytes  int64
	spare  int64 // the part of bytes that was claimed ahead
}

// grow claims n more bytes if there is room, or if mayPassLimit and no other claim has passed it.
// If it cannot, freed is closed when it is worth trying again.
func (c *claim) grow(n int64, mayPassLimit bool) (ok bool, freed <-chan struct{}) {
	m := c.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	fits := m.bytes+n <= maxHeld || c.bytes+n <= smallBody
	if !fits && mayPassLimit && m.overLimit == nil {
		m.overLimit = c
	}
	if !fits && m.overLimit != c {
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
	if c.bytes >= largeBody && n < block {
		c.spare = block - n
		n = block
	}
	for {
		ok, freed := c.grow(n, true)
		if ok {
			return nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// resize makes the claim n bytes, which are in memory already.
func (c *claim) resize(n int64) {
	m := c.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	wake := n < c.bytes
	m.bytes += n - c.bytes
	c.bytes = n
	c.spare = 0
	if m.overLimit == c && (n == 0 || m.bytes <= maxHeld) {
		m.overLimit = nil
		wake = true
	}
	if wake {
		close(m.freed)
		m.freed = make(chan struct{})
	}
}

func (c *claim) release() { c.resize(0) }

// A claimingReader counts a request's body as it arrives, and fails when there is no room.
type claimingReader struct {
	io.ReadCloser
	claim *claim
}

func (r *claimingReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	ok, _ := r.claim.grow(int64(n), false)
	if !ok && n > 0 {
		return 0, errFull
	}
	return n, err
}
