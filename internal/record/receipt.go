package record

import (
	"encoding/json"
	"slices"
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
		if name == idField || isBlank(decode(value)) { // A server may leave out an empty field.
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
