package merge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/atomicfile"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// version is that of both files. docs/formats.md describes them.
const version = 1

// A Base is the sections of a base file.
type Base []*Section

// A Section is the base of one collection of one workspace.
type Section struct {
	Server  string   `json:"server"`
	Clients []string `json:"clients"` // the identities that are known to reach this workspace
	Path    string   `json:"path"`
	Key     string   `json:"key,omitzero"`
	Stamp   string   `json:"export,omitzero"`
	// UnknownAge means that the file came with ids and no base, and has differed from the server since.
	UnknownAge bool `json:"unknown_age,omitzero"`
	// Doubts has the keys of rows whose create may have arrived, each with the id of
	// the record that it may have made, or "" if it was accepted and none is listed.
	Doubts map[string]string `json:"doubts,omitzero"`

	Entries []*Entry `json:"-"`
}

// An Entry is a record and its row, as they were when they last agreed.
type Entry struct {
	Record json.RawMessage `json:"record"`
	// Row has the row's values where they were not the record's, as the server had normalised them.
	Row record.Fields `json:"row,omitzero"`
	// RowID is the id that the row had, if that was not the record's.
	RowID *string `json:"row_id,omitzero"`
	NoRow bool    `json:"no_row,omitzero"` // the file had no row for it at the last sync
	Gone  bool    `json:"gone,omitzero"`   // the server has said that it is deleted

	id, key string // the record's id, and the row's key
}

// ReadBase reads a base file. One that does not exist has no sections.
func ReadBase(file string) (Base, error) {
	data, err := os.ReadFile(file)
	if file == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var b Base
	if err == nil {
		b, err = parseBase(data)
	}
	if errors.Is(err, ErrDamaged) {
		err = fmt.Errorf("%w; put back a sound copy, or remove it to sync with no base", err)
	}
	if err != nil {
		return nil, fmt.Errorf("the base %s: %w", plain.Line(file), err)
	}
	return b, nil
}

func parseBase(data []byte) (b Base, _ error) {
	if bytes.Contains(data, []byte("\r")) { // Git may have changed the line ends.
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	}
	first, body, _ := bytes.Cut(data, []byte("\n"))
	if err := checkVersion(first, "harborkit_base"); err != nil {
		return nil, err
	}
	body = bytes.TrimRight(body, "\n")
	body, last := body[:bytes.LastIndexByte(body, '\n')+1], body[bytes.LastIndexByte(body, '\n')+1:]
	if !bytes.Equal(last, bytes.TrimSpace(checksumLine(body))) {
		return nil, fmt.Errorf("%w: its last line is not the checksum of the rest", ErrDamaged)
	}
	for line := range bytes.Lines(body) {
		var err error
		if len(b) > 0 && bytes.HasPrefix(line, []byte(`{"record":`)) {
			s, e := b[len(b)-1], new(Entry)
			s.Entries, err = append(s.Entries, e), json.Unmarshal(line, e)
		} else {
			s := new(Section)
			b, err = append(b, s), json.Unmarshal(line, s)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
		}
	}
	return b, nil
}

func versionLine(name string) []byte { return fmt.Appendf(nil, "{%q:%d}\n", name, version) }

func checkVersion(line []byte, name string) error {
	var versions map[string]int
	switch _ = json.Unmarshal(line, &versions); { // A line that cannot be read has no version.
	case versions[name] > version:
		return fmt.Errorf("%w, or from a later release: its format is %d, and this release reads %d", ErrDamaged, versions[name], version)
	case versions[name] < 1:
		return fmt.Errorf("%w, or another kind of file: its first line is not %s", ErrDamaged, bytes.TrimSpace(versionLine(name)))
	}
	return nil
}

func checksumLine(body []byte) []byte {
	return fmt.Appendf(nil, "{\"crc\":%d}\n", crc32.ChecksumIEEE(body))
}

// Write replaces the file with b, atomically. A new file is for its owner alone.
func (b Base) Write(file string) error {
	var body bytes.Buffer
	enc := json.NewEncoder(&body)
	enc.SetEscapeHTML(false)
	for _, s := range b {
		_ = enc.Encode(s) // Strings, and JSON that has been parsed, cannot fail.
		for _, e := range s.Entries {
			_ = enc.Encode(e)
		}
	}
	if err := atomicfile.Write(file, 0o600, versionLine("harborkit_base"), body.Bytes(), checksumLine(body.Bytes())); err != nil {
		return fmt.Errorf("saving the base: %w", err)
	}
	return nil
}

// A Workspace is a server, and the identities that are known to reach one workspace there.
type Workspace struct {
	Server  string
	Clients []string
}

func (w Workspace) has(server string, clients ...string) bool {
	return server == w.Server && slices.ContainsFunc(clients, func(c string) bool { return slices.Contains(w.Clients, c) })
}

// Workspaces returns those that b knows at a server.
func (b Base) Workspaces(server string) (all []Workspace) {
	for _, s := range b {
		if s.Server == server && !slices.ContainsFunc(all, func(w Workspace) bool { return w.has(server, s.Clients...) }) {
			all = append(all, Workspace{server, s.Clients})
		}
	}
	return all
}

// Section returns the base of a collection, or else that of its path with another query, or nil.
func (b Base) Section(w Workspace, path string) *Section {
	if i := b.index(w, path); i >= 0 {
		return b[i]
	}
	path, _, _ = strings.Cut(path, "?")
	for _, s := range b {
		if other, _, _ := strings.Cut(s.Path, "?"); other == path && w.has(s.Server, s.Clients...) {
			return s
		}
	}
	return nil
}

func (b Base) index(w Workspace, path string) int {
	return slices.IndexFunc(b, func(s *Section) bool { return s.Path == path && w.has(s.Server, s.Clients...) })
}

// With returns b with a section of a workspace put in, and all of that workspace's under its identities.
func (b Base) With(w Workspace, section *Section) Base {
	section.Server, section.Clients = w.Server, w.Clients
	if i := b.index(w, section.Path); i >= 0 {
		b[i] = section
	} else {
		b = append(b, section)
	}
	for _, s := range b {
		if w.has(s.Server, s.Clients...) {
			s.Clients = w.Clients
		}
	}
	return b
}

// NewSection returns the base of a file that holds just these records.
func NewSection(path, stamp string, records []json.RawMessage) *Section {
	s := &Section{Path: path, Stamp: stamp}
	for _, data := range records {
		s.Entries = append(s.Entries, &Entry{Record: data})
	}
	return s
}

// Records returns those that the file had a row for at the last sync.
func (s *Section) Records() (records []json.RawMessage) {
	for _, e := range s.Entries {
		if !e.NoRow {
			records = append(records, e.Record)
		}
	}
	return records
}

// Differs reports whether the rows of one collection have changed since the section was saved.
// It uses the section up.
func (s *Section) Differs(t *Table) bool {
	neverSynced := s.Key == "" // A sync has seen any emptied cell, and chose to leave its field.
	c := NewCollection(&Rules{Table: *t, IDField: "id", Delete: true, SkipDuplicates: true, ClearEmpty: neverSynced}, s.Path, nil)
	c.Take(c.Index(s.Records()))
	c.SetRows(t.Rows[0])
	c.SetBase(s)
	var p Plan
	var found faults.List
	c.Merge(&p, &found)
	return found.Err() != nil || slices.ContainsFunc(p.Changes, func(ch *Change) bool { return ch.Action != Keep })
}
