package xlsx

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

const maxUnpackedBytes = 1 << 30

// An archive is the parts of a workbook's zip file, by their names in lower case.
type archive map[string]*zip.File

// explain says what an error in reading means for the user.
func explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the file is damaged, or is not an .xlsx workbook (%w): save it again as .xlsx or CSV", err)
}

// errEnough ends a walk early, and is no failure.
var errEnough = errors.New("no more is wanted")

// otherFormats names the spreadsheets that are zip files too, by a part that each has.
var otherFormats = map[string]string{
	"content.xml":        "an OpenDocument spreadsheet (.ods)",
	"index/document.iwa": "a Numbers document",
	"xl/workbook.bin":    "a binary workbook (.xlsb)",
}

// openArchive adds up the parts' sizes before it unpacks any. The zip reader holds each to its word.
func openArchive(data []byte) (archive, error) {
	r, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, explain(err)
	}
	parts, room := archive{}, uint64(maxUnpackedBytes)
	for _, part := range r.File {
		name := strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))
		if format := otherFormats[name]; format != "" {
			return nil, fmt.Errorf("the file is %s: open it, and save it as .xlsx or CSV", format)
		}
		if part.UncompressedSize64 > room {
			return nil, fmt.Errorf("the workbook unpacks to over the limit of %d GiB", maxUnpackedBytes>>30)
		}
		parts[name], room = part, room-part.UncompressedSize64
	}
	return parts, nil
}

// read passes a part's XML to use.
func (a archive) read(name string, use func(*xml.Decoder) error) error {
	part := a[strings.ToLower(name)]
	if part == nil {
		return fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	r, err := part.Open()
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // It is only read.
	return use(xml.NewDecoder(r))
}

// decode fills the struct at v from a small part.
func (a archive) decode(name string, v any) error {
	return a.read(name, func(d *xml.Decoder) error { return d.Decode(v) })
}

// walk streams a large part. It calls start for each element, and end with the text since
// the last tag. It leaves out phonetic guides, which are no part of a cell's text.
func (a archive) walk(name string, start func(xml.StartElement) error, end func(name string, text []byte) error) error {
	return a.read(name, func(d *xml.Decoder) error {
		var text []byte
		for open, started, phonetic := 0, false, false; ; {
			token, err := d.RawToken() // Namespaces vary with the program, so they are not resolved.
			switch token := token.(type) {
			case xml.CharData:
				text = append(text, token...)
			case xml.StartElement:
				open, started, text = open+1, true, text[:0]
				phonetic = phonetic || token.Name.Local == "rPh"
				err = start(token)
			case xml.EndElement:
				if open--; !phonetic && end != nil {
					err = end(token.Name.Local, text)
				}
				phonetic, text = phonetic && token.Name.Local != "rPh", text[:0]
			}
			switch {
			case errors.Is(err, io.EOF) && started && open == 0, errors.Is(err, errEnough):
				return nil
			case err != nil:
				return err
			}
		}
	})
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func isTrue(value string) bool { return value == "1" || value == "true" }

// A relationship leads from one part to another, or to an address outside.
type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:",attr"` // only its last word, such as "worksheet"
	Target string `xml:",attr"` // a part's whole name, or the address of a hyperlink
}

// relationships returns those of a part, or for "" of the archive, by their ids.
func (a archive) relationships(part string) (map[string]relationship, error) {
	var file struct{ Relationship []relationship }
	dir, name := path.Split(part)
	if err := a.decode(dir+"_rels/"+name+".rels", &file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	byID := map[string]relationship{}
	for _, r := range file.Relationship {
		switch r.Type = path.Base(r.Type); {
		case r.Type == "hyperlink":
		case path.IsAbs(r.Target):
			r.Target = r.Target[1:]
		default:
			r.Target = path.Join(dir, r.Target)
		}
		byID[r.ID] = r
	}
	return byID, nil
}

// partOfType returns the name of the part of a type that there is one of, or "".
func partOfType(relationships map[string]relationship, typ string) string {
	for _, r := range relationships {
		if r.Type == typ {
			return r.Target
		}
	}
	return ""
}

var escapes = regexp.MustCompile(`(?:_x[[:xdigit:]]{4}_)+`)

// unescape decodes each _xHHHH_, which stands for a unit of UTF-16.
func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapes.ReplaceAllStringFunc(text, func(run string) string {
		var units []uint16
		for ; run != ""; run = run[len("_xHHHH_"):] {
			unit, _ := strconv.ParseUint(run[2:6], 16, 16) // The pattern has checked it.
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}
