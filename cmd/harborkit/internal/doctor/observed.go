package doctor

import (
	"encoding/json"
	"regexp"
	"strconv"
	"time"

	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// maxDepth is how far into a record its structure is followed.
const maxDepth = 6

// A kind is a class of JSON values that one Go type holds. Kinds combine as a bit set.
type kind int

const (
	boolKind       kind = 1 << iota
	smallIntKind        // fits an int64 and a float64
	largeIntKind        // fits only an int64
	floatKind           // fits only a float64
	longNumberKind      // would lose digits in either
	timeKind
	stringKind
	listKind
	objectKind
	opaqueKind // too deep, or not readable
)

// observed sums up the JSON values that were seen at one place in the records, such as in one field.
type observed struct {
	count int // of values, with the nulls
	nulls int
	kinds kind // of the values that are not null

	objects  int                  // how many of the values were objects
	filled   int                  // how many of those had a field
	keys     []string             // of the objects, in the order first seen
	fields   map[string]*observed // the values under each key
	elements *observed            // those of the lists, and those under all keys together
}

// only reports whether there were values, and all were of the given kinds.
func (o *observed) only(kinds kind) bool { return o.kinds != 0 && o.kinds&^kinds == 0 }

// add takes in a value, which is valid JSON and depth levels below a record.
func (o *observed) add(value json.RawMessage, depth int) {
	o.count++
	switch {
	case record.IsNull(value):
		o.nulls++
	case !record.IsObject(value) && !record.IsList(value):
		o.kinds |= scalarKind(value)
	case depth >= maxDepth:
		o.kinds |= opaqueKind
	case record.IsList(value):
		o.addList(value, depth)
	default:
		o.addObject(value, depth)
	}
}

func (o *observed) addList(list json.RawMessage, depth int) {
	o.kinds |= listKind
	if o.elements == nil {
		o.elements = new(observed)
	}
	var items []json.RawMessage
	_ = json.Unmarshal(list, &items) // It is a valid list.
	for _, item := range items {
		o.elements.add(item, depth+1)
	}
}

// addObject records an object both ways, as only later values show whether it is a struct or a map.
func (o *observed) addObject(object json.RawMessage, depth int) {
	fields, err := strictjson.Split(object)
	if err != nil {
		o.kinds |= opaqueKind
		return
	}
	o.kinds |= objectKind
	o.objects++
	if o.fields == nil {
		o.fields = map[string]*observed{}
	}
	if o.elements == nil {
		o.elements = new(observed)
	}
	keys := fields.Names()
	if len(keys) > 0 {
		o.filled++
	}
	for _, key := range keys {
		if o.fields[key] == nil {
			o.fields[key] = new(observed)
			o.keys = append(o.keys, key)
		}
		value := fields.Take(key)
		o.fields[key].add(value, depth+1)
		o.elements.add(value, depth+1)
	}
}

// fieldName matches a key that a programmer chose, such as "line1" or "og:title", and not
// an address, a date or an id such as "rec_1".
var fieldName = regexp.MustCompile(`^[$@_]?\pL[\pL_:-]{0,40}(\pL\d{1,3}[\pL_:-]{0,20})?$`)

// isMap reports whether the objects' keys are data, as in {"ann@example.com": 3}. Such keys must
// not be printed. They are taken for data if one does not look like a field's name, or if none
// is in most of the objects.
func (o *observed) isMap() bool {
	common := false
	for key, field := range o.fields {
		if !fieldName.MatchString(key) {
			return true
		}
		if 2*field.count > o.filled {
			common = true
		}
	}
	return !common
}

func scalarKind(value json.RawMessage) kind {
	switch {
	case record.IsNumber(value):
		return numberKind(string(value))
	case !record.IsText(value):
		return boolKind
	case json.Unmarshal(value, new(time.Time)) == nil:
		return timeKind
	}
	return stringKind
}

func numberKind(number string) kind {
	_, intErr := strconv.ParseInt(number, 10, 64)
	float, _ := strconv.ParseFloat(number, 64) // One out of range is infinite, and so differs below.
	fitsFloat := strictjson.CanonicalNumber(strconv.FormatFloat(float, 'g', -1, 64)) == strictjson.CanonicalNumber(number)
	switch {
	case intErr == nil && fitsFloat:
		return smallIntKind
	case intErr == nil:
		return largeIntKind
	case fitsFloat:
		return floatKind
	}
	return longNumberKind
}
