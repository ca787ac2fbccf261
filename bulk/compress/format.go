package compress

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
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

// otherImages matches the start of TIFF, and of the kinds of HEIC and AVIF, that [wire.SniffType] does not know.
var otherImages = regexp.MustCompile(`(?s)^(II[*+]\x00|MM\x00[*+]|....ftyp(hei|hev|mif|msf|avi))`)

var errNotImage = errors.New("not an image")

// checkImage fails unless the file at path begins like an image, of any format.
func checkImage(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	head, err := io.ReadAll(io.LimitReader(file, wire.SniffLen))
	sniffed := wire.SniffType(head)
	switch {
	case err != nil:
		return err
	case len(head) == 0:
		return fmt.Errorf("%w: it is empty", errNotImage)
	case !strings.HasPrefix(sniffed, "image/") && !otherImages.Match(head):
		return fmt.Errorf("%w: its content looks like %s", errNotImage, sniffed)
	}
	return nil
}
