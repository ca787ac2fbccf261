package harborkit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/pace"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/vault"
	"github.com/harborkit/harborkit/internal/wire"
)

const (
	tokenPath   = "/v1/token"
	tokenBucket = "token"

	defaultLifetime = 15 * time.Minute
	longestBelieved = 24 * time.Hour // of a token's lifetime, and of a lockout
)

var errLeaseLost = errors.New("another process has taken over the exchange")

// exchange buys a token with POST /v1/token, which is safe to repeat, and ends the lease.
func (s *tokenSource) exchange(ctx context.Context, r *refresh, k *apiKey, lease *vault.Lease) (*vault.Token, error) {
	defer lease.Release(ctx)
	body, err := json.Marshal(map[string]string{"key_id": k.id, "key_secret": k.secret()})
	if err != nil {
		return nil, err
	}
	var g grant
	call := s.client.newCall(callctx.WithHooks(ctx, callctx.Hooks{
		Wait: func(w callctx.Wait) { s.announce(r, w.Duration, WaitReason(w.Reason), cmp.Or(w.Cause, ErrRateLimited)) },
		// A wait, as after a 429, can outlast the lease, and all who took it over would then send together.
		Send: func(callctx.Attempt) (func(callctx.Result), error) {
			if !lease.Renew(ctx) {
				return nil, errLeaseLost
			}
			return nil, nil
		},
	}), Request{
		Method: http.MethodPost, Path: tokenPath, wantsJSON: true,
		Body: BytesBody(jsonType, body), Repeat: RepeatAlways, Decode: g.decode,
	})
	call.exchange = true
	if err = call.do(nil); err == nil {
		if trial := callctx.TrialOf(ctx); trial != nil {
			trial.ExpiresIn.Store(&g.expiresIn)
		}
		return lease.Store(ctx, g.token, g.lifetime), nil
	}
	if o := call.last; o.locked() || o.status()/100 == 4 && !o.rateLimited() {
		// A web page is a gateway's, and must not put a good key away for hours.
		rejected := o.api.Is(ErrUnauthorized) && !wire.IsWebPage(o.resp.Header, o.resp.Body)
		if wait := lockOut(ctx, k.vault, o.api, rejected); wait > vault.FirstCooldown && rejected {
			err = fmt.Errorf(`%w; this key is not tried again for %v, except by "harborkit doctor"`, err, roundWait(wait))
		}
	}
	return nil, err
}

// A grant is the exchange's response.
type grant struct {
	token     string
	lifetime  time.Duration
	expiresIn time.Duration // as given, or 0 if that is missing or unusable
}

// decode's errors quote none of the response.
func (g *grant) decode(r *Response) error {
	var body struct {
		Token     string          `json:"token"`
		ExpiresIn json.RawMessage `json:"expires_in"`
	}
	if json.Unmarshal(r.Body, &body) != nil || body.Token == "" || !route.IsHeaderValue(body.Token) {
		return errors.New(`the response is not JSON with a usable "token"`)
	}
	g.expiresIn, _ = parseSeconds(string(body.ExpiresIn))
	g.token, g.lifetime = body.Token, min(cmp.Or(g.expiresIn, defaultLifetime), longestBelieved)
	return nil
}

// lockOut puts off a key's exchanges after a refusal, and returns for how long.
// Assumption: a lockout that names no wait lasts a minute, doubling.
func lockOut(ctx context.Context, v *vault.Vault, e *APIError, rejected bool) time.Duration {
	wait, cooldown := e.RetryAfter, vault.Doubling
	switch {
	case rejected:
		cooldown = vault.Rejected
	case e.Code == CodeKeyLocked && wait > 0:
		cooldown = vault.AsTold
	}
	if cooldown != vault.AsTold || wait > longestBelieved {
		wait = min(wait, pace.MaxPause)
	}
	return v.LockOut(ctx, vault.Refusal{Status: e.StatusCode, Code: e.Code, Message: e.Message}, wait, cooldown)
}

// emitToken tells the listeners of a new token, or of why there is none.
func (c *Client) emitToken(ctx context.Context, t *vault.Token, err error) {
	e := TokenEvent{Workspace: c.workspace, Err: err}
	if err == nil {
		e.Lifetime = t.Lifetime
	}
	c.emit(ctx, e)
}
