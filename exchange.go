package harborkit

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/harborkit/harborkit/internal/route"
)

const (
	tokenPath       = "/v1/token"
	tokenBucket     = "token"
	defaultLifetime = 15 * time.Minute
	maxLifetime     = 24 * time.Hour
)

var errLeaseLost = errors.New("another process has taken over the exchange")

// exchange buys a token with POST /v1/token, which is safe to repeat. It ends in
// errLeaseLost unless holdLease is true before each attempt.
func (c *Client) exchange(ctx context.Context, holdLease func() bool) (*token, error) {
	cred := c.service.Credential
	body, err := json.Marshal(map[string]string{"key_id": cred.keyID, "key_secret": cred.secret()})
	if err != nil {
		return nil, err
	}
	t := &token{id: rand.Text()}
	call, err := c.newCall(ctx, Request{
		Method: http.MethodPost, Path: tokenPath, accept: jsonType,
		Body: BytesBody(jsonType, body), Repeat: RepeatAlways, Decode: t.decode,
	})
	if err != nil {
		return nil, err
	}
	call.exchange = true
	// The lifetime counts from before the request, as the server may have started it at once.
	call.observers = append(observers{{BeforeSend: func(Attempt) error {
		if !holdLease() {
			return errLeaseLost
		}
		t.mono, t.wall = time.Now(), c.cfg.clock.Now()
		return nil
	}}}, call.observers...)
	if _, err := call.run(); err != nil {
		if !errors.Is(err, errLeaseLost) {
			c.emit(ctx, TokenEvent{Err: err})
		}
		return nil, err
	}
	c.emit(ctx, TokenEvent{Lifetime: t.lifetime})
	return t, nil
}

// decode reads the exchange's answer. Its errors quote none of it.
func (t *token) decode(r *Response) error {
	var answer struct {
		Token     string          `json:"token"`
		ExpiresIn json.RawMessage `json:"expires_in"`
	}
	if json.Unmarshal(r.Body, &answer) != nil || answer.Token == "" || !route.IsHeaderValue(answer.Token) {
		return errors.New(`the answer is not JSON with a usable "token"`)
	}
	t.value, t.lifetime = hide(answer.Token), defaultLifetime
	if d, _ := parseSeconds(string(answer.ExpiresIn)); d > 0 {
		t.lifetime = min(d, maxLifetime)
	}
	return nil
}

// rejectsKey reports whether an exchange's status blames the credentials.
// Assumption: these statuses do; the vendor documents none.
func rejectsKey(status int) bool {
	switch status {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusUnprocessableEntity:
		return true
	}
	return false
}
