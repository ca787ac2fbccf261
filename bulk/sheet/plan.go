package sheet

import (
	"fmt"
	"iter"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/faults"
)

// ErrInvalid is matched by every error that only a change to the file, the
// [Options] or the listed records can put right. Nothing has been written.
var ErrInvalid = bulk.ErrInvalid

// A Client makes a sync's calls. A [*harborkit.LinkHarbor] is one.
type Client interface {
	harborkit.Doer
	bulk.Client
	BaseURL() string
}

// A Plan is the changes that [Table.Plan] found. Its Apply makes them.
type Plan struct {
	*bulk.Merge
	hidden int
}

// A Change is what a plan does about one row or record.
type Change = bulk.Edit

// A Field is one field of a [Change].
type Field = bulk.Field

// Summary is [bulk.Merge.Summary], and a line for any hidden rows.
func (p *Plan) Summary() string { return p.Merge.Summary() + p.hiddenRows() }

// String gives each change and then the summary, safe to print on a terminal.
func (p *Plan) String() string { return p.Merge.String() + p.hiddenRows() }

func (p *Plan) hiddenRows() string {
	if p.hidden == 0 {
		return ""
	}
	return fmt.Sprintf("\nHidden rows, which are synced like the rest: %d", p.hidden)
}

// checkRetyped refuses each column, once, in which an update would turn a listed
// value of another type into text, though no suffix asks for that.
func checkRetyped(v *view, changes iter.Seq[Change]) error {
	var found faults.List
	refused := map[string]bool{}
	for change := range changes {
		for _, f := range change.Fields {
			i, isColumn := v.byField[f.Name]
			if !isColumn || f.Name == v.key || refused[f.Name] || v.fields[i].kind != kindNone {
				continue
			}
			if kindOf(f.New) == kindText && kindOf(f.Old).with(kindText) != kindText {
				refused[f.Name] = true
				found.At(v.fields[i].row, f.Name, "it is text, but some listed values are not: add a type to its header, or :json if they are to stay mixed")
			}
		}
	}
	return merge.Invalid(found.Err())
}
