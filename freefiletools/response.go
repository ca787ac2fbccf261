package freefiletools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/wire"
)

// An accept says what a call takes as its result. The values are part of the cache's keys.
type accept string

const (
	acceptImage    accept = "image"
	acceptFile     accept = "file" // anything but a web page
	acceptAnything accept = "any"
)

var (
	// svgStart is an SVG's first tag, after any XML declaration and comments.
	svgStart = regexp.MustCompile(`^(?:<\?[^>]*>|<!--(?:-?[^-])*-->|\s)*<(?:!DOCTYPE\s+|\w+:)?svg\b`)
	// textType is a media type of text, JSON or XML.
	textType = regexp.MustCompile(`^text/|[/+](?:json|xml)$`)
)

// check refuses a 2xx that is evidently not a result. Bytes of no known format
// pass, as the formats that the service makes are not documented.
func (a accept) check(r *harborkit.Response) error {
	declared := wire.MediaType(r.Header.Get("Content-Type"))
	text := bytes.TrimPrefix(r.Body, []byte("\ufeff"))
	sniffed := wire.SniffType(text)
	text = bytes.TrimSpace(text)
	switch {
	case len(r.Body) == 0:
		return errors.New("expected a file, but the body is empty")
	case cutOff(r.Body):
		return fmt.Errorf("the image stops short after %d bytes: %w", len(r.Body), io.ErrUnexpectedEOF)
	case a == acceptAnything || strings.HasPrefix(sniffed, "image/") || svgStart.Match(text):
		return nil
	case declared == "text/html" || declared == "application/xhtml+xml",
		sniffed == "text/html" && !strings.HasSuffix(declared, "xml"): // XML that opens with a comment sniffs as HTML.
		return errors.New("expected a file, but got an HTML page; check the base URL and any proxy")
	case a != acceptImage:
		return nil
	case textType.MatchString(declared) && declared != "image/svg+xml":
		return fmt.Errorf("expected an image, but got %q", declared)
	case len(text) == 0 || text[0] == '<' && strings.HasPrefix(sniffed, "text/"):
		return errors.New("expected an image, but got markup or blank text; check the base URL and any proxy")
	case (text[0] == '{' || text[0] == '[') && json.Valid(text):
		return errors.New("expected an image, but got JSON")
	}
	return nil
}
