package filestate

import (
	"iter"
	"time"
)

// A ledger records the turns of one name, by their scope.
type ledger map[string]*tally

// A tally records the turns of one name and scope.
type tally struct {
	Turns int64 `json:"turns"`
	// Open means that the last turn has not been unlocked.
	Open bool `json:"open,omitzero"`
	// Abandoned is the latest time at which a turn that was never unlocked may have been alive.
	Abandoned time.Time `json:"abandoned,omitzero"`
}

// rivals yields the tallies of the scopes that cannot have a turn together with scope, its own included.
func (l ledger) rivals(scope string) iter.Seq2[string, *tally] {
	return func(yield func(string, *tally) bool) {
		for other, t := range l {
			isRival := scope == "" || other == "" || other == scope
			if isRival && !yield(other, t) {
				return
			}
		}
	}
}

// begin records a new turn, and returns its number and what its rivals abandoned.
func (l ledger) begin(scope string) grant {
	if l[scope] == nil {
		l[scope] = new(tally)
	}
	l[scope].Turns++
	l[scope].Open = true

	var g grant
	for _, rival := range l.rivals(scope) {
		g.number += rival.Turns
		if rival.Abandoned.After(g.abandoned) {
			g.abandoned = rival.Abandoned
		}
	}
	return g
}
