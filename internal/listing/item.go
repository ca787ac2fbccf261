package listing

import (
	"bytes"
	"encoding/json"
	"hash/maphash"
)

var seed = maphash.MakeSeed()

// An Item is what it takes to know one of a list's items again.
type Item struct {
	// Key is a hash of its id. With no id it is a hash of its text fields, which
	// leaves out any counter, or else of all of it.
	Key   uint64
	HasID bool
	JSON  json.RawMessage
}

// Items describes the items of a list. An id is under idField, or one of the usual names.
func Items(list json.RawMessage, idField string) []Item {
	var values []json.RawMessage
	_ = json.Unmarshal(list, &values) // Split has checked it.
	items := make([]Item, len(values))
	for i, value := range values {
		items[i].JSON = value
		items[i].identify(idField)
	}
	return items
}

func (it *Item) identify(idField string) {
	// Most items have an id, and a struct finds it at a fraction of a map's cost.
	var usual struct {
		ID, UUID, GUID json.RawMessage
		Underscored    json.RawMessage `json:"_id"`
	}
	_ = json.Unmarshal(it.JSON, &usual) // What is not an object has no fields.
	if idField == "" && it.takeID(usual.ID, usual.Underscored, usual.UUID, usual.GUID) {
		return
	}
	var fields Fields
	_ = json.Unmarshal(it.JSON, &fields)
	if it.takeID(fields[idField], usual.ID) {
		return
	}
	for name, v := range fields {
		if v[0] == '"' {
			it.Key += maphash.String(seed, name+string(v))
		}
	}
	if it.Key == 0 {
		it.Key = maphash.Bytes(seed, it.JSON)
	}
}

// takeID makes the first of ids that is not empty the item's, and reports whether there was one.
func (it *Item) takeID(ids ...json.RawMessage) bool {
	for _, id := range ids {
		if id := bytes.Trim(id, `"`); len(id) > 0 && string(id) != "null" {
			it.Key, it.HasID = maphash.Bytes(seed, id), true
			break
		}
	}
	return it.HasID
}
