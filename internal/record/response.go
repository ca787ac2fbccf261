package record

import (
	"encoding/json"
	"maps"
	"slices"
)

// In returns the record that a response is, or wraps as in {"data": {...}}. It returns nil
// for something like {"ok": true}. The id is "" if the record is new, and keyField may be too.
func In(response json.RawMessage, idField, keyField, id string, sent Fields) json.RawMessage {
	top := Parse(response)
	if top[idField] != nil || keyField != "" && top[keyField] != nil {
		return response
	}
	hasSent := func(f Fields) bool {
		for name, value := range sent {
			if f[name] != nil && Respelled(value, f[name]) {
				return true
			}
		}
		return false
	}
	for _, name := range slices.Sorted(maps.Keys(top)) {
		inner := Parse(top[name])
		if got := inner.Text(idField); got != "" && sent[name] == nil && (got == id || id == "" && hasSent(inner)) {
			return top[name]
		}
	}
	if hasSent(top) {
		return response
	}
	return nil
}
