package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/harborkit/harborkit/bulk/internal/merge"
)

// A History is the runs that have been read, in the order in which they began.
type History struct {
	runs      []*Run
	wholeFrom int64 // a write before this offset has been read without its records
}

// A Sync is a run, together with the later runs that had the same rows and finished its work.
type Sync struct {
	ID   string
	Runs []*Run
	// Undos are the runs that have reversed it, in whole or in part.
	Undos []*Run
}

// nameSyncs tells each write which sync it is part of, or which it undoes.
func (h *History) nameSyncs() {
	parts := map[string][]*Run{} // the runs of format 1 that share an id
	for _, run := range h.runs {
		switch {
		case !run.format1:
		case run.Undoes != "":
			run.Reverses = []string{}
			for _, part := range parts[run.Undoes] {
				run.Reverses = append(run.Reverses, part.Sync)
			}
		default:
			run.Sync = syncOfFormat1(run, parts[run.ID])
			parts[run.ID] = append(parts[run.ID], run)
		}
		for _, w := range run.Writes {
			w.Sync = run.Sync
			w.Undoes = run.Reverses
		}
	}
}

// syncOfFormat1 names the sync of a run that an earlier release recorded. That gave a run the
// id of any unfinished one before it, whatever its rows. It is taken for the same sync only if
// it began within an hour, and wrote to none of the records that the earlier ones had.
func syncOfFormat1(run *Run, earlier []*Run) string {
	if earlier == nil {
		return run.ID
	}
	last := earlier[len(earlier)-1]
	lastActive := last.Time
	written := map[string]bool{}
	for _, part := range earlier {
		for _, w := range part.Writes {
			written[w.Key] = written[w.Key] || w.State == merge.Applied
			lastActive = w.Time
		}
	}
	writesAgain := slices.ContainsFunc(run.Writes, func(w *merge.Write) bool { return written[w.Key] })
	if writesAgain || run.Time.Sub(lastActive) > time.Hour {
		return fmt.Sprintf("%s-%d", run.ID, len(earlier)+1)
	}
	return last.Sync
}

// Pending returns the whole writes at a path whose effect its base may lack: those that were never
// settled and, if the base has a mark, those after it.
func (h *History) Pending(path string, mark *merge.Mark) (pending []*merge.Write) {
	isValid := mark != nil && slices.ContainsFunc(h.runs, func(run *Run) bool { return run.ID == mark.Run })
	for _, run := range h.runs {
		for i, w := range run.Writes {
			isAfterMark := isValid && run.offsets[i] >= mark.Offset && w.State != merge.NotApplied
			if w.Path == path && run.offsets[i] >= h.wholeFrom && (!w.Settled || isAfterMark) {
				pending = append(pending, w)
			}
		}
	}
	return pending
}

// Syncs returns those that may have changed something, or that have been undone.
func (h *History) Syncs() (syncs []*Sync) {
	byID := map[string]*Sync{}
	for _, run := range h.runs {
		for _, id := range run.Reverses {
			if sync := byID[id]; sync != nil {
				sync.Undos = append(sync.Undos, run)
			}
		}
		if run.Sync == "" {
			continue
		}
		if byID[run.Sync] == nil {
			byID[run.Sync] = &Sync{ID: run.Sync}
			syncs = append(syncs, byID[run.Sync])
		}
		byID[run.Sync].Runs = append(byID[run.Sync].Runs, run)
	}
	return slices.DeleteFunc(syncs, func(s *Sync) bool { return s.Undos == nil && !slices.ContainsFunc(s.Runs, (*Run).mayHaveWritten) })
}

// Find returns the sync with an id, in any letter case, or nil.
func (h *History) Find(id string) *Sync {
	for _, sync := range h.Syncs() {
		if strings.EqualFold(sync.ID, id) {
			return sync
		}
	}
	return nil
}

// Since returns a sync and all that have run after it began.
func (h *History) Since(first *Sync) []*Sync {
	return slices.DeleteFunc(h.Syncs(), func(s *Sync) bool { return s.Runs[len(s.Runs)-1].offset < first.Runs[0].offset })
}

// Last returns what a plain undo is about: the last sync that wrote anything or, if an undo
// has come after that, the syncs of that undo.
func (h *History) Last() []*Sync {
	for _, run := range slices.Backward(h.runs) {
		if run.Reverses != nil || run.mayHaveWritten() {
			return slices.DeleteFunc(h.Syncs(), func(s *Sync) bool { return s.ID != run.Sync && !slices.Contains(run.Reverses, s.ID) })
		}
	}
	return nil
}

// Runs returns those of some syncs, in order.
func (h *History) Runs(syncs []*Sync) []*Run {
	return slices.DeleteFunc(slices.Clone(h.runs), func(run *Run) bool {
		return !slices.ContainsFunc(syncs, func(s *Sync) bool { return s.ID == run.Sync })
	})
}

// Undos returns every undo, in order.
func (h *History) Undos() (undos []merge.PastUndo) {
	for _, run := range h.runs {
		if run.Reverses != nil {
			undos = append(undos, merge.PastUndo{Syncs: run.Reverses, Writes: run.Writes, Todo: run.Todo, Ended: run.Ended, Complete: run.Complete})
		}
	}
	return undos
}

// IsUndone reports whether an undo of the sync has left nothing to do. An earlier release
// recorded only that an undo had reached its end.
func (s *Sync) IsUndone() bool {
	return slices.ContainsFunc(s.Undos, func(run *Run) bool { return run.Complete || run.format1 && run.Ended })
}

// Writes returns those that may have been applied, in order.
func (s *Sync) Writes() (writes []*merge.Write) {
	for _, run := range s.Runs {
		writes = append(writes, run.Writes...)
	}
	return slices.DeleteFunc(writes, func(w *merge.Write) bool { return w.State == merge.NotApplied })
}

// Counts returns the number of records that the sync has created, updated and deleted.
func (s *Sync) Counts() map[merge.Action]int {
	counts := map[merge.Action]int{}
	seen := map[[3]string]bool{}
	for _, w := range s.Writes() {
		if change := [3]string{string(w.Action), w.Path, w.Key}; !seen[change] {
			seen[change] = true
			counts[w.Action]++
		}
	}
	return counts
}
