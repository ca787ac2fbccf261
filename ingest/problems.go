package ingest

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/plain"
)

const (
	unlimited = math.MaxInt
	// maxListed is more than the fields of a full event, and bounds the error for an absurd one.
	maxListed = 150
)

// problems collects all that is wrong with an event, to report it at once.
type problems struct {
	listed   []string
	count    int
	tooLarge bool
}

func (p *problems) add(field, format string, args ...any) {
	if p.count++; p.count <= maxListed {
		p.listed = append(p.listed, plain.Short(field, 100)+": "+plain.Short(fmt.Sprintf(format, args...), 300))
	}
}

// text checks a string's length and encoding.
//
// Assumption: the vendor's "character" is a Unicode code point.
func (p *problems) text(field, s string, limit int) {
	if n := utf8.RuneCountInString(s); n > limit {
		p.add(field, "%d characters, over the limit of %d", n, limit)
	}
	if !utf8.ValidString(s) {
		p.add(field, "not valid UTF-8")
	}
}

func (p *problems) size(what string, n, limit int) {
	if n > limit {
		p.tooLarge = true
		p.add(what, "%d bytes, over the limit of %d", n, limit)
	}
}

func (p *problems) err() error {
	if p.count == 0 {
		return nil
	}
	list := strings.Join(p.listed, "; ")
	if more := p.count - len(p.listed); more > 0 {
		list += fmt.Sprintf("; and %d more", more)
	}
	if p.tooLarge {
		return fmt.Errorf("ingest: %w: %w: %s", harborkit.ErrInvalidRequest, harborkit.ErrTooLarge, list)
	}
	return fmt.Errorf("ingest: %w: %s", harborkit.ErrInvalidRequest, list)
}
