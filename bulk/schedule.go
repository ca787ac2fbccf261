package bulk

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// maxHeld bounds the tasks that wait in memory for an earlier one of their group.
const maxHeld = 1024

// A scheduler runs tasks on a limited number of goroutines. Those of one group
// run one at a time, in order. One goroutine submits them.
type scheduler struct {
	workers *semaphore.Weighted // limits the running goroutines
	held    *semaphore.Weighted // and the waiting tasks
	working atomic.Int64
	running sync.WaitGroup

	mu     sync.Mutex
	groups map[string][]func() // for each group that is running, its waiting tasks
}

func newScheduler(workers int) *scheduler {
	return &scheduler{
		workers: semaphore.NewWeighted(int64(workers)),
		held:    semaphore.NewWeighted(maxHeld),
		groups:  map[string][]func(){},
	}
}

// submit returns once task has started or has joined its group's queue. No task
// overtakes one that waits for a worker, so a single worker keeps all order.
func (s *scheduler) submit(group string, task func()) {
	if group != "" {
		queued := s.enqueue(group, task)
		if queued {
			return
		}
	}
	acquire(s.workers)
	s.working.Add(1)
	s.running.Go(func() {
		for task != nil {
			task()
			task = s.dequeue(group)
		}
		s.working.Add(-1)
		s.workers.Release(1)
	})
}

// acquire waits for one of a semaphore's places. It needs no context, as a stop or a
// cancellation ends the items that hold them.
func acquire(s *semaphore.Weighted) {
	_ = s.Acquire(context.Background(), 1) // It fails only if its context ends.
}

// enqueue queues task if its group is running, and otherwise marks the group as running.
func (s *scheduler) enqueue(group string, task func()) bool {
	acquire(s.held)
	s.mu.Lock()
	defer s.mu.Unlock()
	queue, running := s.groups[group]
	if running {
		queue = append(queue, task)
	} else {
		s.held.Release(1)
	}
	s.groups[group] = queue
	return running
}

// dequeue returns the group's next task, or nil after marking the group as idle.
func (s *scheduler) dequeue(group string) func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue := s.groups[group]
	if len(queue) == 0 {
		delete(s.groups, group)
		return nil
	}
	task := queue[0]
	queue[0] = nil // So that the task can be collected.
	s.groups[group] = queue[1:]
	s.held.Release(1)
	return task
}

// busy returns how many goroutines have a task.
func (s *scheduler) busy() int { return int(s.working.Load()) }

func (s *scheduler) wait() { s.running.Wait() }
