// Package form encodes multipart forms whose files are streamed, and are the same
// each time that they are sent.
package form

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// A Form is ready to be encoded once each of its files has its fingerprint.
type Form struct {
	Fields []Field // by name, and then in the caller's order
	Files  []*File
}

// A Field is a form's text field.
type Field struct{ Name, Value string }

// New returns a form with no files.
func New(fields url.Values) (*Form, error) {
	f := &Form{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if name == "" {
			return nil, errors.New("a field's name is empty")
		}
		for _, value := range fields[name] {
			f.Fields = append(f.Fields, Field{name, value})
		}
	}
	return f, nil
}

// Encode renders the text around the files once, so that every reader from open gives
// the same bytes, and the length is known without holding the files in memory.
func (f *Form) Encode() (contentType string, length int64, open func() (io.ReadCloser, error)) {
	var text bytes.Buffer // Writing to it cannot fail.
	w := multipart.NewWriter(&text)
	for _, field := range f.Fields {
		_ = w.WriteField(headerText(field.Name), field.Value)
	}
	before := make([]string, len(f.Files))
	for i, file := range f.Files {
		_, _ = w.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition(headerText(file.Field), headerText(file.Name()))},
			"Content-Type":        {file.Type},
		})
		before[i] = string(text.Next(text.Len()))
		length += int64(len(before[i])) + file.Size
	}
	_ = w.Close()
	end := text.String()
	return w.FormDataContentType(), length + int64(len(end)), func() (io.ReadCloser, error) { return f.open(before, end) }
}

// open returns each file after its text in before, and then end.
func (f *Form) open(before []string, end string) (io.ReadCloser, error) {
	var pieces []io.Reader
	var opened closers
	for i, file := range f.Files {
		if err := file.recheck(); err != nil {
			return nil, errors.Join(err, opened.Close())
		}
		r, err := file.reader()
		if err != nil {
			return nil, errors.Join(err, opened.Close())
		}
		pieces = append(pieces, strings.NewReader(before[i]), r)
		opened = append(opened, r)
	}
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(append(pieces, strings.NewReader(end))...), opened}, nil
}

type closers []io.Closer

func (all closers) Close() (err error) {
	for _, c := range all {
		err = errors.Join(err, c.Close())
	}
	return err
}

// headerText makes a name fit for a part's header. Quotes and control characters
// are percent-encoded, as browsers encode quotes and line breaks: Node's form parser
// refuses a quote after a backslash. Invalid UTF-8 is replaced.
func headerText(name string) string {
	var b strings.Builder
	for _, r := range name {
		if r == '"' || unicode.IsControl(r) {
			b.WriteString(url.PathEscape(string(r)))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
