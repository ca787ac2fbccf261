package harborkit

import (
	"encoding/json"
	"errors"
	"net/url"

	"github.com/harborkit/harborkit/internal/form"
	"github.com/harborkit/harborkit/internal/record"
)

// A Form is a multipart form. Pass it to [Client.Do] or a [Collection] in place of a
// JSON value, or give its [Form.Body] to [Client.Send].
type Form struct {
	Fields url.Values
	// Files are sent after the fields, in this order. Several may have the same field.
	Files []FormFile
}

// A FormFile is a file in a [Form]. Its content type comes from its first bytes; the
// extension decides only for text, ZIP containers and unknown bytes.
type FormFile struct {
	Field string
	// Path is a regular file, which is streamed from disk for each attempt, and not held
	// open while the call waits. Its last element is the name that the server is given.
	Path string
	// Data, unless it is nil, is sent in place of a file, and Path only names it.
	Data []byte
}

// Body checks the form and reads its files once. A call whose file has changed since
// then fails with [ErrInvalidRequest], rather than send other bytes.
func (f Form) Body() (b Body, err error) {
	encoder, err := form.New(f.Fields)
	if err != nil {
		return b, err
	}
	for _, part := range f.Files {
		if part.Path == "" {
			return b, errors.New("a file's Path is empty")
		}
		file := &form.File{Field: part.Field, Path: part.Path, Content: form.InMemory(part.Data)}
		if part.Data == nil {
			file.Content, err = form.OnDisk(part.Path)
		}
		if err == nil {
			err = file.Fingerprint()
		}
		if err != nil {
			return b, file.Named(err)
		}
		encoder.Files = append(encoder.Files, file)
	}
	b.ContentType, b.Length, b.Open = encoder.Encode()
	return b, nil
}

// fields returns the text fields as JSON: a string each, or a list of them if there are several.
func (f Form) fields() record.Fields {
	fields := record.Fields{}
	for name, values := range f.Fields {
		if fields[name], _ = json.Marshal(values); len(values) == 1 { // Strings cannot fail.
			fields[name], _ = json.Marshal(values[0])
		}
	}
	return fields
}
