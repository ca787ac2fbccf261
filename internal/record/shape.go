package record

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// A Shape says what a user's type or file can hold at one place in a record, and what
// the user means by leaving that place out.
type Shape interface {
	// Field returns the shape of an object's field, or nil if the user cannot hold it.
	Field(name string) Shape
	// Element returns the shape of a list's elements.
	Element() Shape
	// Omitted returns the value that stands for leaving the place out, which is nil if that
	// removes the key. If isEdit is false, leaving it out leaves the server's value alone.
	Omitted() (value json.RawMessage, isEdit bool)
	// Read returns a server's value as the user would get it. A struct turns null into
	// its zero value, and drops the fields that it lacks.
	Read(value json.RawMessage) json.RawMessage
}

// Open is the shape of plain JSON: it holds anything, and a key that is left out is removed.
var Open Shape = open{}

// Cell is the shape of a column's cell: plain JSON, for which empty stands for null.
var Cell Shape = open{omitted: "null"}

type open struct{ omitted string }

func (open) Field(string) Shape { return Open }

func (open) Element() Shape { return Open }

func (open) Read(value json.RawMessage) json.RawMessage { return value }

func (o open) Omitted() (json.RawMessage, bool) {
	if o.omitted == "" {
		return nil, true
	}
	return json.RawMessage(o.omitted), true
}

// Columns is the shape of an object of which the user holds only these fields.
type Columns map[string]Shape

// Field returns the shape of a column, or nil.
func (c Columns) Field(name string) Shape { return c[name] }

// Element returns [Open].
func (Columns) Element() Shape { return Open }

// Omitted returns an empty object, in which each column is then left out.
func (Columns) Omitted() (json.RawMessage, bool) { return json.RawMessage("{}"), true }

// Read returns value.
func (Columns) Read(value json.RawMessage) json.RawMessage { return value }

// ShapeOf returns the shape of a Go type, as encoding/json encodes it. A field that is
// left out stands for its zero value, unless that cannot be encoded, as an absent Opt cannot.
func ShapeOf[T any]() Shape { return newTypeShape(reflect.TypeFor[T](), false) }

type typeShape struct {
	declared reflect.Type
	inner    reflect.Type // behind any pointers and Opts
	inMap    bool
	quoted   bool                    // its tag has the string option
	fields   func() map[string]Shape // of a struct
	element  func() Shape            // of a list or a map
}

func newTypeShape(t reflect.Type, inMap bool) *typeShape {
	s := &typeShape{declared: t, inner: unwrap(t), inMap: inMap}
	s.fields = sync.OnceValue(func() map[string]Shape {
		fields := map[string]Shape{}
		addFields(fields, s.inner)
		return fields
	})
	s.element = sync.OnceValue(func() Shape { return newTypeShape(s.inner.Elem(), s.inner.Kind() == reflect.Map) })
	return s
}

// unwrap returns the type of the value that a pointer or a harborkit.Opt holds.
func unwrap(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return unwrap(t.Elem())
	}
	get, ok := t.MethodByName("Get")
	if ok && strings.HasPrefix(t.Name(), "Opt[") && get.Type.NumOut() == 2 {
		return unwrap(get.Type.Out(0))
	}
	return t
}

// addFields adds a struct's fields by their JSON names. Its own hide those that it embeds.
func addFields(fields map[string]Shape, t reflect.Type) {
	var embedded []reflect.Type
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		if f.Anonymous && name == "" && unwrap(f.Type).Kind() == reflect.Struct {
			embedded = append(embedded, unwrap(f.Type))
			continue
		}
		if name == "" {
			name = f.Name
		}
		if f.IsExported() && tag != "-" && fields[name] == nil {
			shape := newTypeShape(f.Type, false)
			shape.quoted = slices.Contains(strings.Split(options, ","), "string")
			fields[name] = shape
		}
	}
	for _, inner := range embedded {
		if inner != t {
			addFields(fields, inner)
		}
	}
}

// isPlainJSON reports whether a type takes any JSON as it is.
func isPlainJSON(t reflect.Type) bool {
	return t.Kind() == reflect.Interface || t == reflect.TypeFor[json.RawMessage]()
}

func (s *typeShape) encodesItself() bool {
	return reflect.PointerTo(s.inner).Implements(reflect.TypeFor[json.Marshaler]())
}

func (s *typeShape) Field(name string) Shape {
	switch {
	case isPlainJSON(s.inner):
		return Open
	case s.encodesItself():
		return Cell
	case s.inner.Kind() == reflect.Struct:
		return s.fields()[name]
	case s.inner.Kind() == reflect.Map:
		return s.element()
	}
	return nil
}

func (s *typeShape) Element() Shape {
	isList := s.inner.Kind() == reflect.Slice || s.inner.Kind() == reflect.Array
	if !isList || s.encodesItself() {
		return Open
	}
	return s.element()
}

func (s *typeShape) Omitted() (json.RawMessage, bool) {
	if s.inMap {
		return nil, true
	}
	zero := reflect.Zero(s.declared)
	switch { // Many servers refuse null for a list or an object.
	case isPlainJSON(s.declared), s.declared == reflect.TypeFor[time.Time](): // Nobody means the year 1.
		return Null, true
	case s.declared.Kind() == reflect.Slice:
		zero = reflect.MakeSlice(s.declared, 0, 0)
	case s.declared.Kind() == reflect.Map:
		zero = reflect.MakeMap(s.declared)
	}
	value, err := json.Marshal(zero.Interface())
	if s.quoted && (IsNumber(value) || s.declared.Kind() == reflect.Bool) {
		value = Encode(string(value))
	}
	return value, err == nil
}

func (s *typeShape) Read(value json.RawMessage) json.RawMessage {
	v := reflect.New(s.declared).Interface()
	if value != nil && strictjson.Decode(value, v) != nil {
		return value
	}
	read, err := json.Marshal(v)
	if err != nil {
		return value
	}
	return read
}
