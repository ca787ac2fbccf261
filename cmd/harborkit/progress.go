package main

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
)

const (
	drawEvery   = 200 * time.Millisecond
	lineEvery   = 30 * time.Second // where there is no bar
	longWait    = 3 * time.Second  // one that gets a line of its own there
	remindEvery = 5 * time.Minute  // of a wait that keeps being renewed
)

// A meter shows progress: as a bar on a terminal, and elsewhere as a line now and then.
type meter struct {
	screen *screen

	mu     sync.Mutex
	latest bulk.Progress

	printed   bulk.Progress // in the last plain line
	printedAt time.Time
}

// show displays what is passed to update, until hide is called. The total may be 0.
func (m *meter) show(total int) (hide func()) {
	m.update(bulk.Progress{Total: total})
	m.printedAt = time.Now()
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		ticks := time.Tick(drawEvery)
		for {
			select {
			case <-done:
				return
			case <-ticks:
				m.draw(time.Now())
			}
		}
	})
	return func() {
		close(done)
		running.Wait()
		m.screen.removeBar()
	}
}

func (m *meter) update(p bulk.Progress) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest = p
}

func (m *meter) draw(now time.Time) {
	m.mu.Lock()
	p := m.latest
	m.mu.Unlock()

	if columns := m.screen.columns(); columns > 0 && p.Total > 0 {
		m.screen.draw(p.Ended(), p.Total, describeProgress(p, now), columns)
		return
	}
	if m.isNews(p, now) {
		m.screen.note("%s", describeProgress(p, now))
		m.printed = p
		m.printedAt = now
	}
}

// isNews reports whether p deserves a line where there is no bar.
func (m *meter) isNews(p bulk.Progress, now time.Time) bool {
	quiet := now.Sub(m.printedAt)
	switch {
	case p.Counts != m.printed.Counts && quiet >= lineEvery:
		return true
	case p.WaitUntil.Sub(now) < longWait:
		return false
	case p.WaitReason != m.printed.WaitReason:
		return true
	case p.WaitUntil.Sub(m.printed.WaitUntil) < longWait:
		return false // It is the same wait.
	}
	renewed := p.WaitReason == harborkit.WaitYield || p.WaitReason == harborkit.WaitBackoff
	return !renewed || quiet >= remindEvery
}

var waitReasons = map[harborkit.WaitReason]string{
	harborkit.WaitSlowdown:    "budget low: waiting",
	harborkit.WaitBudget:      "budget spent: waiting",
	harborkit.WaitRateLimited: "rate limited: waiting",
	harborkit.WaitBackoff:     "waiting for the service",
	harborkit.WaitYield:       "leaving room for others",
	bulk.WaitTurn:             "waiting for another run",
}

// describeProgress gives ASCII text such as "600/700, leaving room for others until 14:03:45, about 1m0s left".
func describeProgress(p bulk.Progress, now time.Time) string {
	var parts []string
	if p.Total > 0 {
		parts = append(parts, fmt.Sprintf("%d/%d", p.Ended(), p.Total))
	}
	if n := p.NotDone(); n > 0 {
		parts = append(parts, fmt.Sprintf("%d not done", n))
	}
	if p.WaitUntil.Sub(now) >= time.Second {
		parts = append(parts, waitReasons[p.WaitReason]+" until "+p.WaitUntil.Local().Format(time.TimeOnly))
	} else if p.WaitReason != "" {
		parts = append(parts, waitReasons[p.WaitReason])
	}
	if left := p.Finish.Sub(now); left >= time.Second {
		parts = append(parts, fmt.Sprintf("about %v left", left.Round(time.Second)))
	}
	return strings.Join(parts, ", ")
}
