package sheet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/plain"
)

// A Plan is the changes that [Table.Plan] found.
type Plan struct {
	// Unchanged counts the records that match their rows, Kept those that have no
	// row and are not to be deleted, and Keyless those left alone for having no key.
	Unchanged, Kept, Keyless int
	// Uncleared counts the empty cells whose field has a value on the server, which
	// [Options.ClearEmpty] would set to null.
	Uncleared int
	// Duplicates, Requests and Estimate are as in [bulk.Plan].
	Duplicates []string
	Requests   int
	Estimate   time.Duration

	table   *view
	client  Client
	updates map[*record]*record // the listed record of each row that differs
	changes *bulk.Plan[*record]
}

// A Change is one request of a plan.
type Change struct {
	Action bulk.Action
	// Row is where the file has the record, counted as a spreadsheet does. It is 0 for a delete.
	Row int
	// Path is the record's collection.
	Path, Key string
	// Fields is what a create sends, or what an update changes, sorted by name.
	Fields []Field
}

// String gives a line for the change and one for each field, safe to print on a terminal.
func (c Change) String() string {
	lines := []string{fmt.Sprintf("%s %s in %s", c.Action, quote(c.Key), plain.Line(c.Path))}
	for _, f := range c.Fields {
		value := show(f.New)
		if c.Action == bulk.ActionUpdate {
			value = show(f.Old) + " -> " + value
		}
		lines = append(lines, plain.Line(f.Name+": "+value))
	}
	return strings.Join(lines, "\n  ")
}

// show undoes the escapes that would make text in other scripts unreadable.
func show(value json.RawMessage) string {
	switch {
	case value == nil:
		return "(absent)"
	case kindOf(value) != kindJSON && !bytes.Contains(value, []byte(`\`)):
		return string(value)
	}
	return string(encode(decode(value)))
}

// Changes yields the creates and then the updates, each in the file's order, and then the deletes.
func (p *Plan) Changes() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for _, row := range p.changes.Create {
			if !yield(p.change(bulk.ActionCreate, row)) {
				return
			}
		}
		for _, c := range p.changes.Update {
			if !yield(p.change(bulk.ActionUpdate, c.Wanted)) {
				return
			}
		}
		for _, listed := range p.changes.Delete {
			if !yield(p.change(bulk.ActionDelete, listed)) {
				return
			}
		}
	}
}

func (p *Plan) change(a bulk.Action, r *record) Change {
	c := Change{Action: a, Row: r.row.number, Path: r.path, Key: r.key}
	switch a {
	case bulk.ActionCreate:
		c.Fields = p.table.newFields(p.table.values(r.row))
	case bulk.ActionUpdate:
		c.Fields, _ = p.table.diff(parseObject(p.updates[r].item), p.table.values(r.row))
	}
	return c
}

// Summary gives the plan's counts and cost in a line, and then a line for any hidden
// rows, and for each kind of thing that it leaves alone.
func (p *Plan) Summary() string {
	s := p.changes.Summary()
	if p.Requests > 0 && p.Estimate.Round(time.Second) == 0 {
		s += ", 0s of waiting for budget"
	}
	if hidden := p.table.Hidden(); hidden > 0 {
		s += fmt.Sprintf("\nHidden rows, which are synced like the rest: %d", hidden)
	}
	if p.Keyless > 0 {
		s += fmt.Sprintf("\nRecords left alone as they have no key: %d", p.Keyless)
	}
	if len(p.Duplicates) > 0 {
		s += "\nKeys left alone as several records have them: " + quoteAll(p.Duplicates)
	}
	if p.Uncleared > 0 {
		s += fmt.Sprintf("\nEmpty cells whose field keeps its value: %d", p.Uncleared)
	}
	return s
}

// String gives each change and then the summary, safe to print on a terminal.
func (p *Plan) String() string {
	var b strings.Builder
	for c := range p.Changes() {
		fmt.Fprintln(&b, c)
	}
	return b.String() + p.Summary()
}

// Apply makes the changes, as [bulk.Plan.Apply] does. A failure does not hold back
// later creates or updates.
func (p *Plan) Apply(ctx context.Context) (bulk.Report, error) { return p.changes.Apply(ctx) }
