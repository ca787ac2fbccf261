package compress

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/mediatype"
)

type format struct {
	name, mediaType string
	extensions      []string
}

// Assumption: the service takes these. The vendor does not list its formats.
var formats = []*format{
	{"AVIF", "image/avif", []string{".avif"}},
	{"BMP", "image/bmp", []string{".bmp"}},
	{"GIF", "image/gif", []string{".gif"}},
	{"HEIC", "image/heic", []string{".heic", ".heif"}},
	{"JPEG", "image/jpeg", []string{".jfif", ".jpeg", ".jpg"}},
	{"PNG", "image/png", []string{".png"}},
	{"TIFF", "image/tiff", []string{".tif", ".tiff"}},
	{"WebP", "image/webp", []string{".webp"}},
}

// formatOfName returns the format that path's extension stands for, or nil.
func formatOfName(path string) *format {
	extension := strings.ToLower(filepath.Ext(path))
	for _, f := range formats {
		if slices.Contains(f.extensions, extension) {
			return f
		}
	}
	return nil
}

// otherFormat names the format that data begins like, unless it is unknown or the one that path promises.
func otherFormat(path string, data []byte) string {
	sniffed := mediatype.Sniff(data)
	for _, f := range formats {
		if f.mediaType == sniffed && f != formatOfName(path) {
			return f.name
		}
	}
	return ""
}
