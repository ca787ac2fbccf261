package merge

import (
	"encoding/json"
	"time"

	"github.com/harborkit/harborkit/internal/record"
)

// A Section is the base of one collection of one workspace. docs/formats.md describes how it is stored.
type Section struct {
	Server  string   `json:"server"`
	Clients []string `json:"clients"` // the identities that are known to reach this workspace
	Path    string   `json:"path"`
	Key     string   `json:"key,omitzero"` // empty until there has been a sync
	IDField string   `json:"id_field,omitzero"`

	Exported bool   `json:"exported,omitzero"` // so older copies of the file may be around
	Stamp    string `json:"export,omitzero"`   // the mark of the latest export, if that was a workbook

	// Holds keep rows that have no record from being created, by their keys.
	Holds map[string]Hold `json:"holds,omitzero"`
	// Recent has the writes that a listing may not show yet.
	Recent []RecentWrite `json:"recent,omitzero"`
	// History is set while the history has writes that the section may not reflect.
	History *Mark `json:"history,omitzero"`
	// Unfinished is set if the last sync left work to do.
	Unfinished *Unfinished `json:"unfinished,omitzero"`

	// Versions is a list of [version], which stays encoded until the file has edits.
	Versions json.RawMessage `json:"-"`
	Entries  []*Entry        `json:"-"`
}

// A Mark is the place in a history where a run's line begins.
type Mark struct {
	Offset int64  `json:"offset"`
	Run    string `json:"run"`
}

// Unfinished names a sync that a later run with the same rows continues.
type Unfinished struct {
	Sync string `json:"sync"`
	Rows string `json:"rows"` // a digest
}

// A RecentWrite is one that has been confirmed within the time for which a listing may lag.
type RecentWrite struct {
	ID       string        `json:"id"` // of the record
	Action   Action        `json:"action"`
	Replaced record.Fields `json:"replaced,omitzero"` // by an update
	Until    time.Time     `json:"until"`
}

// isMissingFrom reports whether a listing still shows the record as it was before the write.
func (w RecentWrite) isMissingFrom(l *Listing) bool {
	listed := l.byID[w.ID]
	switch w.Action {
	case Create:
		return listed == nil
	case Delete:
		return listed != nil
	}
	if listed == nil {
		return false
	}
	fields := record.Parse(listed.JSON)
	for name, old := range w.Replaced {
		if record.Equal(old, fields[name]) {
			return true
		}
	}
	return false
}

// Records returns those that the file had a row for at the last sync or export.
func (s *Section) Records() (records []json.RawMessage) {
	for _, e := range s.Entries {
		if !e.NoRow {
			records = append(records, e.Record)
		}
	}
	return records
}
