package xlsx

import (
	"encoding/xml"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harborkit/harborkit/bulk/sheet/internal/grid"
	"github.com/harborkit/harborkit/internal/plain"
)

// An element is a start tag. Names lack their namespaces, which vary with the program.
type element struct {
	name, parent string
	attributes   []xml.Attr
}

func (e element) attribute(name string) string {
	for _, a := range e.attributes {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// flag returns an attribute that is true or false.
func (e element) flag(name string) bool {
	value, _ := strconv.ParseBool(strings.TrimSpace(e.attribute(name))) // An absent one is false.
	return value
}

// A walker reads one part for a visitor, and holds it to the limits on XML.
type walker struct {
	visitor
	elements *int // the archive's count

	open   []string // the names of the elements that have yet to end
	text   []byte   // since the last tag
	isDone bool     // the outermost element has ended
}

func (w *walker) run(part io.Reader) error {
	// A part is in UTF-8, or in UTF-16 with a byte order mark. So the encoding that it declares needs no work.
	input := &io.LimitedReader{R: transform.NewReader(part, unicode.BOMOverride(transform.Nop))}
	decoder := xml.NewDecoder(input)
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }

	for !w.isDone {
		input.N = maxTokenBytes
		token, err := decoder.RawToken()
		if input.N == 0 {
			return grid.ErrCellTooLong
		}
		if err != nil {
			return err
		}
		if err := w.take(token); err != nil {
			return err
		}
	}
	_, err := io.Copy(io.Discard, part) // At its end, the zip reader checks its checksum.
	return err
}

func (w *walker) take(token xml.Token) error {
	switch token := token.(type) {
	case xml.StartElement:
		return w.startElement(token)
	case xml.EndElement:
		return w.endElement(token.Name.Local)
	case xml.CharData:
		w.text = append(w.text, token...)
		if len(w.text) > maxTokenBytes {
			return grid.ErrCellTooLong
		}
	}
	return nil
}

func (w *walker) startElement(token xml.StartElement) error {
	e := element{name: token.Name.Local, parent: w.innermost(), attributes: token.Attr}
	w.open = append(w.open, e.name)
	w.text = w.text[:0]
	*w.elements++
	switch {
	case len(w.open) > grid.MaxDepth:
		return errXMLTooDeep
	case *w.elements > maxElements:
		return errTooManyElements
	case w.start == nil:
		return nil
	}
	return w.start(e)
}

func (w *walker) endElement(name string) error {
	if name != w.innermost() {
		return fmt.Errorf("the end tag %s has no start", plain.Quote(name))
	}
	w.open = w.open[:len(w.open)-1]
	w.isDone = len(w.open) == 0
	text := w.text
	w.text = w.text[:0]
	if w.end == nil || w.innermost() == "rPh" { // A phonetic guide is no part of a cell's text.
		return nil
	}
	return w.end(name, text)
}

// innermost returns the name of the element that is being read, or "".
func (w *walker) innermost() string {
	if len(w.open) == 0 {
		return ""
	}
	return w.open[len(w.open)-1]
}

// appendRun adds a run of text to those of the same cell.
func appendRun(runs, text []byte) ([]byte, error) {
	if len(runs)+len(text) > maxTokenBytes {
		return nil, grid.ErrCellTooLong
	}
	return append(runs, text...), nil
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
