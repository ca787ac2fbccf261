// Package mediatype tells what kind of file some bytes are.
package mediatype

import (
	"bytes"
	"cmp"
	"mime"
	"net/http"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// SniffLen is how much of a file [http.DetectContentType] looks at.
const SniffLen = 512

// photoBrands are bytes 4 to 11 of the photo formats that net/http does not know.
var photoBrands = map[string]string{"ftypheic": "image/heic", "ftypheix": "image/heic", "ftypavif": "image/avif"}

// Sniff returns the media type that data begins like.
func Sniff(data []byte) string {
	if len(data) >= 12 {
		if photo, ok := photoBrands[string(data[4:12])]; ok {
			return photo
		}
	}
	sniffed := Parse(http.DetectContentType(data))
	// Some signatures of media are mere letters, as a bitmap's "BM" is. Those of documents are not.
	if !strings.HasPrefix(sniffed, "text/") && !strings.HasPrefix(sniffed, "application/") && isText(data) {
		return "text/plain"
	}
	return sniffed
}

// isText reports whether data, which is not empty, begins in ASCII and has no
// zero or other low byte in its head, as the header of a binary format would.
func isText(data []byte) bool {
	return data[0] < utf8.RuneSelf && !bytes.ContainsFunc(data[:min(len(data), SniffLen)], func(r rune) bool { return r < '\t' })
}

// OfFile returns a file's real type: a PNG named photo.jpg is a PNG. The name
// decides only where many formats begin alike, as SVG and other text do.
func OfFile(name string, head []byte) string {
	sniffed := Sniff(head)
	if strings.HasPrefix(sniffed, "text/") || sniffed == "application/zip" || sniffed == "application/octet-stream" {
		return cmp.Or(Parse(mime.TypeByExtension(filepath.Ext(name))), sniffed)
	}
	return sniffed
}

// Parse drops a content type's parameters. It is empty for a malformed one.
func Parse(contentType string) string {
	contentType, _, _ = strings.Cut(contentType, ",") // A proxy may have repeated it.
	media, _, _ := mime.ParseMediaType(contentType)
	return media
}
