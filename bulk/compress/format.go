package compress

import (
	"path/filepath"
	"strings"

	"github.com/harborkit/harborkit/internal/wire"
)

// formats has the name of each extension's format. Its media type is that name after "image/".
//
// Assumption: the service takes these. The vendor does not list its formats.
var formats = map[string]string{
	".avif": "AVIF",
	".bmp":  "BMP",
	".gif":  "GIF",
	".heic": "HEIC", ".heif": "HEIC",
	".jfif": "JPEG", ".jpeg": "JPEG", ".jpg": "JPEG",
	".png": "PNG",
	".tif": "TIFF", ".tiff": "TIFF",
	".webp": "WebP",
}

// formatOfName returns the format that path's extension stands for, or "".
func formatOfName(path string) string { return formats[strings.ToLower(filepath.Ext(path))] }

// otherFormat names the format that data begins like, unless it is unknown or the one that path promises.
func otherFormat(path string, data []byte) string {
	sniffed := wire.SniffType(data)
	for _, name := range formats {
		if strings.EqualFold("image/"+name, sniffed) && name != formatOfName(path) {
			return name
		}
	}
	return ""
}
