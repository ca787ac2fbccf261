package merge

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/harborkit/harborkit/internal/record"
)

// A Verdict is what a reading shows of a write.
type Verdict struct {
	*Write
	// Err is why the write's row has failed.
	Err error
	// Missing means that all or part of the write did not arrive, and may be sent again.
	Missing bool
	// Respelled has the fields that the server stored in another form than they were sent.
	Respelled []Field
}

// A Need is a reading without which a write cannot be settled.
type Need struct {
	Unread           // the record, if its id is known
	After  time.Time // the reading must not begin earlier
	By     Means
}

// Means is a way to read a record.
type Means int

// The means.
const (
	ByEither  Means = iota
	ByID            // the listing lacks the record
	ByDetail        // the listing may lack one of its fields: find out, and if so read it by id
	ByListing       // the record's id is not known, or a read by id says nothing
	ByTwoListings
)

var errGoneSince = errors.New("the server accepted it, but the record has been deleted since")

// Settle checks the pending writes against the readings, and enters what arrived in the base.
// That a write has arrived shows in any later reading. That it has not shows only in one
// that began after the write's Until. The writes that it cannot decide stay pending.
func Settle(c *Collection) (verdicts []Verdict, needs []Need) {
	pending := exactKeysFirst(c, c.Pending)
	c.Pending = nil
	var undone []*Write
	for _, w := range pending {
		v, need := settleWrite(c, w)
		if need != nil {
			need.Collection = c
			needs = append(needs, *need)
			c.Pending = append(c.Pending, w)
			continue
		}
		w.Settled = true
		w.Partial = w.Action != Create && (v.Missing || v.Err != nil)
		verdicts = append(verdicts, v)
		if w.Undoes != nil && w.State == Applied && !w.Partial {
			undone = append(undone, w)
		}
	}
	c.section.dropVersions(undone)
	return verdicts, needs
}

func settleWrite(c *Collection, w *Write) (Verdict, *Need) {
	switch {
	case w.State == NotApplied:
		return Verdict{Write: w, Missing: true}, nil
	case w.Action == Create:
		return settleCreate(c, w)
	case w.Action == Update:
		return settleUpdate(c, w)
	}
	return settleDelete(c, w)
}

// readingAfter returns the latest reading of a record that can show a write, or what is needed to get one.
// The reading of a record that is not there has no JSON.
func readingAfter(c *Collection, w *Write, id string) (*Record, *Need) {
	fetched := c.fetched[id]
	need := needReading(w, id, ByEither)
	switch {
	case fetched != nil && fetched.round >= w.round && !fetched.At.Before(c.listing.At):
		return fetched, nil
	case w.Action == Update && c.Detail == DetailPartial:
		need.By = ByID
	case c.listing.round < w.round:
	case c.listing.Has(id):
		return c.listing.byID[id], nil
	case !c.NoReadByID:
		need.By = ByID
	case c.listing.MaySkip:
		need.By = ByTwoListings
	default:
		return &Record{ID: id, At: c.listing.At}, nil
	}
	return nil, need
}

func needReading(w *Write, id string, by Means) *Need {
	return &Need{Unread: Unread{ID: id, Known: w.latestCopy()}, By: by}
}

// needLater asks for a reading that is late enough to show an absence or an old value.
func needLater(c *Collection, w *Write, id string, by Means) *Need {
	need := needReading(w, id, by)
	need.After = w.Until
	if by == ByEither && w.Action == Update && c.Detail == DetailPartial {
		need.By = ByID
	}
	return need
}

func settleDelete(c *Collection, w *Write) (Verdict, *Need) {
	id := c.idOf(w.Old)
	isListedSince := c.listing.round >= w.round
	// After a 2xx the listing decides, as many servers still give a deleted record by its id.
	hasLeftListing := w.State == Applied && isListedSince && !c.listing.Has(id)
	if !hasLeftListing {
		rec, need := readingAfter(c, w, id)
		switch {
		case need != nil:
			return Verdict{}, need
		case rec.JSON == nil:
		case w.State == Applied && !isListedSince:
			return Verdict{}, needReading(w, id, ByListing)
		case w.State == Applied && c.listing.At.Before(w.Until):
			return Verdict{}, needLater(c, w, id, ByListing)
		case w.State == Applied:
			w.State = Unclear
			return Verdict{Write: w, Err: errors.New("the server accepted the delete, but still lists the record")}, nil
		case rec.At.Before(w.Until):
			return Verdict{}, needLater(c, w, id, ByEither)
		default:
			w.State = NotApplied
			return Verdict{Write: w, Missing: true}, nil
		}
	}
	w.State = Applied
	c.Fetch(id, nil, time.Now())
	c.remove(id)
	if w.Undoes != nil {
		c.restore(id, c.identified(w.Restores))
	}
	noteRecent(c, w, id, nil)
	return Verdict{Write: w}, nil
}

func settleUpdate(c *Collection, w *Write) (Verdict, *Need) {
	id := c.idOf(w.Old)
	rec, need := readingAfter(c, w, id)
	if need != nil {
		return Verdict{}, need
	}
	var gone error
	if rec.JSON == nil {
		if rec.At.Before(w.Until) {
			return Verdict{}, needLater(c, w, id, ByEither)
		}
		if w.State != Applied || w.Record == nil {
			w.State = Unclear
			w.Record = Conceal(c.Rules, w).intended()
			return Verdict{Write: w, Err: errors.New("the record has been deleted or hidden on the server meanwhile")}, nil
		}
		if rec.Fetched {
			gone = errGoneSince
		}
		rec = standIn(c.Rules, w, rec.At)
	}

	v := verify(c, w, rec)
	switch {
	case v.needsDetail:
		return Verdict{}, needReading(w, id, ByDetail)
	case v.tooEarly:
		return Verdict{}, needLater(c, w, id, ByEither)
	}
	enterUpdate(c, w, id, rec, v)
	return v.verdict(gone), nil
}

// enterUpdate notes in the write and in the base what a verification has found.
func enterUpdate(c *Collection, w *Write, id string, rec *Record, v *verification) {
	left := record.Parse(w.Old)
	replaced := record.Fields{}
	for _, a := range v.agreements {
		left.Set(a.path, a.stored)
	}
	for _, f := range differences(nil, v.old, left) {
		replaced[f.Path[0]] = v.old[f.Path[0]]
	}
	effects := sideEffects(c, w, rec)
	w.Record = record.Encode(left)
	wasAccepted := w.State == Applied
	switch {
	case wasAccepted || v.agreements != nil:
		w.State = Applied
	case v.unexplained:
		w.State = Unclear
		w.Record = Conceal(c.Rules, w).intended()
		return
	default:
		w.State = NotApplied
		return
	}
	noteRecent(c, w, id, replaced)

	if w.Undoes != nil {
		if !v.missing && v.err == nil {
			c.restore(id, absorb(c, movedTo(c, c.identified(w.Restores), rec), effects))
		}
		return
	}
	e := c.entries[id]
	if e == nil {
		e = c.identified(w.Base)
	}
	if e == nil { // A write of format 1 that was forced.
		e = c.newEntry(w.Old, w.RowID, nil)
	}
	if wasAccepted {
		e = e.withSecrets(w.Secrets)
	}
	c.put(absorb(c, v.enter(e), effects))
}

// maxSkew is how far the server's clock may be from ours.
const maxSkew = 5 * time.Minute

// sideEffects returns the values that an update has changed without sending them, and that are
// nobody else's work: a time that has moved to its own, such as updated_at, and those of AcceptStored.
func sideEffects(c *Collection, w *Write, rec *Record) (effects []Field) {
	after := record.Parse(rec.JSON)
	if response := record.Parse(w.Record); response != nil && !w.Settled {
		for name := range after {
			if response[name] != nil {
				after[name] = response[name]
			}
		}
	}
	edits := w.Changes()
	for _, f := range differences(nil, record.Parse(w.Old), after) {
		isOurs := isAbout(w.Time, f.Old) || c.acceptsStored(f.Path)
		if isOurs && !touches(edits, f.Path) {
			effects = append(effects, f)
		}
	}
	return effects
}

// isAbout reports whether a value is close to a time: as text, or as seconds or milliseconds since 1970.
func isAbout(t time.Time, value json.RawMessage) bool {
	isClose := func(other time.Time) bool { return other.Sub(t).Abs() < maxSkew }
	if number, err := strconv.ParseFloat(record.Plain(value), 64); err == nil {
		return isClose(time.Unix(int64(number), 0)) || isClose(time.UnixMilli(int64(number)))
	}
	at, isTime := record.Time(value)
	return isTime && isClose(at)
}

func touches(edits []Edit, path record.Path) bool {
	for _, edit := range edits {
		if hasPrefix(path, edit.Path) || hasPrefix(edit.Path, path) {
			return true
		}
	}
	return false
}

// absorb returns the entry, which may be nil, with the row's old values standing for the record's new ones.
func absorb(c *Collection, e *Entry, effects []Field) *Entry {
	if e == nil || effects == nil {
		return e
	}
	had, was := e.values()
	for _, f := range effects {
		was.Set(f.Path, f.Old)
	}
	return c.withValues(e, had, was)
}

// noteRecent remembers a write until every listing is sure to show it.
func noteRecent(c *Collection, w *Write, id string, replaced record.Fields) {
	if time.Now().Before(w.Until) {
		isCreate := func(earlier RecentWrite) bool { return earlier.ID == id && earlier.Action == Create }
		if w.Action != Create { // The record may no longer be listed.
			c.section.Recent = slices.DeleteFunc(c.section.Recent, isCreate)
		}
		c.section.Recent = append(c.section.Recent, RecentWrite{ID: id, Action: w.Action, Replaced: replaced, Until: w.Until})
	}
}
