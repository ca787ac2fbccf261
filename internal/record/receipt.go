package record

import (
	"encoding/json"
	"slices"

	"github.com/harborkit/harborkit/internal/sensitive"
)

// receiptFields are those in which a server tells how a request went. A record may have them too.
// Assumption: the vendor documents no response to a write, so these are the usual names.
var receiptFields = []string{"ok", "success", "status", "message", "result", "code", "created", "updated", "request_id"}

// IsReceipt reports whether the response to a write, as [In] found it, may only acknowledge
// the write, as {"ok": true, "id": 7} does. It is taken for the record if it says nothing
// of success, and has one of the fields that were given a value.
func IsReceipt(response json.RawMessage, idField string, sent Fields) bool {
	fields := Parse(response)
	for _, name := range []string{"ok", "success"} {
		if string(fields[name]) == "true" && sent[name] == nil {
			return true
		}
	}
	sentValues := false
	for name, value := range sent {
		if name == idField || IsBlank(value) { // A server may leave out an empty field.
			continue
		}
		sentValues = true
		if fields[name] != nil && (!slices.Contains(receiptFields, name) || Respelled(value, fields[name])) {
			return false
		}
	}
	isContent := func(name string) bool { return name != idField && !slices.Contains(receiptFields, name) }
	return sentValues || !slices.ContainsFunc(Names(fields), isContent)
}

// IsPartial reports whether the response to a write lacks a value that was sent, and that the
// user's type can hold, as {"id": 7, "slug": "shop"} does if a title was sent too. A server
// may well leave out a zero value or a secret, so those do not count.
func IsPartial(response json.RawMessage, sent Fields, shape Shape) bool {
	fields := Parse(response)
	for name, value := range sent {
		shownAs := inOtherCase(name, fields, func(string) bool { return true })
		if fields[shownAs] == nil && !isZero(value) && !sensitive.IsName(name) && (anyCase{shape}).Field(name) != nil {
			return true
		}
	}
	return false
}

// isZero reports whether a value is how Go encodes a zero value.
func isZero(value json.RawMessage) bool {
	return IsBlank(value) || IsZeroTime(value) || string(value) == "0" || string(value) == "false"
}
