package ingest

import (
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
)

const (
	unlimited = math.MaxInt
	// maxListed is more than the fields of a full event, and bounds the error for an absurd one.
	maxListed = 150
)

// problems collects all that is wrong with an event, to report it at once.
type problems struct {
	list     faults.List
	tooLarge bool // one of them is a size in bytes
}

func newProblems() *problems { return &problems{list: faults.List{Limit: maxListed}} }

func (p *problems) add(field, format string, args ...any) {
	p.list.Add("%s: %s", plain.Short(field, 100), plain.Short(fmt.Sprintf(format, args...), 300))
}

// checkText checks a string's length and encoding.
//
// Assumption: the vendor's "character" is a Unicode code point.
func (p *problems) checkText(field, s string, limit int) {
	if n := utf8.RuneCountInString(s); n > limit {
		p.add(field, "%d characters, over the limit of %d", n, limit)
	}
	if !utf8.ValidString(s) {
		p.add(field, "not valid UTF-8")
	}
}

func (p *problems) checkSize(what string, n, limit int) {
	if n > limit {
		p.tooLarge = true
		p.add(what, "%d bytes, over the limit of %d", n, limit)
	}
}

func (p *problems) err() error {
	switch {
	case p.list.Len() == 0:
		return nil
	case p.tooLarge:
		return fmt.Errorf("ingest: %w: %w: %s", harborkit.ErrInvalidRequest, harborkit.ErrTooLarge, p.list.Line())
	}
	return fmt.Errorf("ingest: %w: %s", harborkit.ErrInvalidRequest, p.list.Line())
}
