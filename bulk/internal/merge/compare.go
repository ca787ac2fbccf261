package merge

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/record"
)

// A comparison sorts the fields of one row by who has changed them since the base.
type comparison struct {
	*Collection
	entry        *Entry // nil if the base has none for the record
	wins         bool   // the row is the truth
	matchedByKey bool   // and not by its id
	holds        []Hold // the entry's, less those whose cell has changed

	ours, theirs, conflicts []Field
	why                     error // of the first conflict
	agreed                  []agreement
	uncleared               int      // cells that were always empty, and whose field has a value
	unlisted                []string // fields that the reading may not show, and that were taken to be unchanged
}

// values are the four versions of one field. Each is nil where the field is absent.
type values struct {
	had, wanted json.RawMessage // the row's, in the base and now
	was, now    json.RawMessage // the record's, in the base and now
}

func compare(c *Collection, row *Row, wanted record.Fields, entry *Entry, rec *Record) *comparison {
	d := &comparison{Collection: c, entry: entry, wins: c.Overwrite || c.NoBase && row.ID == "", matchedByKey: row.ID != rec.ID}
	var had, was record.Fields
	if entry != nil {
		had, was = entry.values()
		d.holds = slices.DeleteFunc(slices.Clone(entry.Holds), func(h Hold) bool { return !c.stillApplies(h, wanted) })
	}
	now := was
	if entry == nil || !bytes.Equal(entry.Record, rec.JSON) {
		now = record.Parse(rec.JSON)
	}
	for _, name := range record.Names(had, wanted, now) {
		shape := c.Shape.Field(name)
		if shape == nil || !c.compares(name) || slices.Contains(c.WriteOnly, name) {
			continue
		}
		v := values{had[name], wanted[name], was[name], now[name]}
		hasOnlyHash := entry != nil && entry.Secrets[name] != "" && record.IsMask(v.had)
		if hasOnlyHash && hashMatches(entry.Secrets[name], v.wanted) {
			v.had = v.wanted
		}
		if v.now == nil && c.isUnlisted(rec, name) && (!record.IsBlank(v.wanted) || !record.IsBlank(v.had)) {
			v.now = v.was
			d.unlisted = append(d.unlisted, name)
		}
		d.value(record.Path{name}, shape, v)
	}
	for _, name := range c.WriteOnly {
		d.secret(name, wanted[name])
	}
	return d
}

// compareWithBase finds the row's own edits, as if the record had not changed since the base.
func compareWithBase(c *Collection, row *Row, wanted record.Fields, entry *Entry) *comparison {
	return compare(c, row, wanted, entry, &Record{JSON: entry.Record, Fetched: true})
}

// value compares one field: an object key by key, and anything else as a whole.
func (d *comparison) value(path record.Path, shape record.Shape, v values) {
	_, isGroupOfColumns := shape.(record.Columns)
	if v.wanted == nil {
		omitted, isEdit := shape.Omitted()
		switch {
		case !isEdit:
			return
		case isGroupOfColumns || !record.IsEmpty(v.had):
			v.wanted = omitted
		case v.had != nil: // It has been emptied before.
			v.wanted = v.had
		default:
			d.neverFilled(path, shape, v)
			return
		}
	}
	wasAnObject := record.IsNull(v.now) && (isGroupOfColumns || record.IsObject(v.had))
	if record.IsObject(v.wanted) && (record.IsObject(v.now) || wasAnObject) {
		d.object(path, shape, v)
	} else {
		d.leaf(path, shape, v)
	}
}

func (d *comparison) object(path record.Path, shape record.Shape, v values) {
	if bytes.Equal(v.had, v.wanted) && bytes.Equal(v.was, v.now) && len(d.holds) == 0 && !d.ClearEmpty {
		return
	}
	had := record.Parse(v.had)
	wanted := record.Parse(v.wanted)
	was := record.Parse(v.was)
	now := record.Parse(v.now)
	for _, name := range record.Names(had, wanted, now) {
		if field := shape.Field(name); field != nil {
			d.value(path.Child(name), field, values{had[name], wanted[name], was[name], now[name]})
		}
	}
}

// neverFilled deals with a field that the row does not have, and never had.
func (d *comparison) neverFilled(path record.Path, shape record.Shape, v values) {
	omitted, _ := shape.Omitted()
	isKeyOfObject := omitted == nil // The row's object is the whole of it, so lacking a key says something.
	changed := d.entry != nil && !record.Equal(v.was, v.now)
	hold, _ := d.holdOn(path)
	switch {
	case record.IsBlank(v.now), !isKeyOfObject && !d.HasCells:
	case isKeyOfObject && (d.entry == nil || v.was == nil), hold.Why == NotStored:
		d.leaf(path, shape, v)
	case !isKeyOfObject && d.ClearEmpty:
		v.had = v.was
		v.wanted = record.Null
		d.leaf(path, shape, v)
	case changed:
		d.theirs = append(d.theirs, Field{Path: path, Base: v.was, Old: v.now, New: v.was})
	case !isKeyOfObject:
		d.uncleared++
	}
}

// leaf goes by the table of docs/sync.md.
func (d *comparison) leaf(path record.Path, shape record.Shape, v values) {
	rowChanged := d.entry == nil || !record.Identical(v.had, v.wanted)
	recordChanged := d.entry == nil || !record.Equal(v.was, v.now) && !record.Equal(shape.Read(v.was), shape.Read(v.now))
	hold, isHeld := d.holdOn(path)
	if !rowChanged && !recordChanged && hold.Why != NotStored {
		return
	}
	isHeld = isHeld && (rowChanged || hold.Why == NotStored)
	// An edit from null to "", or in a fraction of a second, is meant, though the two values agree.
	// But a key's cell is read without the spaces around it.
	isTrimmed := d.HasCells && d.isKey(path)
	isFineEdit := !recordChanged && !isTrimmed && v.had != nil && record.Identical(v.had, v.was) && !record.Identical(v.wanted, shape.Read(v.now))
	isAccepted := hold.Why == NotStored && d.acceptsStored(path) && record.Equal(hold.Stored, v.now)
	isKeyInOtherCase := d.entry == nil && d.isKey(path) && d.matchedByKey && strings.EqualFold(record.Key(v.wanted), record.Key(v.now))
	if isAccepted || isKeyInOtherCase || d.agrees(path, v.wanted, v.now) && (isHeld || !isFineEdit) {
		d.agreed = append(d.agreed, agreement{path, v.wanted, v.now})
		return
	}

	f := Field{Path: path, Base: v.had, Old: v.now, New: v.wanted, row: v.wanted}
	switch {
	case isHeld:
		f.secret = hold.Why == NotStored && record.IsNull(v.now)
		d.edit(f, shape, hold.err())
	case d.wins:
		f.forced = true
		d.edit(f, shape, nil)
	case d.entry == nil:
		d.edit(f, shape, errNoBase)
	case !rowChanged:
		d.theirs = append(d.theirs, f)
	case recordChanged:
		d.edit(f, shape, errBothChanged)
	case v.had == nil && !d.isNobodysValue(shape, v.was):
		d.edit(f, shape, errNeverHad)
	default:
		d.edit(f, shape, nil)
	}
}

func (d *comparison) holdOn(path record.Path) (Hold, bool) {
	i := slices.IndexFunc(d.holds, func(h Hold) bool { return h.covers(path) })
	if i < 0 {
		return Hold{}, false
	}
	return d.holds[i], true
}

// isNobodysValue reports whether a value that the row never had can be replaced at no loss:
// it is empty, or what leaving the field out stands for, or a default that our own create got.
func (d *comparison) isNobodysValue(shape record.Shape, was json.RawMessage) bool {
	omitted, _ := shape.Omitted()
	return record.IsBlank(was) || record.Equal(omitted, was) || d.entry.Created
}

// edit enters a field that the row would change, unless there is a conflict and it is not forced.
func (d *comparison) edit(f Field, shape record.Shape, conflict error) {
	before := f.Base
	if before == nil || conflict != nil || f.forced { // The base is no guide to what the server has now.
		before = shape.Read(f.Old)
	}
	overlaid := record.Overlay(f.Path.String(), f.Old, before, f.row, shape)
	lost := slices.Concat(overlaid.Removed, overlaid.Lost)
	switch {
	case d.IsFile && isReadAsNumber(f.Old, f.row):
		conflict = errReadAsNumber
	case conflict == nil && lost != nil:
		conflict = errWouldLose(lost)
	}

	if conflict != nil && !d.forced() {
		d.conflict(f, conflict)
		return
	}
	f.New = overlaid.Value
	f.forced = f.forced || conflict != nil
	d.ours = append(d.ours, f)
}

func (d *comparison) conflict(f Field, why error) {
	d.conflicts = append(d.conflicts, f)
	if d.why == nil {
		d.why = why
	}
}

// secret compares a write-only field with the hash of what was last sent.
func (d *comparison) secret(name string, wanted json.RawMessage) {
	shape := d.Shape.Field(name)
	if shape == nil || !d.compares(name) || record.IsMask(wanted) {
		return
	}
	hash := ""
	if d.entry != nil {
		hash = d.entry.Secrets[name]
	}
	if wanted == nil && hash != "" {
		omitted, isEdit := shape.Omitted()
		if !isEdit {
			return
		}
		wanted = omitted
	}
	if hash == "" && record.IsEmpty(wanted) || hash != "" && hashMatches(hash, wanted) {
		return
	}
	f := Field{Path: record.Path{name}, New: wanted, row: wanted, secret: true}
	if d.entry == nil && !d.wins && !d.forced() {
		d.conflict(f, errSecretUnknown(name))
		return
	}
	d.ours = append(d.ours, f)
}

// hasEdits reports whether the row would change its record, if it were let.
func (d *comparison) hasEdits() bool { return d.ours != nil || d.conflicts != nil }

// dependsOnUnlisted reports whether the outcome rests on a field that the reading may not show.
func (d *comparison) dependsOnUnlisted() bool {
	if d.unlisted == nil || d.NoReadByID {
		return false
	}
	return d.entry == nil || d.wins || d.Check ||
		slices.ContainsFunc(d.ours, func(f Field) bool { return slices.Contains(d.unlisted, f.Path[0]) })
}

// differences returns the values in which two copies of a record differ, at any depth.
// Base is the earlier value, and Old the later.
func differences(path record.Path, earlier, later record.Fields) (fields []Field) {
	for _, name := range record.Names(earlier, later) {
		a, b := earlier[name], later[name]
		switch {
		case record.Equal(a, b):
		case record.IsObject(a) && record.IsObject(b):
			fields = append(fields, differences(path.Child(name), record.Parse(a), record.Parse(b))...)
		default:
			fields = append(fields, Field{Path: path.Child(name), Base: a, Old: b})
		}
	}
	return fields
}

func isNumberOrTime(value json.RawMessage) bool {
	return record.IsNull(value) || record.IsNumber(value) || record.IsTime(value)
}
