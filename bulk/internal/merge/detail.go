package merge

import (
	"slices"

	"github.com/harborkit/harborkit/internal/record"
)

// Detail is how much of each record a route's listing shows.
type Detail int

// The kinds of detail.
const (
	DetailUnknown Detail = iota
	DetailWhole          // as much as a read by id
	DetailPartial        // it leaves out or shortens some fields
)

// enoughSamples is how many records must be listed whole before the rest are taken to be.
// One would say little, as many servers leave out a field wherever it is empty.
const enoughSamples = 10

// isUnlisted reports a field of which a reading may say nothing, as no listed record has it.
func (c *Collection) isUnlisted(rec *Record, name string) bool {
	return !rec.Fetched && c.Detail != DetailWhole && c.listing.fields[name] == 0
}

// unlistedIn returns the fields of a record that no listed one has.
func (c *Collection) unlistedIn(fields record.Fields) []string {
	return slices.DeleteFunc(record.Names(fields), func(name string) bool { return c.listing.fields[name] > 0 })
}

// NoteUnlisted takes any one record that has been read by its id. What the listing lacks of
// it is taken to be in every record, and so to be nobody's change where the base lacks it.
func (c *Collection) NoteUnlisted(fetched *Record) {
	c.neverListed = c.unlistedIn(record.Parse(fetched.JSON))
	if len(c.neverListed) > 0 {
		c.Detail = DetailPartial
	}
}

// Sample takes a listed record that a decision depends on, and that has been read by its id.
func (c *Collection) Sample(fetched *Record) {
	whole, listed := record.Parse(fetched.JSON), record.Parse(c.listing.byID[fetched.ID].JSON)
	isAbridged := func(f Field) bool { return !isNumberOrTime(f.Base) || !isNumberOrTime(f.Old) }
	if len(c.unlistedIn(whole)) > 0 || slices.ContainsFunc(differences(nil, listed, whole), isAbridged) {
		c.Detail = DetailPartial
		return
	}
	c.samples++
	if c.samples >= enoughSamples {
		c.Detail = DetailWhole
	}
}

// doubtDetail forgets that the listing is whole if a write sends a field that no sample can have had.
func (c *Collection) doubtDetail(w *Write) {
	if c.Detail == DetailWhole && len(c.unlistedIn(w.Sent)) > 0 {
		c.Detail = DetailUnknown
		c.samples = 0
	}
}

// ResendsValues reports whether an update sends back parts of the server's objects or lists.
func (ch *Change) ResendsValues() bool {
	return slices.ContainsFunc(ch.Fields, func(f Field) bool {
		return len(f.Path) > 1 || record.IsObject(f.Old) || record.IsList(f.Old)
	})
}

// HasUnlistedField reports whether the change's reading may say nothing of a column, or of a field in the base.
func (ch *Change) HasUnlistedField() bool {
	c := ch.Collection
	names := c.Columns
	if ch.entry != nil {
		names = slices.Concat(names, record.Names(record.Parse(ch.entry.Record)))
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return c.isUnlisted(ch.Record, name) && !slices.Contains(c.WriteOnly, name)
	})
}
