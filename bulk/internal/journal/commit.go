package journal

import "sync"

// fullCommit is the most changes in a commit. In a large file each has pages
// of its own, which take about 16 KiB of heap until they are written.
const fullCommit = 32

// A committer writes changes in order. Those that arrive during one write share
// the next, so workers share the wait for the disk and none waits on a timer, as
// they would with bbolt's Batch. After a failed write it makes no more.
type committer struct {
	write func([]change) error

	mu   sync.Mutex
	open *Commit // takes new changes; nil once it is full or being written
	last *Commit
}

// A Commit is a set of changes that are stored together. Nil has nothing to write.
type Commit struct {
	changes []change
	full    chan struct{}
	done    chan struct{}
	err     error // set before done is closed
}

func (c *committer) add(ch change) *Commit {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = &Commit{full: make(chan struct{}), done: make(chan struct{})}
		go c.writeAfter(c.last, c.open)
		c.last = c.open
	}
	c.open.changes = append(c.open.changes, ch)
	if len(c.open.changes) == fullCommit {
		close(c.open.full)
		c.open = nil
	}
	return c.last
}

func (c *committer) writeAfter(previous, next *Commit) {
	defer close(next.done)
	next.err = previous.Wait()
	c.mu.Lock()
	if c.open == next {
		c.open = nil
	}
	c.mu.Unlock()
	if next.err == nil {
		next.err = c.write(next.changes)
	}
}

// flush waits for every change added so far.
func (c *committer) flush() error {
	c.mu.Lock()
	last := c.last
	c.mu.Unlock()
	return last.Wait()
}

// Wait returns when the changes are stored.
func (c *Commit) Wait() error {
	if c == nil {
		return nil
	}
	<-c.done
	return c.err
}

// KeepPace waits only if the commit is full, so that changes cannot pile up in memory.
func (c *Commit) KeepPace() {
	if c == nil {
		return
	}
	select {
	case <-c.full:
		<-c.done
	default:
	}
}
