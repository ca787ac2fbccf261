package sheet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/harborkit/harborkit/internal/atomicfile"
	"github.com/harborkit/harborkit/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
)

// An Export is a file to edit and sync.
type Export struct {
	// File is a workbook if its name ends in .xlsx, and otherwise JSON Lines.
	File string
	// Path is the collection that the records were listed from.
	Path string
	// Overwrite replaces the file even if it has edits that are not synced.
	Overwrite bool
}

// Save writes the records that client has listed to the file, and their base beside it.
// Each is replaced atomically. If the file has a base already, and that shows edits which
// are not yet synced, the error matches [ErrInvalid] and nothing is written.
func (e Export) Save(client Client, records []json.RawMessage) error {
	path, err := merge.Canonical(client.BaseURL(), e.Path)
	if err != nil {
		return err
	}
	if !e.Overwrite {
		if err := e.checkSynced(); err != nil {
			return err
		}
	}
	data, stamp, err := e.render(records)
	if err != nil {
		return err
	}
	// A new file with an old base is harmless. An old file with a new base would revert others' work.
	if err := atomicfile.Write(e.File, 0o666, data); err != nil {
		return err
	}
	workspace := merge.Workspace{Server: client.BaseURL(), Clients: []string{client.Identity()}}
	return merge.Base{}.With(workspace, merge.NewSection(path, stamp, records)).Write(e.File + baseSuffix)
}

func (e Export) render(records []json.RawMessage) (data []byte, stamp string, _ error) {
	var b bytes.Buffer
	if strings.EqualFold(filepath.Ext(e.File), ".xlsx") {
		err := WriteWorkbook(&b, records)
		return b.Bytes(), stampOf(records), err
	}
	data, err := jsonLines(records)
	return data, "", err
}

func (e Export) checkSynced() error {
	data, err := os.ReadFile(e.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	base, err := merge.ReadBase(e.File + baseSuffix)
	if err != nil {
		return err
	}
	for _, section := range base {
		if exported, _, _ := e.render(section.Records()); !bytes.Equal(data, exported) && isEdited(data, section) {
			return merge.Invalid(plain.Errorf("it has edits that are not synced: sync it first, or discard them with %s", plain.Option("Export.Overwrite")))
		}
	}
	return nil
}

// isEdited reports whether a file differs from its base. One that cannot be read does.
func isEdited(file []byte, base *merge.Section) bool {
	t, err := Read(bytes.NewReader(file), Options{Path: "/", Key: cmp.Or(base.Key, "id")})
	if err != nil {
		return true
	}
	rows, err := (&source{table: t}).Read(base.Records())
	return err != nil || base.Differs(rows)
}
