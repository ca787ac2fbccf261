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
		items[i] = identify(value, idField)
	}
	return items
}

func identify(value json.RawMessage, idField string) Item {
	var fields Fields
	_ = json.Unmarshal(value, &fields) // What is not an object has none.
	for _, name := range []string{idField, "id", "ID", "Id", "_id", "uuid", "guid"} {
		if id := bytes.Trim(fields[name], `"`); len(id) > 0 && string(id) != "null" {
			return Item{maphash.Bytes(seed, id), true, value}
		}
	}
	var key uint64
	for name, v := range fields {
		if v[0] == '"' {
			key += maphash.String(seed, name+string(v))
		}
	}
	if key == 0 {
		key = maphash.Bytes(seed, value)
	}
	return Item{key, false, value}
}
