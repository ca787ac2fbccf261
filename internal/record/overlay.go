package record

import (
	"encoding/json"
	"fmt"
	"slices"
)

// An Overlaid is the result of [Overlay]. Its lists name the server's values that the user
// never had and that Value lacks, such as "variants[0].photo".
type Overlaid struct {
	Value json.RawMessage
	// Removed were inside an element or an object that the user has removed. Ids,
	// numbers and times are not listed, as a server adds those by itself.
	Removed []string
	// Lost were replaced, or were in list elements that could not be told apart.
	Lost []string
}

// Overlay returns the server's value, stored, with the changes that the user made between
// before and after. What the user never had stays, at any depth. The name is that of the
// value, or "" for a whole record.
//
// Objects are changed key by key. A list becomes the user's, but each element keeps the
// fields that only the server has. Elements are matched by id, or by being unchanged, or
// as the only one that differs, if it has kept its place.
func Overlay(name string, stored, before, after json.RawMessage, shape Shape) Overlaid {
	var o Overlaid
	o.Value = o.lay(name, stored, before, after, shape)
	return o
}

func (o *Overlaid) lay(name string, stored, before, after json.RawMessage, shape Shape) json.RawMessage {
	switch {
	case Identical(before, after):
		return stored
	case IsObject(stored) && IsObject(after):
		return o.layObject(name, Parse(stored), Parse(before), Parse(after), shape)
	case IsList(stored) && IsList(after):
		return o.layList(name, elements(stored), elements(before), elements(after), shape.Element())
	case !IsNull(before):
		o.remove(unseen(name, stored, before, shape))
	case !Equal(stored, after):
		o.lose(unseen(name, stored, before, shape))
	}
	return after
}

func (o *Overlaid) layObject(name string, stored, before, after Fields, shape Shape) json.RawMessage {
	for _, key := range Names(before, after) {
		field := shape.Field(key)
		if field == nil {
			continue
		}
		wanted := after[key]
		if wanted == nil {
			omitted, isEdit := field.Omitted()
			if !isEdit {
				continue
			}
			wanted = omitted
		}
		stored.Set(Path{key}, o.lay(join(name, key), stored[key], before[key], wanted, field))
	}
	return Encode(stored)
}

func (o *Overlaid) layList(name string, stored, before, after []json.RawMessage, shape Shape) json.RawMessage {
	onServer := pairWithStored(before, stored)
	origins := pairWithOrigins(after, before)

	result := slices.Clone(after)
	kept := make([]bool, len(stored))
	ambiguous := false // A new element may be an edit of one that seems to be removed.
	for i, origin := range origins {
		if origin == unpaired || onServer[origin] == unpaired {
			ambiguous = ambiguous || decodeElement(after[i]).id == ""
			continue
		}
		at := onServer[origin]
		kept[at] = true
		result[i] = o.lay(index(name, at), stored[at], before[origin], after[i], shape)
	}
	for at, value := range stored {
		if kept[at] {
			continue
		}
		dropped := unseen(index(name, at), value, partnerOf(at, onServer, before), shape)
		if ambiguous {
			o.lose(dropped)
		} else {
			o.remove(dropped)
		}
	}
	return Encode(result)
}

func (o *Overlaid) lose(values []named) {
	for _, v := range values {
		o.Lost = append(o.Lost, v.name)
	}
}

func (o *Overlaid) remove(values []named) {
	for _, v := range values {
		if !v.isID && !IsNumber(v.value) && !IsTime(v.value) {
			o.Removed = append(o.Removed, v.name)
		}
	}
}

type named struct {
	name  string
	value json.RawMessage
	isID  bool
}

// unseen returns the parts of the server's value that the user's copy of it lacks.
func unseen(name string, stored, had json.RawMessage, shape Shape) (values []named) {
	switch {
	case IsEmpty(stored) || standsFor(shape, stored):
		return nil
	case IsObject(stored):
		fields := Parse(stored)
		hadFields := Parse(had)
		for _, key := range Names(fields) {
			inner := unseen(join(name, key), fields[key], hadFields[key], fieldOf(shape, key))
			if len(inner) == 1 && slices.Contains(idFields, key) {
				inner[0].isID = true
			}
			values = append(values, inner...)
		}
	case IsList(stored):
		list := elements(stored)
		hadList := elements(had)
		onServer := pairWithStored(hadList, list)
		for at, value := range list {
			values = append(values, unseen(index(name, at), value, partnerOf(at, onServer, hadList), shape.Element())...)
		}
	case had == nil:
		return []named{{name: name, value: stored}}
	}
	return values
}

// standsFor reports whether leaving a place out stands for this value, as it does for 0 under omitempty.
func standsFor(shape Shape, value json.RawMessage) bool {
	omitted, isEdit := shape.Omitted()
	return isEdit && Equal(omitted, value)
}

func fieldOf(shape Shape, name string) Shape {
	if field := shape.Field(name); field != nil {
		return field
	}
	return Open
}

// pairWithOrigins returns, for each element of the user's list, its place before the user's changes.
func pairWithOrigins(after, before []json.RawMessage) []int {
	origins := pair(decodeAll(after), decodeAll(before), sameID, identical)
	pairTheOnlyOnesLeft(origins, after, before)
	return origins
}

// pairWithStored returns the place on the server of each element that the user had.
func pairWithStored(had, stored []json.RawMessage) []int {
	return pair(decodeAll(had), decodeAll(stored), sameID, identical, storedAs, noOtherID)
}

func partnerOf(at int, partners []int, list []json.RawMessage) json.RawMessage {
	if i := slices.Index(partners, at); i >= 0 {
		return list[i]
	}
	return nil
}

// pairTheOnlyOnesLeft pairs the one element of after that has no partner with the one such of
// before, if it is in the same place and neither has an id. Otherwise it may be a new element,
// which must not inherit the fields of one that was removed.
func pairTheOnlyOnesLeft(partners []int, after, before []json.RawMessage) {
	i := slices.Index(partners, unpaired)
	if i < 0 || len(after) != len(before) || slices.Contains(partners[i+1:], unpaired) {
		return
	}
	if !slices.Contains(partners, i) && decodeElement(after[i]).id == "" && decodeElement(before[i]).id == "" {
		partners[i] = i
	}
}

var idFields = []string{"id", "_id", "uuid"}

// An element is one of a list, decoded once, as pairing may compare it with every other.
type element struct {
	value any
	id    string // "" if it has none
}

func decodeElement(data json.RawMessage) element {
	e := element{value: decode(data)}
	fields := Parse(data)
	for _, name := range idFields {
		if id := Plain(fields[name]); id != "" && id != "0" {
			e.id = id
			break
		}
	}
	return e
}

func decodeAll(list []json.RawMessage) (all []element) {
	for _, data := range list {
		all = append(all, decodeElement(data))
	}
	return all
}

func sameID(a, b element) bool { return a.id != "" && a.id == b.id }

// noOtherID reports false if two elements are known to be different ones.
func noOtherID(a, b element) bool { return a.id == "" || b.id == "" || a.id == b.id }

func identical(a, b element) bool { return equal(a.value, b.value, sameInstant) }

func storedAs(had, stored element) bool { return respelled(had.value, stored.value) }

func elements(list json.RawMessage) (all []json.RawMessage) {
	_ = json.Unmarshal(list, &all) // Anything but a list has none.
	return all
}

func join(name, key string) string {
	if name == "" {
		return key
	}
	return name + "." + key
}

func index(name string, i int) string { return fmt.Sprintf("%s[%d]", name, i) }
