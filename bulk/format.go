package bulk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
)

// The journal's format, which docs/formats.md describes. Every later release must
// read it, and derive the same seeds from it.
const formatVersion = 1

var (
	metaBucket   = []byte("harborkit-bulk")
	itemsBucket  = []byte("items")
	formatKey    = []byte("format")
	headerKey    = []byte("header")
	oldHeaderKey = []byte("old-header") // during a restart
)

// A header says whose work a journal records.
type header struct {
	Client string `json:"client"` // Client.Identity
	Job    string `json:"job"`    // random, and new after a restart
}

type state string

const (
	stateNone    state = ""        // the journal has no entry
	stateSent    state = "sent"    // a write may have been applied
	statePartial state = "partial" // a write was applied, and the item then failed
	stateFailed  state = "failed"  // the item is safe to run again
	stateDone    state = "done"
)

// An entry is what the journal holds for one item.
type entry struct {
	State       state  `json:"state"`
	Fingerprint string `json:"fingerprint,omitzero"` // a digest of Item.Fingerprint
	Edits       int    `json:"edits,omitzero"`       // how often that has changed
	Outage      bool   `json:"outage,omitzero"`      // the item last met a server or network failure
}

// next returns the record, yet without a state, of a run of it that follows r.
func (r entry) next(it Item) entry {
	next := entry{Edits: r.Edits}
	if it.Fingerprint != "" {
		next.Fingerprint = fmt.Sprintf("%x", digestOf(it.Fingerprint))
	}
	if r.State != stateNone && r.Fingerprint != next.Fingerprint {
		next.Edits++
	}
	return next
}

func (r entry) with(s state) entry {
	r.State = s
	return r
}

// seed is the source of the item's event ids. It counts edits, so that undoing
// one does not bring back an id that the server has seen.
func (r entry) seed(job, key string) string {
	return fmt.Sprintf("%s/%d/%s/%s", job, r.Edits, r.Fingerprint, key)
}

// seal encodes v behind a checksum that covers its key too, as bbolt has none for data.
func seal[V header | entry](key []byte, v V) []byte {
	text, _ := json.Marshal(v) // Strings, numbers and booleans cannot fail.
	return append(checksum(key, text), text...)
}

func unseal[V header | entry](key, value []byte) (v V, err error) {
	_, text, _ := bytes.Cut(value, []byte(" "))
	if !bytes.HasPrefix(value, checksum(key, text)) || json.Unmarshal(text, &v) != nil {
		return v, fmt.Errorf("%w: an entry fails its checksum", ErrJournalDamaged)
	}
	return v, nil
}

func checksum(key, text []byte) []byte {
	return fmt.Appendf(nil, "%08x ", crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, text))
}

func decodeEntry(key, value []byte) (entry, error) {
	r, err := unseal[entry](key, value)
	if err != nil {
		return entry{}, err
	}
	switch r.State {
	case stateSent, statePartial, stateFailed, stateDone:
		return r, nil
	}
	return entry{}, fmt.Errorf("%w: an entry has the state %q", ErrJournalDamaged, r.State)
}
