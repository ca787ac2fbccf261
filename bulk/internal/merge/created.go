package merge

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// exactKeysFirst puts the creates whose key is listed as it was sent before the other
// writes. A rewritten key then counts only among the records that are left.
func exactKeysFirst(c *Collection, writes []*Write) []*Write {
	var exact, others []*Write
	for _, w := range writes {
		hasKey := func(rec *Record) bool { return rec.Key == w.Key }
		if w.Action == Create && (w.Record != nil || slices.ContainsFunc(c.listing.byFold()[fold(w.Key)], hasKey)) {
			exact = append(exact, w)
		} else {
			others = append(others, w)
		}
	}
	return append(exact, others...)
}

func settleCreate(c *Collection, w *Write) (Verdict, *Need) {
	if w.State == Unclear {
		return Verdict{Write: w, Err: ErrUnclear}, nil
	}
	response := record.Parse(w.Record)
	id := record.Plain(response[c.IDField])
	if id == "" {
		return lookFor(c, w)
	}
	if existedBefore(c, w, id) {
		w.State = Unclear
		w.Record = nil // So that undo does not delete it.
		return Verdict{Write: w, Err: fmt.Errorf("the server responded with the record %s, which it had before", plain.Quote(id))}, nil
	}
	rec, need := readingAfter(c, w, id)
	switch {
	case need != nil:
		return Verdict{}, need
	case rec.JSON != nil:
		return enterCreate(c, w, rec, nil)
	case response[c.Key] == nil: // The id may be the request's, and not the record's.
		return lookFor(c, w)
	case rec.At.Before(w.Until):
		return Verdict{}, needLater(c, w, id, ByEither)
	}
	var gone error
	if rec.Fetched {
		gone = errGoneSince
	}
	return enterCreate(c, w, standIn(c.Rules, w, rec.At), gone)
}

// existedBefore reports whether a record is known not to come from a create.
func existedBefore(c *Collection, w *Write, id string) bool {
	e := c.entries[id]
	isAnotherRows := e != nil && !e.Gone && e.key != w.Key && (w.Restores == nil || e.key != c.identified(w.Restores).key)
	wasListed := slices.Contains(w.Similar, id) || w.before != nil && w.before.Has(id)
	return isAnotherRows || wasListed && c.IDField != c.Key // An id that is the key comes back after a delete.
}

// lookFor searches the listing for a create whose response does not name its record.
func lookFor(c *Collection, w *Write) (Verdict, *Need) {
	if c.listing.round < w.round {
		return Verdict{}, &Need{By: ByListing}
	}
	found, doubt := findCreated(c, w)
	switch {
	case found != nil:
		return enterFound(c, w, found)
	case c.listing.At.Before(w.Until):
		return Verdict{}, &Need{By: ByListing, After: w.Until}
	case doubt == nil && c.listing.MaySkip:
		return Verdict{}, &Need{By: ByTwoListings}
	}

	wasAccepted := w.State == Applied
	w.State = Unclear
	w.Record = nil
	switch {
	case doubt != nil:
		w.Record = doubt.JSON
		c.section.Holds[w.Key] = Hold{Why: MayExist, Suspect: doubt.ID}
		return Verdict{Write: w, Err: fmt.Errorf("the record %s has appeared: %w", plain.Quote(doubt.Key), ErrUnclear)}, nil
	case wasAccepted:
		c.section.Holds[w.Key] = Hold{Why: NeverShown}
		return Verdict{Write: w, Err: errors.New("the server accepted it, but does not list it")}, nil
	case mayBeHidden(c, w.Sent):
		c.section.Holds[w.Key] = Hold{Why: NeverShown}
		return Verdict{Write: w, Err: fmt.Errorf("the listing may leave out such a record: %w", ErrUnclear)}, nil
	}
	w.State = NotApplied
	return Verdict{Write: w, Missing: true}, nil
}

// enterFound enters a create whose record the listing has shown. If that has been read by its
// id since, that reading counts, as the listing may leave out fields.
func enterFound(c *Collection, w *Write, listed *Record) (Verdict, *Need) {
	rec, need := readingAfter(c, w, listed.ID)
	switch {
	case need != nil:
		return Verdict{}, need
	case rec.JSON != nil:
		return enterCreate(c, w, rec, nil)
	}
	w.Record = listed.JSON
	return enterCreate(c, w, standIn(c.Rules, w, rec.At), errGoneSince)
}

// mayBeHidden reports whether a record's absence from the listing may say nothing: one of its
// values is a usual sign of a hidden record, and the listed ones all have another there.
func mayBeHidden(c *Collection, sent record.Fields) bool {
	for name, value := range sent {
		if record.SuggestsHidden(name, value) && c.listing.fields[name] > 0 && c.listing.values()[[2]string{name, string(value)}] == 0 {
			return true
		}
	}
	return false
}

// findCreated returns the listed record that a create made or, failing that, one that it may have made.
func findCreated(c *Collection, w *Write) (found, doubt *Record) {
	lookup := record.Lookup{Sent: listedPart(c, w.Sent), IDField: c.IDField, KeyField: c.Key}
	lookup.ExistedBefore = func(string) bool { return false } // Those are left out here.
	var near []*Record
	var candidates []json.RawMessage
	for _, rec := range c.listing.byFold()[fold(w.Key)] {
		if !existedBefore(c, w, rec.ID) {
			near = append(near, rec)
			candidates = append(candidates, rec.JSON)
		}
	}
	data, err := lookup.Find(candidates)
	switch {
	case data != nil:
		return c.listing.byID[c.idOf(data)], nil
	case len(near) == 1 && w.State == Applied: // It was accepted, so the one new record with its key is its own.
		return near[0], nil
	}
	if doubted, ok := errors.AsType[*record.DoubtError](err); ok {
		return nil, c.listing.byID[c.idOf(doubted.Record)]
	}
	if c.listing.At.Before(w.Until) {
		return nil, nil
	}
	return nil, findByValues(c, w, lookup)
}

// findByValues returns a new record that has all the values sent, as the server may have made up a key.
func findByValues(c *Collection, w *Write, lookup record.Lookup) *Record {
	if len(lookup.Sent) == 1 && w.before == nil { // Any record would do, and in a later run many may be new.
		return nil
	}
	for _, rec := range c.listing.records {
		if c.entries[rec.ID] == nil && !existedBefore(c, w, rec.ID) && lookup.Differing(record.Parse(rec.JSON), record.Respelled) == nil {
			return rec
		}
	}
	return nil
}

// listedPart returns the fields by which a listed record can be recognised.
func listedPart(c *Collection, sent record.Fields) record.Fields {
	part := record.Fields{}
	for name, value := range sent {
		isShown := c.listing.fields[name] > 0 && !slices.Contains(c.Omit, name)
		if name == c.Key || isShown && !c.acceptsStored(record.Path{name}) {
			part[name] = value
		}
	}
	return part
}

// enterCreate verifies the record that a create has made, and enters it in the base.
func enterCreate(c *Collection, w *Write, rec *Record, fault error) (Verdict, *Need) {
	v := verify(c, w, rec)
	if v.needsDetail {
		return Verdict{}, &Need{Unread: Unread{ID: rec.ID, Known: rec.JSON}, By: ByDetail}
	}
	e := c.newEntry(asCreated(c, w, rec), w.RowID, nil)
	e.Created = true
	e = v.enter(e).withSecrets(w.Secrets)
	w.State = Applied
	w.Record = e.Record

	delete(c.section.Holds, w.Key)
	switch {
	case w.Undoes != nil:
		c.restore(w.Reverses, recreated(c, c.identified(w.Restores), w))
	case w.Base != nil:
		c.remove(c.identified(w.Base).id)
		c.put(e)
	default:
		c.put(e)
	}
	noteRecent(c, w, rec.ID, nil)
	v.addError(checkSingle(c, w, rec))
	return v.verdict(fault), nil
}

// asCreated returns a record as its create left it, without what others may have added before the reading.
func asCreated(c *Collection, w *Write, rec *Record) json.RawMessage {
	response := record.Parse(w.Record)
	created := record.Fields{}
	for name, value := range record.Parse(rec.JSON) {
		switch {
		case w.Sent[name] != nil, name == c.IDField:
			created[name] = value
		case response[name] != nil:
			created[name] = response[name]
		case isDefault(c, w, rec, name, value):
			created[name] = value
		}
	}
	return record.Encode(created)
}

// isDefault reports whether a field that was neither sent nor in the response is the server's own:
// every record has it, and it was read at once or has the same value in another.
func isDefault(c *Collection, w *Write, rec *Record, name string, value json.RawMessage) bool {
	if c.listing.fields[name] < c.listing.Len() {
		return false
	}
	return rec.At.Sub(w.Time) < time.Minute || c.listing.values()[[2]string{name, string(value)}] > 1
}

// checkSingle fails if another record has come to have the key of one that was created.
func checkSingle(c *Collection, w *Write, rec *Record) error {
	if c.listing.round < w.round {
		return nil
	}
	for _, twin := range c.listing.byFold()[fold(rec.Key)] {
		if twin.ID != rec.ID && twin.Key == rec.Key && c.Record(twin.ID) != nil {
			return fmt.Errorf("the record is there twice, with the ids %s and %s", plain.Quote(twin.ID), plain.Quote(rec.ID))
		}
	}
	return nil
}
