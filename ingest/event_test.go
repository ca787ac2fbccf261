package ingest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/ingest"
)

func names(n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint("player", i)
	}
	return list
}

// chars returns n characters of four bytes each.
func chars(n int) string { return strings.Repeat("🎮", n) }

func link(n int) string { return "https://a.invalid/" + chars(n-len("https://a.invalid/")) }

// fullCards returns cards whose every field is over its limit by the given amount.
func fullCards(over int) (ingest.GameServer, ingest.Status) {
	game := ingest.GameServer{
		Name: chars(80 + over), Online: true, PlayersOnline: -over, PlayersMax: -over, Players: append(names(49+over), chars(32+over)),
		Version: chars(40 + over), Map: chars(80 + over), Game: chars(60 + over), Address: chars(120 + over),
		Description: chars(200 + over), ImageURL: link(512 + over), URL: link(512 + over), CTA: chars(40 + over),
	}
	return game, ingest.Status{
		Title: chars(80 + over), Label: chars(40 + over), Value: chars(40 + over), Text: chars(200 + over),
		ImageURL: link(512 + over), URL: link(512 + over), CTA: chars(40 + over),
	}
}

func wantRefusal(t *testing.T, err error, parts ...string) {
	t.Helper()
	if !errors.Is(err, harborkit.ErrInvalidRequest) {
		t.Fatalf("got %v, want ErrInvalidRequest", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q is missing from: %v", part, err)
		}
	}
}

func TestCardAsTheServerKeepsIt(t *testing.T) {
	for name, tc := range map[string]struct {
		card ingest.State
		want string
	}{
		"offline and empty": {ingest.GameServer{}, `{"online":false,"players_online":0,"type":"game_server"}`},
		"listed players are counted": {
			&ingest.GameServer{Online: true, Players: []string{"a", "b", "a"}},
			`{"online":true,"players":["a","b"],"players_online":2,"type":"game_server"}`,
		},
		"every field of a game server": {
			ingest.GameServer{
				Name: "n", Online: true, PlayersOnline: 9, PlayersMax: 8, Players: []string{"p"}, Version: "v", Map: "m",
				Game: "g", Address: "a", Description: "d", ImageURL: "http://i.invalid", URL: "https://u.invalid", CTA: "c", JoinURL: "steam://j",
			},
			`{"address":"a","cta":"c","description":"d","game":"g","image_url":"http://i.invalid","join_url":"steam://j","map":"m","name":"n",` +
				`"online":true,"players":["p"],"players_max":8,"players_online":9,"type":"game_server","url":"https://u.invalid","version":"v"}`,
		},
		"empty status": {ingest.Status{}, `{"type":"status"}`},
		"every field of a status": {
			ingest.Status{Title: "t", State: ingest.Busy, Label: "l", Value: "0", Text: "x", ImageURL: "http://i.invalid", URL: "https://u.invalid", CTA: "c"},
			`{"cta":"c","image_url":"http://i.invalid","label":"l","state":"busy","text":"x","title":"t","type":"status","url":"https://u.invalid","value":"0"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := harbortest.Ingest(t)
			send(t, client, ingest.Event{State: tc.card})
			if got := string(server.Card()); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
			if got, err := json.Marshal(tc.card); err != nil || string(got) != tc.want {
				t.Errorf("by itself: got %s, %v", got, err)
			}
		})
	}
}

func TestDataAsTheServerKeepsIt(t *testing.T) {
	client, server := harbortest.Ingest(t)
	send(t, client, ingest.Event{Name: "e", Data: map[string]any{
		"big": uint64(math.MaxUint64), "list": []any{"a\uFFFD", 1, true}, "none": nil, "when": time.Unix(0, 0).UTC(),
	}})
	const want = `{"big":18446744073709551615,"list":"a` + "\uFFFD" + `, 1, true","none":null,"when":"1970-01-01T00:00:00Z"}`
	if got := string(server.Events()[0].Data); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestLimitsCountCharacters(t *testing.T) {
	client, _ := harbortest.Ingest(t)
	data := map[string]any{"text": chars(500), "list": []string{chars(249), chars(249)}}
	for _, key := range names(38) {
		data[key] = 1
	}
	game, status := fullCards(0)
	send(t, client, ingest.Event{Name: chars(80), ID: chars(255), Data: data, State: game})
	send(t, client, ingest.Event{State: status})
}

func TestEveryOffendingFieldIsListed(t *testing.T) {
	over := func(limits map[string]int) (parts []string) {
		for field, limit := range limits {
			parts = append(parts, fmt.Sprintf(" %s: %d characters, over the limit of %d", field, limit+1, limit))
		}
		return parts
	}
	client, server := harbortest.Ingest(t)
	data := map[string]any{"text": chars(501), "list": []any{chars(498), 1}}
	for _, key := range names(39) {
		data[key] = 1
	}
	game, status := fullCards(1)

	_, err := client.Send(t.Context(), ingest.Event{Name: chars(81), ID: chars(256), Data: data, State: game})
	wantRefusal(t, err, over(map[string]int{
		"event": 80, "event_id": 255, "data.text": 500, "data.list": 500, "state.name": 80, "state.players[50]": 32,
		"state.version": 40, "state.map": 80, "state.game": 60, "state.address": 120, "state.description": 200,
		"state.image_url": 512, "state.url": 512, "state.cta": 40,
	})...)
	wantRefusal(t, err, "data: 41 keys, over the limit of 40", "state.players: 51 names, over the limit of 50",
		"state.players_online: -1, below the limit of 0", "state.players_max: -1, below the limit of 0")

	_, err = client.Send(t.Context(), ingest.Event{State: status})
	wantRefusal(t, err, over(map[string]int{
		"state.title": 80, "state.label": 40, "state.value": 40, "state.text": 200, "state.image_url": 512, "state.url": 512, "state.cta": 40,
	})...)
	if errors.Is(err, harborkit.ErrTooLarge) || server.Stats().Requests != 0 {
		t.Errorf("%d requests and %v; want none, and not ErrTooLarge", server.Stats().Requests, err)
	}
}

func TestRefusals(t *testing.T) {
	with := func(v any) ingest.Event { return ingest.Event{Name: "e", Data: map[string]any{"k": v}} }
	for name, tc := range map[string]struct {
		event ingest.Event
		want  string
	}{
		"only data":      {ingest.Event{Data: map[string]any{"k": 1}}, "needs a name, a state or both"},
		"nil card":       {ingest.Event{State: (*ingest.Status)(nil)}.Fit(), "needs a name, a state or both"},
		"map":            {with(map[string]int{}), "data.k: it is nested"},
		"struct":         {with(&struct{ A int }{}), "data.k: it is nested"},
		"raw object":     {with(json.RawMessage(` {"a": 1}`)), "data.k: it is nested"},
		"list of lists":  {with([][]int{{1}}), "data.k: it is nested"},
		"NaN":            {with(math.NaN()), "data.k: json: unsupported value"},
		"channel":        {with(make(chan int)), "data.k: json: unsupported type"},
		"Latin-1 data":   {with("caf\xe9"), "data.k: not valid UTF-8"},
		"Latin-1 list":   {with([]any{1, "caf\xe9"}), "data.k: not valid UTF-8"},
		"Latin-1 type":   {with(new(ingest.Condition("caf\xe9"))), "data.k: not valid UTF-8"},
		"Latin-1 JSON":   {with(json.RawMessage("\"caf\xe9\"")), "data.k: not valid UTF-8"},
		"Latin-1 id":     {ingest.Event{Name: "e", ID: "caf\xe9"}, "event_id: not valid UTF-8"},
		"escape in key":  {ingest.Event{Name: "e", Data: map[string]any{"\x1b[2J": chars(501)}}, `data.\x1b[2J: 501`},
		"other scheme":   {ingest.Event{State: ingest.GameServer{URL: "steam://x"}}, "state.url: not an http"},
		"no host":        {ingest.Event{State: ingest.Status{ImageURL: "logo.png"}}, "state.image_url: not an http"},
		"condition":      {ingest.Event{State: ingest.Status{State: "up"}}, `"up" is not one of [online offline busy away maintenance unknown]`},
		"endless faults": {ingest.Event{State: ingest.GameServer{Online: true, Players: slices.Repeat([]string{chars(33)}, 1000)}}, "; and 850 more"},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, tc.event.Validate(), tc.want) })
	}
}

func TestBodyLimit(t *testing.T) {
	client, server := harbortest.Ingest(t)
	padded := func(n int) ingest.Event {
		return ingest.Event{State: ingest.GameServer{JoinURL: strings.Repeat("&", n)}}
	}
	send(t, client, padded(1))
	room := 1 + 64<<10 - server.Calls()[0].BodySize

	if err := padded(room).Validate(); err != nil {
		t.Error(err)
	}
	send(t, client, padded(room))
	_, sendErr := client.Send(t.Context(), padded(room+1))
	for _, err := range []error{sendErr, padded(room + 1).Validate()} {
		wantRefusal(t, err, "65537 bytes, over the limit of 65536")
		if !errors.Is(err, harborkit.ErrTooLarge) {
			t.Errorf("got %v, want ErrTooLarge", err)
		}
	}
}

func TestFitKeepsTheTrueCount(t *testing.T) {
	alike := []string{chars(32) + "a", chars(32) + "b"}
	for name, tc := range map[string]struct{ card, want ingest.GameServer }{
		"counted":     {ingest.GameServer{Players: names(80)}, ingest.GameServer{PlayersOnline: 80, Players: names(50)}},
		"given":       {ingest.GameServer{PlayersOnline: 99, Players: names(80)}, ingest.GameServer{PlayersOnline: 99, Players: names(50)}},
		"alike names": {ingest.GameServer{Players: alike}, ingest.GameServer{PlayersOnline: 2, Players: []string{chars(32)}}},
	} {
		if got := tc.card.Fit(); !reflect.DeepEqual(got, tc.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
	if alike[0] != chars(32)+"a" {
		t.Error("Fit changed the caller's list")
	}
}

func TestFitCutsOnlyWhatStaysTrue(t *testing.T) {
	game, status := fullCards(1)
	wantGame, wantStatus := fullCards(0)
	wantGame.PlayersOnline = -1
	wantGame.PlayersMax = -1
	wantGame.Players = names(50)
	wantGame.Address = game.Address
	wantGame.ImageURL = game.ImageURL
	wantGame.URL = game.URL
	wantStatus.ImageURL = status.ImageURL
	wantStatus.URL = status.URL
	if got := game.Fit(); !reflect.DeepEqual(got, wantGame) {
		t.Errorf("got  %+v\nwant %+v", got, wantGame)
	}
	if got := (ingest.Event{State: &status}).Fit().State; got != wantStatus {
		t.Errorf("got  %+v\nwant %+v", got, wantStatus)
	}
}

func TestServerTakesAnyFittedCard(t *testing.T) {
	client, _ := harbortest.Ingest(t)
	r := rand.New(rand.NewPCG(1, 2))
	text := func(longest int) string {
		pieces := []string{"a", "é", "🎮", "\xff", "\n", `"`, "<"}
		var b strings.Builder
		for range r.IntN(longest) {
			b.WriteString(pieces[r.IntN(len(pieces))])
		}
		return b.String()
	}
	for range 100 {
		card := ingest.GameServer{Online: true, Name: text(160), Version: text(80), Map: text(160), Game: text(120), Description: text(400), CTA: text(80)}
		for range r.IntN(100) {
			card.Players = append(card.Players, text(64))
		}
		fitted := card.Fit()
		send(t, client, ingest.Event{State: fitted})
		if !reflect.DeepEqual(fitted.Fit(), fitted) {
			t.Fatalf("a second Fit changed %+v", fitted)
		}
	}
}

func TestAServerWithPlayersMustBeOnline(t *testing.T) {
	for _, card := range []ingest.GameServer{{Players: names(1)}, {PlayersOnline: 3}, ingest.GameServer{Players: names(80)}.Fit()} {
		err := ingest.Event{State: card}.Validate()
		if !errors.Is(err, harborkit.ErrInvalidRequest) || !strings.Contains(err.Error(), "set Online") {
			t.Errorf("%+v: got %v", card, err)
		}
		card.Online = true
		if (ingest.Event{State: card}).Validate() != nil {
			t.Errorf("%+v is refused", card)
		}
	}
	// Nothing was forgotten in these.
	for _, fields := range []string{`"players": ["a"]`, `"online": false, "players": ["a"]`, `"online": false, "players_max": 20`} {
		event, err := ingest.ParseEvent([]byte(`{"state": {"type": "game_server", ` + fields + `}}`))
		if err = errors.Join(err, event.Fit().Validate()); err != nil {
			t.Errorf("%s: %v", fields, err)
		}
	}
}
