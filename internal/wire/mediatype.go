package wire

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

// SniffType returns the media type that data begins like.
func SniffType(data []byte) string {
	if len(data) >= 12 {
		if photo, ok := photoBrands[string(data[4:12])]; ok {
			return photo
		}
	}
	sniffed := MediaType(http.DetectContentType(data))
	// Some images and sounds are known by a few plain letters, such as a bitmap's "BM", with which a text can begin too.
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

// FileType returns a file's real type: a PNG named photo.jpg is a PNG. The name
// decides only where many formats begin alike, as SVG and other text do.
func FileType(name string, head []byte) string {
	sniffed := SniffType(head)
	if strings.HasPrefix(sniffed, "text/") || sniffed == "application/zip" || sniffed == "application/octet-stream" {
		return cmp.Or(MediaType(mime.TypeByExtension(filepath.Ext(name))), sniffed)
	}
	return sniffed
}

// MediaType drops a content type's parameters. It is empty for a malformed one.
func MediaType(contentType string) string {
	contentType, _, _ = strings.Cut(contentType, ",") // A proxy may have repeated it.
	media, _, _ := mime.ParseMediaType(contentType)
	return media
}
