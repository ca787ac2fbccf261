package sheet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/internal/filestate"
	"github.com/harborkit/harborkit/bulk/internal/ledger"
	"github.com/harborkit/harborkit/bulk/internal/trylater"
	"github.com/harborkit/harborkit/internal/plain"
)

// settings are what a base remembers of how its file is read, and where it goes. None of
// them permits a loss. docs/formats.md describes how they are stored.
type settings struct {
	Path         string           `json:"path"`
	Paging       harborkit.Paging `json:"paging,omitzero"`
	Key          string           `json:"key,omitzero"`
	UpdatePath   string           `json:"update_path,omitzero"`
	UpdateMethod string           `json:"update_method,omitzero"`
	IDField      string           `json:"id_field,omitzero"`

	Sheet        string            `json:"sheet,omitzero"`
	Encoding     string            `json:"encoding,omitzero"`
	Columns      map[string]string `json:"columns,omitempty"`
	Ignore       []string          `json:"ignore,omitempty"`
	Omit         []string          `json:"omit,omitempty"`
	WriteOnly    []string          `json:"write_only,omitempty"`
	AcceptStored []string          `json:"accept_stored,omitempty"`

	// Headers are the columns that the file had, by which a renamed one is told from a removed one.
	Headers []string `json:"headers,omitempty"`
}

// BaseOf returns the name of the base that a file has by default. That is empty for
// something that is no file in a folder, such as a pipe or /dev/stdin.
func BaseOf(file string) string {
	isStream := file == "/dev/stdin" || strings.HasPrefix(file, "/dev/fd/") || strings.HasPrefix(file, "/proc/")
	if info, err := os.Stat(file); isStream || err == nil && !info.Mode().IsRegular() {
		return ""
	}
	return file + ".base"
}

// Recall returns the options that a base remembers from the last sync or export of its file:
// the routes, key, paging, sheet, encoding and columns, and the lists of Ignore, Omit,
// WriteOnly and AcceptStored. Add any others to the result, and pass it to [Read].
// A base that does not exist remembers nothing. The state is nil for local files.
func Recall(ctx context.Context, state bulk.State, base string) (Options, error) {
	b, err := newLedger(state, nil, base).ReadBase(ctx)
	if err != nil {
		return Options{}, trylater.Mark(err)
	}
	s, err := settingsOf(b)
	opts := s.options()
	opts.Base = base
	opts.State = state
	return opts, err
}

func newLedger(state bulk.State, client harborkit.Doer, base string) ledger.Ledger {
	return ledger.Ledger{State: filestate.Or(state, client, ""), Name: base}
}

func settingsOf(b *ledger.Base) (s settings, _ error) {
	if b.Settings == nil {
		return s, nil
	}
	if err := json.Unmarshal(b.Settings, &s); err != nil {
		return s, fmt.Errorf("the settings in the base: %w: %w", bulk.ErrBaseDamaged, err)
	}
	return s, nil
}

func (s settings) options() Options {
	return Options{
		Path: s.Path, Paging: s.Paging, Key: s.Key, UpdatePath: s.UpdatePath, UpdateMethod: s.UpdateMethod, IDField: s.IDField,
		Sheet: s.Sheet, Encoding: s.Encoding, Columns: s.Columns,
		Ignore: s.Ignore, Omit: s.Omit, WriteOnly: s.WriteOnly, AcceptStored: s.AcceptStored,
		recalled: s,
	}
}

func (s settings) encode() json.RawMessage {
	line, _ := plain.JSONLine(s) // Strings cannot fail.
	return bytes.TrimSpace(line)
}

// fieldsOf returns some columns' names, and the fields that Columns maps any of them to.
func (s settings) fieldsOf(names []string) []string {
	all := slices.Clone(names)
	for _, header := range slices.Sorted(maps.Keys(s.Columns)) {
		field := parseHeader(s.Columns[header]).name
		if hasColumn(names, header) && !hasColumn(all, field) {
			all = append(all, field)
		}
	}
	return all
}

// namedColumns returns those that the settings treat in a way of their own, and that a file must therefore have.
func (s settings) namedColumns() []string {
	return slices.Concat(slices.Collect(maps.Keys(s.Columns)), s.Ignore, s.WriteOnly)
}

// hasColumn reports whether one of some headers names a column, whatever its type and letter case.
func hasColumn(headers []string, column string) bool {
	name := parseHeader(column).name
	return slices.ContainsFunc(headers, func(header string) bool { return strings.EqualFold(parseHeader(header).name, name) })
}
