package harborkit

import (
	"encoding/json"
	"errors"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// An Opt is a field that is absent, null or a value, as a PATCH needs to leave a field
// alone, clear it or set it. The zero Opt is absent. Its field must be tagged omitzero:
//
//	Title harborkit.Opt[string] `json:"title,omitzero"`
type Opt[T any] struct {
	value     T
	set, null bool
}

// Set returns an Opt that holds v, which may be T's zero value.
func Set[T any](v T) Opt[T] { return Opt[T]{value: v, set: true} }

// Null returns an Opt that is null.
func Null[T any]() Opt[T] { return Opt[T]{null: true} }

// Get returns the value, and whether there is one.
func (o Opt[T]) Get() (T, bool) { return o.value, o.set }

// IsNull reports whether o is null.
func (o Opt[T]) IsNull() bool { return o.null }

// IsZero reports whether o is absent.
func (o Opt[T]) IsZero() bool { return !o.set && !o.null }

// MarshalJSON fails if o is absent, since a null in its place would clear the field.
func (o Opt[T]) MarshalJSON() ([]byte, error) {
	switch {
	case o.null:
		return []byte("null"), nil
	case o.set:
		return json.Marshal(&o.value)
	}
	return nil, errors.New(`an absent Opt cannot be encoded: tag its field omitzero, as in json:"name,omitzero"`)
}

// UnmarshalJSON makes o null or a value. Numbers decode as in [Client.Do].
func (o *Opt[T]) UnmarshalJSON(data []byte) error {
	var value *T
	if err := strictjson.Decode(data, &value); err != nil {
		return err
	}
	if *o = Null[T](); value != nil {
		*o = Set(*value)
	}
	return nil
}
