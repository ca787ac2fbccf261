package listing

import (
	"bytes"
	"encoding/json"
	"hash/maphash"

	"github.com/harborkit/harborkit/internal/record"
)

var seed = maphash.MakeSeed()

// An Item is what it takes to know one of a list's items again.
type Item struct {
	// Key is a hash of its id. With no id it is a hash of its text fields, which
	// leaves out any counter, or else of all of it.
	Key  uint64
	ID   json.RawMessage // nil if it has none
	JSON json.RawMessage
}

func (it Item) hasID() bool { return it.ID != nil }

// Items describes the items of a list. An id is under idField, or one of the usual names.
func Items(list json.RawMessage, idField string) []Item {
	var values []json.RawMessage
	_ = json.Unmarshal(list, &values) // Split has checked it.
	items := make([]Item, len(values))
	for i, value := range values {
		items[i] = newItem(value, idField)
	}
	return items
}

func newItem(value json.RawMessage, idField string) Item {
	id := idOf(value, idField)
	if id == nil {
		return Item{Key: hashOfText(value), JSON: value}
	}
	return Item{Key: maphash.Bytes(seed, bytes.Trim(id, `"`)), ID: id, JSON: value}
}

// idOf returns an item's id, or nil. What is not an object has no fields, and so no id.
func idOf(item json.RawMessage, idField string) json.RawMessage {
	// Most items have a usual id, and a struct finds it at a fraction of a map's cost.
	var usual struct {
		ID, UUID, GUID json.RawMessage
		Underscored    json.RawMessage `json:"_id"`
	}
	_ = json.Unmarshal(item, &usual)
	if idField == "" {
		return firstFilled(usual.ID, usual.Underscored, usual.UUID, usual.GUID)
	}
	var fields record.Fields
	_ = json.Unmarshal(item, &fields)
	return firstFilled(fields[idField], usual.ID)
}

func firstFilled(ids ...json.RawMessage) json.RawMessage {
	for _, id := range ids {
		if text := bytes.Trim(id, `"`); len(text) > 0 && string(text) != "null" {
			return id
		}
	}
	return nil
}

// hashOfText returns a hash of an item's text fields, or of all of it if it has none.
func hashOfText(item json.RawMessage) (hash uint64) {
	var fields record.Fields
	_ = json.Unmarshal(item, &fields) // What is not an object has no fields.
	for name, value := range fields {
		if value[0] == '"' {
			hash += maphash.String(seed, name+string(value))
		}
	}
	if hash == 0 {
		return maphash.Bytes(seed, item)
	}
	return hash
}
