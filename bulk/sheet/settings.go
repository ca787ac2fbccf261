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
	"unicode/utf8"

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
	opts.Base, opts.State = base, state
	return opts, err
}

// Recalling is for a caller who cannot build on the result of [Recall], as a command's flags
// are set before its base is known, and who has copied what it wants from that into o. It returns
// o with their Base and State. Like them, it lets the file lack a column that they name.
func (o Options) Recalling(recalled Options) Options {
	o.Base, o.State, o.recalled = recalled.Base, recalled.State, recalled.recalled
	return o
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

func (t *Table) settings() settings {
	o := t.opts
	return settings{
		Path: o.Path, Paging: o.Paging, Key: o.Key, UpdatePath: o.UpdatePath, UpdateMethod: o.UpdateMethod, IDField: o.IDField,
		Sheet: o.Sheet, Encoding: o.Encoding, Columns: o.Columns,
		Ignore: o.Ignore, Omit: o.Omit, WriteOnly: o.WriteOnly, AcceptStored: o.AcceptStored,
		Headers: t.headers(),
	}
}

func (s settings) encode() json.RawMessage {
	line, _ := plain.JSONLine(s) // Strings cannot fail.
	return bytes.TrimSpace(line)
}

// headers returns the names of the file's columns, as it spells them.
func (t *Table) headers() (names []string) {
	for _, c := range t.columns {
		if c.header != "" {
			names = append(names, parseHeader(c.header).name)
		}
	}
	return names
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

// checkLacking decides about a column that an option names, and that the file lacks. One that
// is remembered may have been removed. But if a new column has come at the same time, and no
// option names that, it could be the same private one under another name.
func (t *Table) checkLacking(name string, option plain.Option) error {
	lacking := plain.Errorf("the file has no column %s, which %s names", plain.Quote(name), option)
	recalled := t.opts.recalled
	if !slices.Contains(recalled.namedColumns(), name) {
		return lacking
	}
	if !hasColumn(recalled.Headers, name) { // It was already gone at the last sync.
		return nil
	}
	known := slices.Concat(recalled.Headers, t.settings().namedColumns())
	for _, header := range t.headers() {
		if !hasColumn(known, header) {
			return plain.Errorf("%w from an earlier sync, and it has a new column %s: name that too if it needs the same, and otherwise drop the old name with %s",
				lacking, plain.Quote(header), optionForget)
		}
	}
	return nil
}

// optionForget is how a remembered option is dropped. The command shows its flag in place of these words.
const optionForget plain.Option = "a change to the recalled options"

// checkEncoding refuses a remembered encoding for a file that has since been saved as UTF-8.
// Nearly any bytes are valid in the others, so its text would be garbled in silence.
func (o *Options) checkEncoding(data []byte) error {
	isRecalled := o.Encoding != "" && o.Encoding == o.recalled.Encoding
	isUTF8 := utf8.Valid(data) && utf8.RuneCount(data) < len(data)
	if !isRecalled || !isUTF8 {
		return nil
	}
	asNamed, _ := decodeText(data, o.Encoding) // A failure gives no text.
	asUTF8, _ := decodeText(data, "")
	if asNamed == asUTF8 {
		return nil
	}
	return plain.Errorf("the file was %s at its last sync, and now looks like UTF-8: if it is, set %s to utf-8", plain.Line(o.Encoding), plain.Option("Options.Encoding"))
}
