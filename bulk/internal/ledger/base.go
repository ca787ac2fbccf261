package ledger

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
)

// A Base is the sections of all the collections and workspaces that one file is synced with.
type Base struct {
	// Settings say how the file was last read, and where it went.
	Settings json.RawMessage

	name     string
	sections []*section
}

// A section is decoded only as far as its first line until it is needed.
type section struct {
	merge.Section
	// Format1 means that its lines are still those of format 1.
	Format1 bool `json:"format_1,omitzero"`

	lines []byte // its versions and its entries
}

// How the lines begin that are not a section's first.
const (
	settingsPrefix = `{"settings":`
	versionsPrefix = `{"versions":`
	entryPrefix    = `{"record":`
)

func (b *Base) wrap(err error) error {
	remedy := plain.Errorf("put back a sound copy, or remove it: every row that differs from its record is then a conflict, "+
		"and you must give again the options that it remembered, such as %s", plain.Option("Ignore"))
	return fmt.Errorf("the base %s: %w", plain.Line(b.name), withRemedy(err, remedy))
}

func (b *Base) parse(data []byte) error {
	if bytes.Contains(data, []byte("\r")) { // A tool may have changed the line ends.
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	}
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	version, err := baseFormat.check(first)
	if err != nil {
		return err
	}
	rest = bytes.TrimRight(rest, "\n")
	end := bytes.LastIndexByte(rest, '\n') + 1
	body, last := rest[:end], rest[end:]
	if !bytes.Equal(last, bytes.TrimSpace(checksumLine(body))) {
		return fmt.Errorf("%w: its last line is not the checksum of the rest", ErrDamaged)
	}

	offset, sectionStart := 0, 0
	for line := range bytes.Lines(body) {
		offset += len(line)
		switch {
		case hasPrefix(line, settingsPrefix):
			b.Settings = valueOf(line, settingsPrefix)
		case len(b.sections) > 0 && (hasPrefix(line, entryPrefix) || hasPrefix(line, versionsPrefix)):
			b.sections[len(b.sections)-1].lines = body[sectionStart:offset]
		default:
			if err := b.parseSection(line, version); err != nil {
				return fmt.Errorf("%w: %w", ErrDamaged, err)
			}
			sectionStart = offset
		}
	}
	return nil
}

func (b *Base) parseSection(line []byte, version int) error {
	s := new(section)
	b.sections = append(b.sections, s)
	if err := json.Unmarshal(line, s); err != nil || version > 1 {
		return err
	}

	var old struct {
		Doubts map[string]string `json:"doubts"`
	}
	if err := json.Unmarshal(line, &old); err != nil {
		return err
	}
	s.Format1 = true
	s.History = new(merge.Mark) // Any write of the history may be pending.
	for key, suspect := range old.Doubts {
		if s.Holds == nil {
			s.Holds = map[string]merge.Hold{}
		}
		s.Holds[key] = merge.Hold{Why: merge.MayExist, Suspect: suspect}
		if suspect == "" {
			s.Holds[key] = merge.Hold{Why: merge.NeverShown}
		}
	}
	return nil
}

func hasPrefix(line []byte, prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }

// valueOf returns the value of a line that has one field.
func valueOf(line []byte, prefix string) json.RawMessage {
	return bytes.Clone(bytes.TrimSuffix(line[len(prefix):], []byte("}\n")))
}

func checksumLine(body []byte) []byte {
	return fmt.Appendf(nil, "{\"crc\":%d}\n", crc32.ChecksumIEEE(body))
}

// Workspaces returns those that b knows at a server.
func (b *Base) Workspaces(server string) (all []Workspace) {
	for _, s := range b.sections {
		isKnown := slices.ContainsFunc(all, func(w Workspace) bool { return w.Has(server, s.Clients...) })
		if s.Server == server && !isKnown {
			all = append(all, Workspace{server, s.Clients})
		}
	}
	return all
}

// WorkspaceOf returns the workspace that a client is known to reach, or else a new one.
func (b *Base) WorkspaceOf(server, client string) Workspace {
	for _, w := range b.Workspaces(server) {
		if w.Has(server, client) {
			return w
		}
	}
	return Workspace{server, []string{client}}
}

// Paths returns those of a workspace's collections in which the base has a record or a pending write.
func (b *Base) Paths(w Workspace) (paths []string) {
	for _, s := range b.sections {
		if w.Has(s.Server, s.Clients...) && (s.lines != nil || s.History != nil) {
			paths = append(paths, s.Path)
		}
	}
	return paths
}

func (b *Base) index(w Workspace, path string) int {
	return slices.IndexFunc(b.sections, func(s *section) bool { return s.Path == path && w.Has(s.Server, s.Clients...) })
}

// Section returns the base of a collection, or nil.
func (b *Base) Section(w Workspace, path string) (*merge.Section, error) {
	i := b.index(w, path)
	if i < 0 {
		return nil, nil
	}
	stored := b.sections[i]
	s := stored.Section
	for line := range bytes.Lines(stored.lines) {
		if hasPrefix(line, versionsPrefix) {
			s.Versions = valueOf(line, versionsPrefix)
			continue
		}
		e := new(merge.Entry)
		if err := json.Unmarshal(line, e); err != nil {
			return nil, b.wrap(fmt.Errorf("%w: %w", ErrDamaged, err))
		}
		if stored.Format1 {
			e.FromFormat1()
			s.Exported = s.Exported || e.RowID == nil // Its row had the record's id, as an export's do.
		}
		s.Entries = append(s.Entries, e)
	}
	return &s, nil
}

// Put adds or replaces a section of a workspace, and gives all of that workspace's its identities.
func (b *Base) Put(w Workspace, s *merge.Section) {
	var lines bytes.Buffer
	if s.Versions != nil {
		fmt.Fprintf(&lines, "%s%s}\n", versionsPrefix, s.Versions)
	}
	encoder := newEncoder(&lines)
	for _, e := range s.Entries {
		_ = encoder.Encode(e) // Strings, and JSON that has been parsed, cannot fail.
	}
	stored := &section{Section: *s, lines: lines.Bytes()}
	stored.Server = w.Server
	stored.Clients = w.Clients
	if i := b.index(w, s.Path); i >= 0 {
		b.sections[i] = stored
	} else {
		b.sections = append(b.sections, stored)
	}
	for _, other := range b.sections {
		if w.Has(other.Server, other.Clients...) {
			other.Clients = w.Clients
		}
	}
}

// Sections returns all the sections, of any workspace.
func (b *Base) Sections() ([]*merge.Section, error) {
	var all []*merge.Section
	for _, stored := range b.sections {
		s, err := b.Section(Workspace{stored.Server, stored.Clients}, stored.Path)
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

// KeepOnly removes the sections of all other workspaces.
func (b *Base) KeepOnly(w Workspace) {
	b.sections = slices.DeleteFunc(b.sections, func(s *section) bool { return !w.Has(s.Server, s.Clients...) })
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

func (b *Base) encode() []byte {
	data := bytes.NewBuffer(baseFormat.firstLine())
	start := data.Len()
	if b.Settings != nil {
		fmt.Fprintf(data, "%s%s}\n", settingsPrefix, b.Settings)
	}
	for _, s := range b.sections {
		_ = newEncoder(data).Encode(s) // As in Put.
		data.Write(s.lines)
	}
	data.Write(checksumLine(data.Bytes()[start:]))
	return data.Bytes()
}
