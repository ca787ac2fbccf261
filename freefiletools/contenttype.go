package freefiletools

import (
	"cmp"
	"mime"
	"net/http"
	"path/filepath"
	"strings"
)

// sniffLen is how much of a file [http.DetectContentType] looks at.
const sniffLen = 512

// photoBrands are bytes 4 to 11 of the photo formats that net/http does not know.
var photoBrands = map[string]string{"ftypheic": "image/heic", "ftypheix": "image/heic", "ftypavif": "image/avif"}

// sniff returns the media type that data begins like.
func sniff(data []byte) string {
	if len(data) >= 12 {
		if photo, ok := photoBrands[string(data[4:12])]; ok {
			return photo
		}
	}
	return mediaType(http.DetectContentType(data))
}

// typeOf returns a file's real type: a PNG named photo.jpg is a PNG. The name
// decides only where many formats begin alike, as SVG and other text do.
func typeOf(name string, head []byte) string {
	sniffed := sniff(head)
	if strings.HasPrefix(sniffed, "text/") || sniffed == "application/zip" || sniffed == "application/octet-stream" {
		return cmp.Or(mediaType(mime.TypeByExtension(filepath.Ext(name))), sniffed)
	}
	return sniffed
}

// mediaType drops a content type's parameters. It is empty for a malformed one.
func mediaType(contentType string) string {
	media, _, _ := mime.ParseMediaType(contentType)
	return media
}
