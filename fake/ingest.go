package fake

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

// IngestConfig configures [NewIngest]. A zero field takes its default.
type IngestConfig struct {
	// Path is where the integration listens: by default [IngestPath].
	Path string
	// Secret is the integration's secret: by default [IngestSecret].
	Secret string
	// SigningKey, if set, is the key of the body's signature. A signature is
	// checked only when a request has one. Assumption: without a key it is ignored.
	SigningKey string

	// Limit is the number of requests a minute. None is documented, and by
	// default there is none. Assumption: one works like LinkHarbor's other
	// buckets, here under the name "fake_ingest".
	Limit int
	// MaxBodyBytes caps a request's body. Assumption: the documented 64 KB is 64 KiB.
	MaxBodyBytes int64
	// RememberIDs is how many of the latest event ids are known as duplicates.
	// Assumption: 100,000.
	RememberIDs int

	// LogSize is how many of the latest calls, and of the latest events, are
	// kept. Zero keeps them all, and a negative size none.
	LogSize int
}

// Ingest imitates one integration's ingest endpoint at LinkHarbor.
//
// Assumption: a value that is too long or of the wrong type is refused with 422
// validation_failed, not cut, and so is a body with neither event nor state. A
// null counts as absent. A duplicate gets the number and type of the original.
type Ingest struct {
	*server
	harborErrors
	path, secret, signingKey string
	bucket                   *bucket // nil without a limit
	events                   history[Event]

	mu       sync.Mutex
	card     json.RawMessage
	accepted int64
	receipts map[string]receipt // by event id
	ids      []string           // the keys of receipts, oldest first
	maxIDs   int
}

// Event is an event that [Ingest] accepted, as the server understood it.
type Event struct {
	Number int64           // the event_id of the response: 1, 2, 3...
	ID     string          // the event_id of the request, if any
	Name   string          // folded, as in "player_joined"
	Data   json.RawMessage // with lists joined and objects dropped; nil if absent
	State  json.RawMessage // the card that it set, or nil
}

type receipt struct {
	OK        bool   `json:"ok"`
	Number    int64  `json:"event_id"`
	Duplicate bool   `json:"duplicate"`
	Name      string `json:"event_type"`
}

// NewIngest returns an integration with no card. It panics if a limit is negative.
func NewIngest(c IngestConfig) *Ingest {
	g := &Ingest{
		path:       cmp.Or(c.Path, IngestPath),
		secret:     cmp.Or(c.Secret, IngestSecret),
		signingKey: c.SigningKey,
		events:     history[Event]{size: c.LogSize},
		receipts:   map[string]receipt{},
		maxIDs:     setting("RememberIDs", c.RememberIDs, 100_000),
	}
	g.codes = map[int]string{
		http.StatusBadRequest:            "invalid_json",
		http.StatusUnauthorized:          "invalid_secret",
		http.StatusRequestEntityTooLarge: codePayload,
	}
	if limit := setting("Limit", c.Limit, 0); limit > 0 {
		g.bucket = &bucket{name: "fake_ingest", limit: limit}
	}
	g.server = newServer(g, setting("MaxBodyBytes", c.MaxBodyBytes, 64<<10), c.LogSize)
	return g
}

// Card returns the current card, or nil before the first. Unknown fields are
// gone from it, and the documented defaults are filled in.
func (g *Ingest) Card() json.RawMessage {
	g.mu.Lock()
	defer g.mu.Unlock()
	return bytes.Clone(g.card)
}

// Events returns the events accepted, oldest first. Duplicates are not among them.
func (g *Ingest) Events() []Event {
	events := g.events.all()
	for i, e := range events {
		events[i].Data = bytes.Clone(e.Data)
		events[i].State = bytes.Clone(e.State)
	}
	return events
}

func (g *Ingest) serve(w *response, r *request) {
	hasSecret := bearer(r) == g.secret || r.Header.Get("X-LinkHarbor-Secret") == g.secret
	switch {
	case r.Method != http.MethodPost || r.URL.Path != g.path && !strings.HasPrefix(r.URL.Path, "/v1/ingest/"):
		g.refuse(w, http.StatusNotFound, "", "No integration takes this method at this path.", 0)
	case r.URL.Path != g.path || !hasSecret:
		g.refuse(w, http.StatusUnauthorized, "", "The integration is unknown, or the secret is missing or wrong.", 0)
	case g.bucket == nil:
		g.receive(w, r)
	default:
		g.bucket.meter(w, g.now, func() { g.receive(w, r) })
	}
}

func (g *Ingest) receive(w *response, r *request) {
	if r.tooLarge {
		g.refuse(w, http.StatusRequestEntityTooLarge, "", fmt.Sprintf("The limit is %d bytes.", g.maxBody), 0)
		return
	}
	signature := r.Header.Get("X-LinkHarbor-Signature")
	if g.signingKey != "" && signature != "" && signature != "sha256="+sign(g.signingKey, r.body.Bytes()) {
		g.refuse(w, http.StatusUnauthorized, "signature_invalid", "The signature is wrong.", 0)
		return
	}
	body, err := parseObject(r.body.Bytes())
	if err != nil {
		g.refuse(w, http.StatusBadRequest, "", "The body is not a JSON object.", 0)
		return
	}
	event, problem := parseEvent(body)
	if problem != nil {
		problem.write(w, http.StatusUnprocessableEntity)
		return
	}
	r.forward(w, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, g.apply(event)) }))
}

// apply takes e in, unless its id has been seen.
func (g *Ingest) apply(e Event) receipt {
	g.mu.Lock()
	defer g.mu.Unlock()
	if original, seen := g.receipts[e.ID]; seen {
		original.Duplicate = true
		return original
	}
	g.accepted++
	e.Number = g.accepted
	g.events.add(e)
	if e.State != nil {
		g.card = e.State
	}

	r := receipt{OK: true, Number: e.Number, Name: e.Name}
	if e.ID != "" {
		g.receipts[e.ID] = r
		g.ids = append(g.ids, e.ID)
	}
	if len(g.ids) > g.maxIDs {
		delete(g.receipts, g.ids[0])
		g.ids = g.ids[1:]
	}
	return r
}

// sign returns the HMAC-SHA256 of message in hex.
func sign(key string, message []byte) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(message)
	return hex.EncodeToString(mac.Sum(nil))
}
