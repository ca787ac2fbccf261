package fake_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit/fake"
)

const (
	push = "POST " + fake.IngestPath
	ping = `{"event":"ping"}`
)

func integration(t *testing.T, config fake.IngestConfig) (*fake.Ingest, *caller) {
	in := fake.NewIngest(config)
	c := connect(t, in)
	c.header.Set("Authorization", "Bearer "+fake.IngestSecret)
	return in, c
}

func TestIngestSecret(t *testing.T) {
	in, c := integration(t, fake.IngestConfig{})
	equal(t, "length of the secret", len(fake.IngestSecret), 64)
	c.do(push, ping).want(200, "ok=true", "X-RateLimit-Limit:")
	c.do("POST /v1/ingest/other", ping).want(401, "error=invalid_secret")
	c.do("POST /v1/other", ping).want(404)
	c.header.Set("Authorization", "Bearer wrong")
	c.do(push, ping).want(401, "error=invalid_secret")
	c.header.Del("Authorization")
	c.header.Set("X-LinkHarbor-Secret", fake.IngestSecret)
	c.do(push, ping).want(200)
	equal(t, "events", len(in.Events()), 2)
}

func TestIngestSignature(t *testing.T) {
	_, c := integration(t, fake.IngestConfig{SigningKey: "signing key"})
	c.do(push, ping).want(200)
	mac := hmac.New(sha256.New, []byte("signing key"))
	mac.Write([]byte(ping))
	c.header.Set("X-LinkHarbor-Signature", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	c.do(push, ping).want(200)
	c.do(push, ping+" ").want(401, "error=signature_invalid")
}

func TestIngestBody(t *testing.T) {
	_, c := integration(t, fake.IngestConfig{})
	full := ping + strings.Repeat(" ", 64<<10-len(ping))
	c.do(push, full).want(200)
	c.do(push, full+" ").want(413, "error=payload_too_large")
	for _, body := range []string{"", "{", "[]", "null"} {
		c.do(push, body).want(400, "error=invalid_json")
	}
}

func TestIngestLimit(t *testing.T) {
	bubble(t, "restarts each minute", func(t *testing.T) {
		_, c := integration(t, fake.IngestConfig{Limit: 1})
		c.do(push, ping).want(200)
		c.do(push, ping).want(429, "error=rate_limited", "Retry-After: 60")
		time.Sleep(time.Minute)
		c.do(push, ping).want(200)
	})
}

func TestIngestDuplicates(t *testing.T) {
	in, c := integration(t, fake.IngestConfig{RememberIDs: 2})
	in.Inject(fake.Fault{At: fake.AfterWrite, Status: 502})
	c.do(push, `{"event":"Player Joined!!","event_id":"a"}`).want(502)
	c.do(push, `{"event_id":"a","state":{"type":"status"}}`).want(200,
		"duplicate=true", "event_id=1", "event_type=player_joined_")
	equal(t, "card", string(in.Card()), "")
	c.do(push, `{"event_id":"b","state":{}}`).want(200, "duplicate=false", "event_id=2", "event_type=state.updated")
	c.do(push, ping).want(200, "duplicate=false")
	c.do(push, ping).want(200, "duplicate=false")
	c.do(push, `{"event":"x","event_id":"c"}`).want(200)
	c.do(push, `{"event":"x","event_id":"b"}`).want(200, "duplicate=true")
	c.do(push, `{"event":"x","event_id":"a"}`).want(200, "duplicate=false")
	equal(t, "events", len(in.Events()), 6)
}

func TestIngestData(t *testing.T) {
	in, c := integration(t, fake.IngestConfig{})
	c.do(push, `{"event":"A.b-c","event_id":"1",
		"data":{"n": 9007199254740993, "list": [ "a", 1, true ], "object": {}, "deep": [[1]]}}`).want(200)
	e := last(in.Events())
	equal(t, "event", fmt.Sprintf("%d %s %s %s", e.Number, e.ID, e.Name, e.Data),
		`1 1 a.b-c {"list":"a, 1, true","n":9007199254740993}`)
}

func TestIngestCard(t *testing.T) {
	in, c := integration(t, fake.IngestConfig{})
	for _, step := range []struct{ state, card string }{
		{
			`{"type":"game_server","players":["a","b","a"],"colour":"red","Name":"x","map":null}`,
			`{"online":true,"players":["a","b"],"players_online":2,"type":"game_server"}`,
		},
		{
			`{"type":"game_server","online":false,"players_online":9,"players_max":0,"join_url":"steam://connect/h:1"}`,
			`{"join_url":"steam://connect/h:1","online":false,"players_max":0,"players_online":9,"type":"game_server"}`,
		},
		{`{"type":"game_server","online":"yes"}`, `{"online":true,"players_online":0,"type":"game_server"}`},
		{`{"type":"game_server","online":1,"players":["a"],"players_online":0}`, `{"online":true,"players":["a"],"players_online":0,"type":"game_server"}`},
		{`{"type":"status","state":"busy","online":true}`, `{"state":"busy","type":"status"}`},
		{`{"type":"weather"}`, `{"state":"busy","type":"status"}`},
	} {
		c.do(push, `{"state":`+step.state+`}`).want(200)
		equal(t, "card", string(in.Card()), step.card)
	}
}

func TestIngestCountsCharacters(t *testing.T) {
	_, c := integration(t, fake.IngestConfig{})
	check := func(field, format string, limit int) {
		t.Helper()
		c.do(push, fmt.Sprintf(format, strings.Repeat("é", limit))).want(200)
		c.do(push, fmt.Sprintf(format, strings.Repeat("é", limit+1))).want(422, "details.field="+field)
	}
	check("event", `{"event":%q}`, 80)
	check("event_id", `{"event":"x","event_id":%q}`, 255)
	check("data.k", `{"event":"x","data":{"k":%q}}`, 500)
	check("state.players", `{"state":{"type":"game_server","players":[%q]}}`, 32)
	check("state.url", `{"state":{"type":"status","url":"https://a.test/%s"}}`, 512-len("https://a.test/"))
	for kind, limits := range map[string]map[string]int{
		"game_server": {"name": 80, "version": 40, "map": 80, "game": 60, "address": 120, "description": 200, "cta": 40},
		"status":      {"title": 80, "label": 40, "value": 40, "text": 200, "cta": 40},
	} {
		for field, limit := range limits {
			check("state."+field, `{"state":{"type":"`+kind+`","`+field+`":%q}}`, limit)
		}
	}
}

func TestIngestRefusesBadFields(t *testing.T) {
	series := func(format string, n int) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, ",")
	}
	in, c := integration(t, fake.IngestConfig{})
	for body, field := range map[string]string{
		`{}`:                         "event",
		`{"event":"x","event_id":1}`: "event_id",
		`{"event":"x","data":[]}`:    "data",
		`{"state":"up"}`:             "state",
		`{"event":"x","data":{` + series(`"%d":1`, 41) + `}}`:                     "data",
		`{"state":{"type":"game_server","players":[` + series(`"%d"`, 51) + `]}}`: "state.players",
		`{"state":{"type":"game_server","players":"a"}}`:                          "state.players",
		`{"state":{"type":"game_server","players_max":-1}}`:                       "state.players_max",
		`{"state":{"type":"game_server","online":"no"}}`:                          "state.online",
		`{"state":{"type":"status","state":"asleep"}}`:                            "state.state",
		`{"state":{"type":"status","image_url":"ftp://a.test"}}`:                  "state.image_url",
	} {
		c.do(push, body).want(422, "error=validation_failed", "details.field="+field)
	}
	equal(t, "events", len(in.Events()), 0)
	c.do(push, `{"data":{`+series(`"%d":1`, 40)+`},"state":{"type":"game_server","players":[`+series(`"%d"`, 50)+`]}}`).want(200)
}
