package xlsx

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
)

// An archive is a workbook's zip file, and a count of what has been read from it.
type archive struct {
	parts    map[string]*zip.File // by their names in lower case
	elements int                  // of XML
	kept     grid.Tally           // the shared strings, names and addresses that are held in memory
}

// otherFormats names the spreadsheets that are zip files too, by a part that each has.
var otherFormats = map[string]string{
	"content.xml":        "an OpenDocument spreadsheet (.ods)",
	"index/document.iwa": "a Numbers document",
	"xl/workbook.bin":    "a binary workbook (.xlsb)",
}

// openArchive adds up the sizes that the parts declare, before it unpacks any. The zip
// reader fails on a part that turns out to be larger.
func openArchive(data []byte) (*archive, error) {
	const directoryEntry = "PK\x01\x02" // The zip reader would load any number of them.
	if bytes.Count(data, []byte(directoryEntry)) > maxParts {
		return nil, errTooManyParts
	}
	r, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, explain(err)
	}
	a := &archive{parts: map[string]*zip.File{}}
	room := uint64(maxUnpackedBytes)
	for _, part := range r.File {
		name := strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))
		if format := otherFormats[name]; format != "" {
			return nil, fmt.Errorf("the file is %s: open it, and save it as .xlsx or CSV", format)
		}
		if part.UncompressedSize64 > room {
			return nil, errUnpackedTooLarge
		}
		room -= part.UncompressedSize64
		a.parts[name] = part
	}
	return a, nil
}

// explain says what an error in reading means: unless it names a limit, the file is damaged.
func explain(err error) error {
	if err == nil || errors.As(err, new(grid.LimitError)) {
		return err
	}
	return fmt.Errorf("the file is damaged, or is not an .xlsx workbook (%w): save it again as .xlsx or CSV", err)
}

func (a *archive) has(part string) bool { return a.parts[strings.ToLower(part)] != nil }

// errEnough is what a visitor returns to end a walk early, with no error.
var errEnough = errors.New("no more is wanted")

// A visitor is told of each element of a part. Either function may be nil.
type visitor struct {
	start func(e element) error
	// end gets the text since the last tag, which is valid only during the call.
	end func(name string, text []byte) error
}

// walk streams a part's XML to a visitor.
func (a *archive) walk(part string, v visitor) error {
	if !a.has(part) {
		return fmt.Errorf("%s: %w", part, fs.ErrNotExist)
	}
	r, err := a.parts[strings.ToLower(part)].Open()
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // It is only read.

	w := walker{visitor: v, elements: &a.elements}
	err = w.run(r)
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// A relationship leads from one part to another, or to an address outside.
type relationship struct {
	typ    string // only its last word, such as "worksheet"
	target string // a part's whole name, or the address of a hyperlink
}

// relationships returns those of a part, or for "" those of the archive, by their ids.
func (a *archive) relationships(part string) (map[string]relationship, error) {
	dir, name := path.Split(part)
	list := dir + "_rels/" + name + ".rels"
	byID := map[string]relationship{}
	if !a.has(list) {
		return byID, nil
	}
	count := 0
	err := a.walk(list, visitor{start: func(e element) error {
		if e.name != "Relationship" {
			return nil
		}
		count++
		if count > maxListLength {
			return errTooManyAreas // Only links come in such numbers.
		}
		id := e.attribute("Id")
		r := newRelationship(dir, e.attribute("Type"), e.attribute("Target"))
		byID[id] = r
		return a.kept.AddText(len(id) + len(r.typ) + len(r.target))
	}})
	return byID, err
}

// newRelationship resolves a target against the folder of the part that names it.
func newRelationship(dir, typ, target string) relationship {
	r := relationship{typ: strings.Clone(path.Base(typ)), target: target}
	switch {
	case r.typ == "hyperlink":
	case path.IsAbs(target):
		r.target = target[1:]
	default:
		r.target = path.Join(dir, target)
	}
	return r
}

// partOfType returns the name of a part that has one of the types, or "".
func partOfType(relationships map[string]relationship, types ...string) string {
	for _, r := range relationships {
		if slices.Contains(types, r.typ) {
			return r.target
		}
	}
	return ""
}
