package merge

import (
	"encoding/json"
	"maps"
	"slices"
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

// versions returns the section's, oldest first.
func (s *Section) versions() (all []version) {
	_ = json.Unmarshal(s.Versions, &all) // The base's checksum has covered them.
	return all
}

func (s *Section) setVersions(all []version) {
	all = slices.DeleteFunc(all, version.isEmpty)
	s.Versions = nil
	if len(all) > 0 {
		s.Versions, _ = json.Marshal(all[max(0, len(all)-maxVersions):]) // Strings cannot fail.
	}
}

// addVersion appends v, or joins it to the last version if that is of the same sync.
func (s *Section) addVersion(v version) {
	if v.isEmpty() {
		return
	}
	all := s.versions()
	if n := len(all) - 1; n >= 0 && v.Sync != "" && all[n].Sync == v.Sync {
		for id, cells := range all[n].Cells { // The older value is the way back.
			if v.Cells[id] == nil {
				v.Cells[id] = map[string]string{}
			}
			maps.Copy(v.Cells[id], cells)
		}
		maps.Copy(v.Added, all[n].Added)
		v.Removed = append(v.Removed, all[n].Removed...)
		all = all[:n]
	}
	s.setVersions(append(all, v))
}

// dropVersions forgets what syncs have changed in the rows of records that an undo has put back.
func (s *Section) dropVersions(undone []*Write) {
	if s.Versions == nil || undone == nil {
		return
	}
	all := s.versions()
	for i := range all {
		v := &all[i]
		restored := map[string]bool{}
		for _, w := range undone {
			if slices.Contains(w.Undoes, v.Sync) {
				delete(v.Cells, w.Reverses)
				delete(v.Added, w.Reverses)
				restored[w.Key] = true
			}
		}
		v.Removed = slices.DeleteFunc(v.Removed, func(key string) bool { return restored[key] })
	}
	s.setVersions(all)
}
