package ingest_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/ingest"
)

var goodInputs = map[string]ingest.Event{
	`{"event": "é", "event_id": "7", "state": null}`: {Name: "é", ID: "7"},
	`{"event": "e", "data": {"id": 12345678901234567890123, "list": [1.10, "a"], "none": null}}`: {Name: "e", Data: map[string]any{
		"id": json.Number("12345678901234567890123"), "list": []any{json.Number("1.10"), "a"}, "none": nil,
	}},
	`{"state": {"type": "game_server"}}`:                                       {State: ingest.GameServer{Online: true}},
	`{"state": {"type": "game_server", "online": null, "players": ["a"]}}`:     {State: ingest.GameServer{Online: true, Players: []string{"a"}}},
	`{"state": {"online": false, "players_online": 0, "type": "game_server"}}`: {State: ingest.GameServer{}},
	`{"state": {"type": "status", "state": "away", "value": "3"}}`:             {State: ingest.Status{State: ingest.Away, Value: "3"}},
}

var badInputs = map[string][]string{
	``:                                   {"not JSON"},
	"{\n\"event\": \"e\",\n}":            {"not JSON: line 3"},
	`{"event": "a"} {"event": "b"}`:      {"after top-level value"},
	"{\"event\": \"caf\xe9\"}":           {"not valid UTF-8"},
	`[{"event": "e"}]`:                   {"the input: it must be a JSON object"},
	`null`:                               {"the input: it must be a JSON object"},
	`{"evnet": "e", "Event": "e"}`:       {"evnet: unknown field", "Event: unknown field"},
	`{"event": "a", "event": "b"}`:       {"event: given more than once"},
	`{"data": {"k": 1, "k": 2}}`:         {"data.k: given more than once"},
	`{"event_id": 7, "data": []}`:        {"event_id: it must be a string", "data: it must be a JSON object"},
	`{"state": {"name": "n"}}`:           {"state.type: it must be game_server or status"},
	`{"state": {"type": "game-server"}}`: {"state.type: it must be game_server or status"},

	`{"state": {"type": "status", "name": "n", "value": 3}}`:                 {"state.name: unknown field", "state.value: it must be a string"},
	`{"state": {"type": "game_server", "onlin": false, "players_max": 1.5}}`: {"state.onlin: unknown field", "state.players_max: it must be a whole"},
	`{"state": {"type": "game_server", "online": "maybe", "players": [1]}}`:  {"state.online: it must be true or false", "state.players: it must be a list"},
	`{"state": {"type": "game_server", "players_max": 1e30}}`:                {"state.players_max: it must be a whole"},
	`{"state": {"type": "game_server", "players": ["a", null]}}`:             {"state.players: it must be a list of strings"},
	`{"state": {"type": "game_server", "online": 2}}`:                        {"state.online: it must be"},
	`{"state": {"type": "game_server", "online": [true]}}`:                   {"state.online: it must be"},
}

func TestParseEvent(t *testing.T) {
	for input, want := range goodInputs {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(input)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range []string{input, "\uFEFF" + input + "\r\n", utf16} {
			if got, err := ingest.ParseEvent([]byte(file)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%q: got %+v, %v; want %+v", file, got, err, want)
			}
		}
	}
}

func TestParsedCardIsSentAsTheVendorWouldTakeIt(t *testing.T) {
	for fields, want := range map[string]string{
		`"online": "yes"`: `"online":true,"players_online":0`,
		`"online": 1`:     `"online":true,"players_online":0`,
		`"players_online": 3.0, "players_max": 2e1`: `"online":true,"players_max":20,"players_online":3`,
		`"online": "no"`:                           `"online":false,"players_online":0`,
		`"online": 0`:                              `"online":false,"players_online":0`,
		`"players": ["a"], "players_online": 0`:    `"online":true,"players":["a"],"players_online":0`,
		`"players": ["a"], "players_online": null`: `"online":true,"players":["a"],"players_online":1`,
	} {
		event, err := ingest.ParseEvent([]byte(`{"state": {"type": "game_server", ` + fields + `}}`))
		if err != nil {
			t.Fatal(err)
		}
		client, server := harbortest.Ingest(t)
		for _, e := range []ingest.Event{event, event.Fit()} {
			send(t, client, e)
			if string(server.Card()) != `{`+want+`,"type":"game_server"}` {
				t.Errorf("%s gives the card %s", fields, server.Card())
			}
		}
	}
}

func TestParseEventListsEveryMistake(t *testing.T) {
	for input, want := range badInputs {
		_, err := ingest.ParseEvent([]byte(input))
		wantRefusal(t, err, want...)
	}
}

func TestParseEventRefusesHugeInput(t *testing.T) {
	_, err := ingest.ParseEvent([]byte(`{"event": "e"}` + strings.Repeat(" ", 1<<20)))
	if !errors.Is(err, harborkit.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}

func TestEveryFieldSurvivesJSON(t *testing.T) {
	game, status := fullCards(1) // Limits are not the parser's concern.
	game.JoinURL = "steam://j"
	status.State = ingest.Unknown
	want := []ingest.Event{{Name: "e", ID: "1", Data: map[string]any{"k": "v"}, State: game}, {State: status}}
	data, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	var got []ingest.Event
	if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestCardIsReadByItself(t *testing.T) {
	type cards struct {
		Game   ingest.GameServer
		Status ingest.Status
		Event  ingest.Event
	}
	want := cards{ingest.GameServer{Online: true, PlayersMax: 20}, ingest.Status{ImageURL: "i"}, ingest.Event{Name: "e"}}
	var got cards
	for _, input := range []string{
		`{"Game": {"type": "game_server", "players_max": 20}, "Status": {"image_url": "i"}, "Event": {"event": "e"}}`,
		`{"Game": null, "Status": null, "Event": null}`, // This changes nothing.
	} {
		if err := json.Unmarshal([]byte(input), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", input, got, err, want)
		}
	}
	err := json.Unmarshal([]byte(`{"type": "status", "title": "t"}`), &got.Game)
	wantRefusal(t, err, "type: it must be game_server", "title: unknown field")
}

func FuzzParseEvent(f *testing.F) {
	for input := range goodInputs {
		f.Add([]byte(input))
	}
	for input := range badInputs {
		f.Add([]byte(input))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		event, err := ingest.ParseEvent(input)
		if err != nil {
			wantRefusal(t, err)
			return
		}
		if event.Validate() != nil {
			return
		}
		first, err := event.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		again, err := ingest.ParseEvent(first)
		if err != nil {
			t.Fatalf("%s: %v", first, err)
		}
		if second, err := again.MarshalJSON(); err != nil || !bytes.Equal(first, second) {
			t.Errorf("%s became %s, %v", first, second, err)
		}
	})
}
