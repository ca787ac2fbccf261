package fake_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"testing"

	"github.com/harborkit/harborkit/fake"
)

// An accepted event has a folded name, and its card is a fixed point: sent
// again, it is accepted and stays the same.
func FuzzIngestBody(f *testing.F) {
	f.Add(`{"event":"Player Joined","event_id":"1","data":{"a":[1,"b",null],"c":{},"d":[]}}`)
	f.Add(`{"state":{"type":"game_server","players":["a","a"],"url":"https://a.test"}}`)
	f.Add(`{"state":{"type":"status","state":"away"},"data":null}`)
	f.Add(`{"event":`)
	folded := regexp.MustCompile(`^[a-z0-9._-]+$`)
	f.Fuzz(func(t *testing.T, body string) {
		in := fake.NewIngest(fake.IngestConfig{MaxBodyBytes: 1 << 30})
		c := transports["direct"](t, in)
		c.header.Set("X-LinkHarbor-Secret", fake.IngestSecret)
		r := c.do(push, body)
		equal(t, "response is JSON", json.Valid([]byte(r.body)), true)
		equal(t, "event is kept", len(in.Events()) == 1, r.status == http.StatusOK)
		equal(t, "name is folded", folded.MatchString(r.field("event_type")), r.status == http.StatusOK)
		if card := string(in.Card()); card != "" {
			c.do(push, `{"state":`+card+`}`).want(200)
			equal(t, "card", string(in.Card()), card)
		}
	})
}

// No text passes for a token, and a record is served back as it was stored.
func FuzzLinkHarborRequest(f *testing.F) {
	f.Add("1-946685700000000000.00", `{"id":7,"n":1e400}`)
	f.Add(".", `{"id":{"a":[]}}`)
	f.Add("", `[`)
	f.Fuzz(func(t *testing.T, token, body string) {
		lh := fake.NewLinkHarbor(fake.LinkHarborConfig{})
		things := lh.Collection("/things")
		c := transports["direct"](t, lh)
		c.header.Set("Authorization", "Bearer "+token)
		c.do("POST /things", body).want(401)
		c.login(fake.KeyID, fake.KeySecret).want(200)
		r := c.do("POST /things", body)
		equal(t, "record is kept", len(things.Records()) == 1, r.status == http.StatusCreated)
		if r.status == http.StatusCreated {
			equal(t, "list", c.do("GET /things", "").body, `{"items":[`+r.body+`]}`)
		}
	})
}
