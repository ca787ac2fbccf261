package bulk

import (
	"cmp"
	"maps"
	"slices"

	"github.com/harborkit/harborkit/bulk/internal/journal"
)

// A PastItem is an item that an earlier run did, or may have changed something for. See [Job.Review].
type PastItem struct {
	Key  string
	Note string // its [Item.Note] when it last ran
	Done bool
}

// review shows the journal's items to a [Job.Review], and records those that it names as not done.
func (r *runner) review(choose func([]PastItem) []string) error {
	if choose == nil {
		return nil
	}
	entries, err := r.journal.All()
	if err != nil {
		return err
	}
	byOrder := func(a, b string) int { return cmp.Compare(entries[a].Order, entries[b].Order) }
	var past []PastItem
	for _, key := range slices.SortedFunc(maps.Keys(entries), byOrder) {
		entry := entries[key]
		past = append(past, PastItem{Key: key, Note: entry.Note, Done: entry.Status == journal.Done})
		r.order.Store(entry.Order)
	}
	reopened := map[string]journal.Entry{}
	for _, key := range choose(past) {
		if entry := entries[key]; entry.Status == journal.Done {
			reopened[key] = entry.With(journal.Failed)
		}
	}
	return r.journal.Amend(reopened)
}

// nextEntry returns the entry, with no status yet, for a run of an item that begins now.
func (r *runner) nextEntry(it Item, prior journal.Entry) journal.Entry {
	next := prior.Next(it.Fingerprint)
	if it.Note != "" {
		next.Note = it.Note
		next.Order = r.order.Add(1)
	}
	return next
}
