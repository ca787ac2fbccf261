package bulk

import "sync"

// maxHeld bounds the tasks that wait in memory for an earlier one of their group.
const maxHeld = 1024

// A scheduler runs tasks on a limited number of goroutines. Those of one group
// run one at a time, in order. One goroutine submits them.
type scheduler struct {
	workers chan struct{} // holds a token for each running goroutine
	held    chan struct{} // and for each waiting task
	running sync.WaitGroup

	mu     sync.Mutex
	groups map[string][]func() // for each group that is running, its waiting tasks
}

func newScheduler(workers int) *scheduler {
	return &scheduler{
		workers: make(chan struct{}, workers),
		held:    make(chan struct{}, maxHeld),
		groups:  map[string][]func(){},
	}
}

// submit returns once task has started or has joined its group's queue. No task
// overtakes one that waits for a worker, so a single worker keeps all order.
func (s *scheduler) submit(group string, task func()) {
	if group != "" && s.enqueue(group, task) {
		return
	}
	s.workers <- struct{}{}
	s.running.Go(func() {
		for ; task != nil; task = s.dequeue(group) {
			task()
		}
		<-s.workers
	})
}

// enqueue queues task if its group is running, and otherwise marks the group as running.
func (s *scheduler) enqueue(group string, task func()) bool {
	s.held <- struct{}{}
	s.mu.Lock()
	defer s.mu.Unlock()
	queue, running := s.groups[group]
	if running {
		queue = append(queue, task)
	} else {
		<-s.held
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
	queue[0], s.groups[group] = nil, queue[1:]
	<-s.held
	return task
}

// busy returns how many goroutines have a task.
func (s *scheduler) busy() int { return len(s.workers) }

func (s *scheduler) wait() { s.running.Wait() }
