package ingest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harborkit/harborkit/internal/strictjson"
)

// maxInput leaves room for indentation, and for a card that is yet to be cut.
const maxInput = 1 << 20

// ParseEvent reads one event in the vendor's JSON, of at most 1 MiB. It is strict
// where the server is silent: an unknown or repeated field, a value of the wrong
// type and an unknown type of card are errors, which are all listed and match
// [harborkit.ErrInvalidRequest].
//
// A game server without "online" is online, as the vendor has it, and the field
// may also be "yes" or 1, or "no" or 0. A "players_online" of 0 is sent as 0, even
// beside a list of players. A null field counts as absent. A number in Data is a
// [json.Number], with all its digits. The text is UTF-8, unless a byte order mark
// says that it is UTF-16.
//
// The limits are left to [Event.Validate] and [Client.Send], so that [Event.Fit]
// can come first.
func ParseEvent(data []byte) (Event, error) { return parse(data, readEvent) }

// parse reads a JSON object with read. A field that read does not take is an error.
func parse[T any](data []byte, read func(object) T) (T, error) {
	var zero T
	p := newProblems()
	p.checkSize("the input", len(data), maxInput)
	if p.tooLarge {
		return zero, p.err()
	}
	value, err := oneValue(data)
	if err != nil {
		p.add("the input", "%v", err)
		return zero, p.err()
	}
	o, ok := readObject(p, "", value)
	if !ok {
		return zero, p.err()
	}
	parsed := read(o)
	o.refuseRest()
	if err := p.err(); err != nil {
		return zero, err
	}
	return parsed, nil
}

func unmarshal[T any](data []byte, dst *T, read func(object) T) error {
	if string(data) == "null" {
		return nil
	}
	parsed, err := parse(data, read)
	if err == nil {
		*dst = parsed
	}
	return err
}

// unmarshalCard reads a card by itself, which need not name its type.
func unmarshalCard[T State](data []byte, dst *T, cardType string, read func(object) T) error {
	return unmarshal(data, dst, func(o object) T {
		var given string
		hasType := take(o, "type", &given, "a string")
		if hasType && given != cardType {
			o.problem("type", "it must be "+cardType)
		}
		return read(o)
	})
}

// oneValue returns the JSON value that is the whole of a file.
func oneValue(file []byte) (json.RawMessage, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil || !utf8.Valid(data) {
		return nil, errors.New("not valid UTF-8")
	}
	var value json.RawMessage
	err = json.Unmarshal(data, &value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:max(0, syntax.Offset-1)], []byte("\n"))
		return nil, fmt.Errorf("not JSON: line %d: %w", line, err)
	}
	return value, err
}

func readEvent(o object) (e Event) {
	e.textFields().read(o)
	if data, ok := o.child("data"); ok {
		e.Data = map[string]any{}
		for _, key := range data.Names() {
			var v any
			take(data, key, &v, "a JSON value")
			e.Data[key] = v
		}
	}
	if state, ok := o.child("state"); ok {
		e.State = readState(state)
	}
	return e
}

func readState(o object) (card State) {
	var cardType string
	take(o, "type", &cardType, "a string")
	switch cardType {
	case gameServerType:
		card = readGameServer(o)
	case statusType:
		card = readStatus(o)
	default:
		o.problem("type", "it must be "+gameServerType+" or "+statusType)
		return nil
	}
	o.refuseRest()
	return card
}

// An object is a JSON object that is being read, and the list that its problems are added to.
type object struct {
	strictjson.Object
	problems *problems
	prefix   string // goes before a field's name in a problem
}

// readObject splits up value, which is valid JSON. The outermost has no name.
func readObject(p *problems, name string, value json.RawMessage) (object, bool) {
	fields, err := strictjson.Split(value)
	if err != nil {
		p.add(cmp.Or(name, "the input"), "%v", err)
	}
	o := object{Object: fields, problems: p}
	if name != "" {
		o.prefix = name + "."
	}
	for _, name := range o.Repeated {
		o.problem(name, "given more than once")
	}
	return o, err == nil
}

// take reads a field into dst, and reports whether it had a value of that type.
func take[T any](o object, name string, dst *T, want string) bool {
	value := o.Take(name)
	if value == nil {
		return false
	}
	err := strictjson.Decode(value, dst)
	if err != nil {
		o.problem(name, "it must be "+want)
	}
	return err == nil
}

// child takes a field that must be an object, and reports whether there is one.
func (o object) child(name string) (object, bool) {
	value := o.Take(name)
	if value == nil {
		return object{}, false
	}
	return readObject(o.problems, o.prefix+name, value)
}

// refuseRest reports each field that has not been taken as unknown.
func (o object) refuseRest() {
	for _, name := range o.Names() {
		o.problem(name, "unknown field")
	}
}

func (o object) problem(name, what string) { o.problems.add(o.prefix+name, "%s", what) }
