package record

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
)

// A Lookup decides whether a create whose outcome is unknown has arrived.
type Lookup struct {
	// Sent has the fields that were sent, less any that the server does not give back.
	Sent              Fields
	IDField, KeyField string
	// ExistedBefore reports whether a listing from before the write had the record with
	// an id. It is nil if there was no such listing.
	ExistedBefore func(id string) bool
}

// A DoubtError names a record that may be the one that a create made.
type DoubtError struct {
	Record json.RawMessage
	text   string
}

func (e *DoubtError) Error() string { return e.text }

// How well a record fits what was sent.
const (
	fitNear      = iota // only its key is near
	fitRespelled        // it is new, and its key and values are respelled
	fitOtherCase        // its values are equal, and its key differs in letter case
	fitExact
)

// Find returns the record that the create made, or nil if none of records can be it.
//
// That is one with the key, in any letter case, and [Equal] values. It is also a
// [Respelled] one that a listing from before the write lacked, whose key may differ in
// accents and punctuation too. Any other with a near key, and a second that fits as
// well as the first, gives a [*DoubtError].
func (l Lookup) Find(records []json.RawMessage) (json.RawMessage, error) {
	folded := Fold(l.Sent[l.KeyField])
	var best []json.RawMessage
	bestFit := fitNear
	for _, data := range records {
		fields := Parse(data)
		if Fold(fields[l.KeyField]) != folded || l.ExistedBefore != nil && l.ExistedBefore(Plain(fields[l.IDField])) {
			continue
		}
		fit := l.fit(fields)
		if fit > bestFit {
			best = nil
			bestFit = fit
		}
		if fit == bestFit {
			best = append(best, data)
		}
	}
	switch {
	case len(best) == 0:
		return nil, nil
	case bestFit == fitNear:
		return nil, l.doubtNear(best[0])
	case len(best) > 1:
		return nil, &DoubtError{best[0], fmt.Sprintf("the record is there twice, as %s and %s", l.Name(best[0]), l.Name(best[1]))}
	}
	return best[0], nil
}

func (l Lookup) fit(stored Fields) int {
	sentKey := Plain(l.Sent[l.KeyField])
	storedKey := Plain(stored[l.KeyField])
	equalValues := l.Differing(stored, Equal) == nil
	switch {
	case equalValues && Equal(l.Sent[l.KeyField], stored[l.KeyField]):
		return fitExact
	case equalValues && strings.EqualFold(sentKey, storedKey):
		return fitOtherCase
	case l.ExistedBefore != nil && l.Differing(stored, Respelled) == nil:
		return fitRespelled
	}
	return fitNear
}

// IsZeroTime reports whether a value is what a struct sends for a time that it leaves to the server.
func IsZeroTime(value json.RawMessage) bool { return string(value) == `"0001-01-01T00:00:00Z"` }

// Differing returns the fields sent, other than the key and the id, that a record has otherwise.
func (l Lookup) Differing(stored Fields, same func(sent, stored json.RawMessage) bool) (names []string) {
	for name, value := range l.Sent {
		serversChoice := name == l.IDField || IsZeroTime(value)
		if name != l.KeyField && !serversChoice && !same(value, stored[name]) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (l Lookup) doubtNear(data json.RawMessage) error {
	differing := l.Differing(Parse(data), Equal)
	if differing == nil {
		differing = []string{l.KeyField}
	}
	return &DoubtError{data, fmt.Sprintf("%s has a similar %s, but may not be the record that was sent, as it differs in %s",
		l.Name(data), plain.Quote(l.KeyField), plain.QuoteAll(differing))}
}

// Name gives a record's id and key, for a message.
func (l Lookup) Name(data json.RawMessage) string {
	fields := Parse(data)
	return fmt.Sprintf("id %s (%s)", plain.Short(fields.Text(l.IDField), 100), plain.Short(fields.Text(l.KeyField), 100))
}

// Assumption: these are the usual ways to say that a record is left out of listings.
var hiddenPattern = regexp.MustCompile(`(?i)^(is_?)?(visible|active|enabled|published|public|listed)=false$|` +
	`^(is_?)?(hidden|archived|draft|deleted|disabled|private)=true$|` +
	`^(status|state|visibility)=(hidden|archived|draft|deleted|disabled|private|inactive|unlisted)$`)

// SuggestsHidden reports whether a field's value is one by which a server may leave its record
// out of a listing. It serves only to keep a lost create from being sent again.
func SuggestsHidden(name string, value json.RawMessage) bool {
	return hiddenPattern.MatchString(name + "=" + Plain(value))
}
