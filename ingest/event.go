package ingest

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
)

// Assumption: the vendor's "64 KB" is binary.
const maxBody = 64 << 10

// An Event is something that happened, a new card, or both: it needs a Name or
// a State. Its JSON form is the vendor's. It has "event", "event_id", "data" and
// "state". A card has its fields in snake case, such as "players_online", and a
// "type" of "game_server" or "status".
type Event struct {
	// Name is what push rules match: at most 80 characters. The server folds it
	// to a-z, 0-9, ".", "_" and "-", and takes "state.updated" if it is empty.
	Name string
	// ID makes a repeat harmless: at most 255 characters. If it is empty, Send
	// makes one: the same on every run of an item in a bulk job, and otherwise random.
	// In a job it comes from the item, the event's name and how many of that name the
	// item has sent, so editing the item or restarting the job gives new ones.
	ID string
	// Data has at most 40 keys. Each value must encode as a JSON scalar, or as a
	// list of them, which the server joins with ", ". A text takes 500 characters.
	// A nested value is refused, as the server would drop it.
	Data map[string]any
	// State, if set, replaces the whole card.
	State State
}

// State is a card: a [GameServer] or a [Status], or a pointer to one.
type State interface {
	jsonFields() map[string]any
	check(*problems)
	fitted() State
}

// Validate returns the error with which [Client.Send] would refuse e, or nil. The
// error lists every offending field, by its name in JSON, with its limit. It
// matches [harborkit.ErrInvalidRequest], and also [harborkit.ErrTooLarge] if the
// body would pass 64 KiB. Text that is not valid UTF-8 is refused too.
func (e Event) Validate() error {
	if e.ID == "" {
		e.ID = strings.Repeat("0", idLength)
	}
	_, err := e.body()
	return err
}

// Fit returns e with its card cut down by [GameServer.Fit] or [Status.Fit].
// The name, the id and the data are never cut.
func (e Event) Fit() Event {
	if card := e.card(); card != nil {
		e.State = card.fitted()
	}
	return e
}

// MarshalJSON returns e in the vendor's format. It checks no limit and adds no id.
func (e Event) MarshalJSON() ([]byte, error) {
	var state map[string]any
	if card := e.card(); card != nil {
		state = card.jsonFields()
	}
	return encode(struct {
		Name  string         `json:"event,omitempty"`
		ID    string         `json:"event_id,omitempty"`
		Data  map[string]any `json:"data,omitempty"`
		State map[string]any `json:"state,omitempty"`
	}{e.Name, e.ID, e.Data, state})
}

// card returns the state, or nil if that is a nil pointer.
func (e Event) card() State {
	if v := reflect.ValueOf(e.State); v.Kind() == reflect.Pointer && v.IsNil() {
		return nil
	}
	return e.State
}

func (e *Event) textFields() textFields {
	return textFields{{"event", &e.Name, 80, exact}, {"event_id", &e.ID, 255, exact}}
}

// body returns the bytes to send, if e is within every limit.
func (e Event) body() ([]byte, error) {
	p := newProblems()
	e.textFields().check(p, "")
	checkData(p, e.Data)
	if card := e.card(); card != nil {
		card.check(p)
	} else if strings.TrimSpace(e.Name) == "" {
		p.add("event", "an event needs a name, a state or both")
	}

	body, err := e.MarshalJSON()
	if err != nil && p.list.Len() == 0 { // Otherwise checkData has named the value.
		p.add("data", "%v", err)
	}
	p.checkSize("the body", len(body), maxBody)
	return body, p.err()
}

// UnmarshalJSON is [ParseEvent], except that null does nothing.
func (e *Event) UnmarshalJSON(data []byte) error { return unmarshal(data, e, readEvent) }

// encode is json.Marshal without the escapes for HTML, which would count against maxBody.
func encode(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}
