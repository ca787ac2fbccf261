package freefiletools

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/harborkit/harborkit"
)

// A form is a request that has been checked.
type form struct {
	path    string
	fields  []field // by name, and then in the caller's order
	uploads []*upload
}

type field struct{ name, value string }

func (c *Client) newForm(ctx context.Context, req Request) (*form, error) {
	f := &form{path: req.Path}
	for _, name := range slices.Sorted(maps.Keys(req.Fields)) {
		if name == "" {
			return nil, errors.New("a field's name is empty")
		}
		for _, value := range req.Fields[name] {
			f.fields = append(f.fields, field{name, value})
		}
	}
	var total int64
	for _, p := range req.Files {
		u, err := c.newUpload(ctx, p, total)
		if err != nil {
			return nil, err
		}
		f.uploads = append(f.uploads, u)
		total += u.size
	}
	return f, nil
}

// body renders the text around the files once, so that every attempt sends the
// same bytes and the length is known without holding the files in memory.
func (f *form) body() harborkit.Body {
	var text bytes.Buffer // Writing to it cannot fail.
	w := multipart.NewWriter(&text)
	for _, field := range f.fields {
		_ = w.WriteField(headerText(field.name), field.value)
	}
	var length int64
	before := make([]string, len(f.uploads))
	for i, u := range f.uploads {
		_, _ = w.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition(headerText(u.Field), headerText(u.name()))},
			"Content-Type":        {u.contentType},
		})
		before[i] = string(text.Next(text.Len()))
		length += int64(len(before[i])) + u.size
	}
	_ = w.Close()
	end := text.String()
	return harborkit.Body{
		ContentType: w.FormDataContentType(),
		Length:      length + int64(len(end)),
		Open:        func() (io.ReadCloser, error) { return f.open(before, end) },
	}
}

// open returns each file after its text in before, and then end.
func (f *form) open(before []string, end string) (io.ReadCloser, error) {
	var pieces []io.Reader
	var files closers
	for i, u := range f.uploads {
		if err := u.recheck(); err != nil {
			return nil, errors.Join(err, files.Close())
		}
		file, err := u.reader()
		if err != nil {
			return nil, errors.Join(err, files.Close())
		}
		pieces, files = append(pieces, strings.NewReader(before[i]), file), append(files, file)
	}
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(append(pieces, strings.NewReader(end))...), files}, nil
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
