package journal

import (
	"crypto/sha256"
	"fmt"
)

// formatVersion is that of the file and of the log. Every later release must read
// both, and derive the same seeds from them.
const formatVersion = 1

// A header says whose work a journal records.
type header struct {
	Client string `json:"client"` // the client's identity
	Job    string `json:"job"`    // random, and new after a restart
}

// A Status says how far an item has got.
type Status string

// The statuses.
const (
	None    Status = ""        // the journal has no entry
	Sent    Status = "sent"    // a write may have been applied
	Partial Status = "partial" // a write was applied, and the item then failed
	Failed  Status = "failed"  // the item is safe to run again
	Done    Status = "done"
)

// An Entry is what the journal holds for one item.
type Entry struct {
	Status      Status `json:"state"`
	Fingerprint string `json:"fingerprint,omitzero"` // a digest of the item's
	Edits       int    `json:"edits,omitzero"`       // how often that has changed
	Outage      bool   `json:"outage,omitzero"`      // the item last met a server or network failure

	Note  string `json:"note,omitzero"`  // the item's
	Order int64  `json:"order,omitzero"` // counts up as items with a note run
}

// Next returns the entry, with no status yet, for a new run of the item, which now has this fingerprint.
func (e Entry) Next(fingerprint string) Entry {
	next := Entry{Edits: e.Edits}
	if fingerprint != "" {
		sum := sha256.Sum256([]byte(fingerprint))
		next.Fingerprint = fmt.Sprintf("%x", sum[:16])
	}
	if e.Status != None && e.Fingerprint != next.Fingerprint {
		next.Edits++
	}
	return next
}

// With returns e with another status.
func (e Entry) With(s Status) Entry {
	e.Status = s
	return e
}

// tookEffect reports whether the item is done, or may have changed something.
func (e Entry) tookEffect() bool { return e.Status != None && e.Status != Failed }

// validate checks an entry that was read from storage.
func (e Entry) validate() error {
	switch e.Status {
	case Sent, Partial, Failed, Done:
		return nil
	}
	return fmt.Errorf("%w: an entry has the state %q", ErrDamaged, e.Status)
}

func laterFormat(version int) error {
	return fmt.Errorf("%w: its format is %d, and this release reads %d", ErrVersion, version, formatVersion)
}
