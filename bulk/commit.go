package bulk

import "sync"

// fullCommit is the most changes in a commit. In a large journal each has pages
// of its own, which take about 16 KiB of heap until they are written.
const fullCommit = 32

type change struct {
	key   string
	entry entry
}

// A committer writes changes in order. Those that arrive during one write share
// the next, so workers share the cost of a sync and none waits on a timer, as
// they would with bbolt's Batch. After a failed write it makes no more.
type committer struct {
	write func([]change) error

	mu   sync.Mutex
	open *commit // takes new changes; nil once it is full or being written
	last *commit
}

// A commit is a set of changes that reach the disk together. Nil has nothing to write.
type commit struct {
	changes []change
	full    chan struct{}
	done    chan struct{}
	err     error // set before done is closed
}

func (c *committer) add(ch change) *commit {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = &commit{full: make(chan struct{}), done: make(chan struct{})}
		go c.writeAfter(c.last, c.open)
		c.last = c.open
	}
	if c.open.changes = append(c.open.changes, ch); len(c.open.changes) == fullCommit {
		close(c.open.full)
		c.open = nil
	}
	return c.last
}

func (c *committer) writeAfter(previous, next *commit) {
	defer close(next.done)
	next.err = previous.wait()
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
	return last.wait()
}

// wait returns when the changes are on disk.
func (c *commit) wait() error {
	if c == nil {
		return nil
	}
	<-c.done
	return c.err
}

// keepPace waits only if the commit is full, so that changes cannot pile up in memory.
func (c *commit) keepPace() {
	if c == nil {
		return
	}
	select {
	case <-c.full:
		<-c.done
	default:
	}
}
