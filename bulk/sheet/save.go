package sheet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/internal/engine"
	"github.com/harborkit/harborkit/bulk/internal/ledger"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/bulk/internal/trylater"
	"github.com/harborkit/harborkit/internal/atomicfile"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// An Export is a file to edit and sync.
type Export struct {
	// File is a workbook if its name ends in .xlsx, and otherwise JSON Lines.
	File string
	// Path is the collection that the records were listed from, and Paging how. The base remembers both.
	Path   string
	Paging harborkit.Paging
	// Base and State are as in [Options].
	Base  string
	State bulk.State
	// Overwrite replaces the file even if that loses something which it holds.
	Overwrite bool
}

// Save writes the records that client has listed to the file, and then their base. Each is
// replaced atomically.
//
// A file that exists is replaced only if its base shows that all which it holds can be made
// again: no edit that is not synced, no column of notes, no other sheet, no formula. Otherwise
// the error matches [ErrInvalid], and nothing is written. While a sync of the path is running,
// or the State cannot be reached, the error is [bulk.ErrTryLater].
func (e Export) Save(client Client, records []json.RawMessage) error {
	return trylater.Mark(e.save(context.Background(), client, records))
}

func (e Export) save(ctx context.Context, client Client, records []json.RawMessage) error {
	if e.State != nil && e.Base == "" {
		return merge.Invalid(errNoBaseName)
	}
	path, err := merge.Canonical(client.BaseURL(), e.Path)
	if err != nil {
		return err
	}
	data, stamp, err := e.render(records)
	if err != nil {
		return err
	}
	l := newLedger(e.State, client, cmp.Or(e.Base, BaseOf(e.File)))
	turn, unlock, err := engine.Lock(ctx, client, e.Path, l)
	if err != nil {
		return err
	}
	defer unlock()

	base, err := l.ReadBase(ctx)
	if err != nil {
		return err
	}
	remembered, err := settingsOf(base)
	if err != nil {
		return err
	}
	workspace := base.WorkspaceOf(client.BaseURL(), client.Identity())
	earlier, err := base.Section(workspace, path)
	if err != nil {
		return err
	}
	if err := e.checkReplaceable(data, base, earlier, client.BaseURL()); err != nil {
		return err
	}

	// A new file with an old base is harmless. An old file with a new base would revert others' work.
	if err := atomicfile.Write(e.File, 0o666, data); err != nil {
		return err
	}
	section := merge.Export(earlier, path, stamp, records)
	return l.UpdateBase(ctx, turn, func(base *ledger.Base) {
		base.KeepOnly(workspace)
		base.Put(workspace, section)
		base.Settings = e.settings(remembered, records).encode()
	})
}

func (e Export) render(records []json.RawMessage) (data []byte, stamp string, _ error) {
	if !strings.EqualFold(filepath.Ext(e.File), ".xlsx") {
		data, err := jsonLines(records)
		return data, "", err
	}
	var workbook bytes.Buffer
	err := WriteWorkbook(&workbook, records)
	return workbook.Bytes(), stampOf(records), err
}

// settings returns the remembered ones that still hold for the new file.
func (e Export) settings(s settings, records []json.RawMessage) settings {
	if route.WithoutQuery(s.Path) != route.WithoutQuery(e.Path) {
		s.UpdatePath = ""
	}
	s.Path = e.Path
	s.Paging = e.Paging
	// An export's headers are the fields' own names.
	s.Ignore = s.fieldsOf(s.Ignore)
	s.WriteOnly = s.fieldsOf(s.WriteOnly)
	s.AcceptStored = s.fieldsOf(s.AcceptStored)
	s.Sheet = ""
	s.Encoding = ""
	s.Columns = nil
	fields := record.Fields{}
	for _, data := range records {
		maps.Copy(fields, record.Parse(data))
	}
	s.Headers = record.Names(fields)
	return s
}

// checkReplaceable fails unless replacing the file with data would lose nothing. Own is
// the base of the collection that is being exported, if it has one.
func (e Export) checkReplaceable(data []byte, base *ledger.Base, own *merge.Section, server string) error {
	if e.Overwrite {
		return nil
	}
	file, err := os.ReadFile(e.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || len(file) == 0 || bytes.Equal(file, data) {
		return err
	}

	loss := errors.New("no base shows that what it holds is on the server")
	if own != nil {
		loss = e.wouldLose(file, base, own)
	}
	if loss == nil {
		return nil
	}

	sections, err := base.Sections() // The file may have come from another path, or under another key.
	if err != nil {
		return err
	}
	for _, s := range sections {
		isOwn := own != nil && s.Server == own.Server && s.Path == own.Path && slices.Equal(s.Clients, own.Clients)
		if isOwn || s.Server != server && !s.Exported {
			continue
		}
		otherLoss := e.wouldLose(file, base, s)
		if otherLoss == nil {
			return nil
		}
		if own == nil {
			loss = otherLoss
		}
	}
	return merge.Invalid(plain.Errorf("%w. Save to another name, or first sync what belongs on the server, or discard what it holds with %s",
		loss, plain.Option("Export.Overwrite")))
}

// wouldLose names something that a file holds, and that a section does not show to be on the server.
func (e Export) wouldLose(file []byte, base *ledger.Base, section *merge.Section) error {
	if exported, _, _ := e.render(section.Records()); bytes.Equal(file, exported) {
		return nil
	}
	s, _ := settingsOf(base) // Save has checked them.
	// Every column is read, as one that a sync ignores or hides is on no server.
	opts := Options{Path: "/", IDField: section.IDField, Sheet: s.Sheet, Encoding: s.Encoding, Columns: s.Columns, recalled: s}
	opts.Key = cmp.Or(section.Key, opts.idField())
	t, err := Read(bytes.NewReader(file), opts)
	if err != nil {
		return fmt.Errorf("it is not synced as it is now, and cannot be compared with its base (%w)", err)
	}
	if extras := t.extras(); extras != nil {
		return fmt.Errorf("it has %s, which no export can make again", strings.Join(extras, ", and "))
	}
	table, err := (&source{table: t}).Read(section.Records())
	if err == nil {
		c := merge.NewCollection(&merge.Rules{Table: *table, IDField: opts.idField()}, section.Path, nil)
		c.Rows = table.Rows[0]
		c.SetBase(section)
		err = merge.Unsynced(c)
	}
	if err != nil {
		return fmt.Errorf("it has edits that are not synced: %w", err)
	}
	return nil
}
