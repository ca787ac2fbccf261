package sheet

import (
	"encoding/json"
)

// A kind is the type of a value or a column, spelled as in a header's suffix.
type kind string

const (
	kindNone   kind = "" // null, absent, or not known yet
	kindText   kind = "text"
	kindNumber kind = "number"
	kindBool   kind = "bool"
	kindJSON   kind = "json"

	// The values of these columns are text.
	kindDate kind = "date"
	kindURL  kind = "url"
)

func kindOf(value json.RawMessage) kind {
	if len(value) == 0 {
		return kindNone
	}
	switch value[0] {
	case 'n':
		return kindNone
	case '"':
		return kindText
	case 't', 'f':
		return kindBool
	case '{', '[':
		return kindJSON
	}
	return kindNumber
}

// with returns the kind of a column that holds values of both kinds.
func (k kind) with(other kind) kind {
	switch {
	case k == kindNone:
		return other
	case other == kindNone || other == k:
		return k
	}
	return kindJSON
}
