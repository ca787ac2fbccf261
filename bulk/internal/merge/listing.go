package merge

import (
	"bytes"
	"encoding/json"
	"hash/maphash"
	"strings"
	"time"

	"github.com/harborkit/harborkit/internal/record"
)

// A Record is one reading of a record on the server.
type Record struct {
	ID, Key string
	JSON    json.RawMessage // nil if the server has said that there is none
	At      time.Time       // when the reading began
	Fetched bool            // it was read by its id, and so is whole

	round int // in which it was fetched
}

// HasPlainID reports whether the server gives the record an id, and that is a word or a number.
func (rec *Record) HasPlainID() bool {
	return !strings.HasPrefix(rec.ID, noID) && !strings.ContainsAny(rec.ID, "{[ ")
}

// noID is put before a key, to make an id for a record that has none.
const noID = "key:"

// A Listing is the records of a collection at one time.
type Listing struct {
	At time.Time // when it began
	// MaySkip means that it was read in several numbered pages, which can miss a record unseen.
	MaySkip bool

	round   int // in which it was taken
	records []*Record
	byID    map[string]*Record
	fields  map[string]int              // how many records have each field
	byFold  func() map[string][]*Record // by record.Fold of the key
	values  func() map[[2]string]int    // how many records have each field with each value
}

func (l *Listing) add(rec *Record) {
	l.records = append(l.records, rec)
	l.byID[rec.ID] = rec
}

func (l *Listing) indexByFold() map[string][]*Record {
	byFold := map[string][]*Record{}
	for _, rec := range l.records {
		folded := fold(rec.Key)
		byFold[folded] = append(byFold[folded], rec)
	}
	return byFold
}

func (l *Listing) countValues() map[[2]string]int {
	counts := map[[2]string]int{}
	for _, rec := range l.records {
		for name, value := range record.Parse(rec.JSON) {
			counts[[2]string{name, string(value)}]++
		}
	}
	return counts
}

func fold(key string) string { return record.Fold(record.Encode(key)) }

// byContent returns a function that finds the record with exactly the given JSON, or nil.
func (l *Listing) byContent() func(json.RawMessage) *Record {
	seed := maphash.MakeSeed()
	byHash := make(map[uint64]*Record, len(l.records))
	for _, rec := range l.records {
		byHash[maphash.Bytes(seed, rec.JSON)] = rec
	}
	return func(data json.RawMessage) *Record {
		rec := byHash[maphash.Bytes(seed, data)]
		if rec == nil || !bytes.Equal(rec.JSON, data) {
			return nil
		}
		return rec
	}
}

// Len returns the number of records.
func (l *Listing) Len() int { return len(l.records) }

// Has reports whether the record with an id is listed.
func (l *Listing) Has(id string) bool { return l.byID[id] != nil }

// Records returns the listed records, which the caller must not change.
func (l *Listing) Records() []*Record { return l.records }

// Confirm completes a listing that may have skipped a record with an earlier one. What
// neither has is taken to be absent since the earlier began.
func (l *Listing) Confirm(earlier *Listing) {
	for _, rec := range earlier.records {
		if !l.Has(rec.ID) {
			l.add(rec)
		}
	}
	l.At = earlier.At
	l.MaySkip = false
}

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
