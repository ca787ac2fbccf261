package harborkit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// settle finds out what became of a POST whose outcome is unknown. It returns the
// record, or nil if there is none and will be none, or else why it cannot tell.
func (c *creation) settle(ctx context.Context, failure error) (json.RawMessage, error) {
	if c.folded == "" {
		return nil, c.noKey()
	}
	api, _ := errors.AsType[*APIError](failure)
	api = cmp.Or(api, &APIError{})
	failedAt, running := time.Now(), record.StillRuns(api.StatusCode, api.Code)
	for wait := max(api.RetryAfter, c.cfg.backoff(c.posts-1)); ; {
		l, err := c.look(ctx, wait, failure)
		if err != nil {
			return nil, err
		}
		data, doubt := c.identify(ctx, l)
		switch {
		case data != nil:
			return data, nil
		case l.began.Sub(failedAt) < running:
			// A listing may be long, so there are few looks: at about 2 s, 8 s and the end.
			elapsed := time.Since(failedAt)
			wait = min(max(4*elapsed, 2*time.Second), running) - elapsed
		case doubt == nil && api.StatusCode/100 != 5 && api.StatusCode != 0:
			return nil, errors.New("the record is not listed, but that response may mean that it was accepted")
		default:
			return nil, doubt
		}
	}
}

func (c *creation) noKey() error {
	if c.routes.Key == "" {
		return errors.New("without Routes.Key the record cannot be looked for")
	}
	return fmt.Errorf("the record cannot be looked for, as no %q was sent", c.routes.Key)
}

// look waits, and returns a whole listing that began after that. One that fails in a way
// that may pass is read again, within the retry count.
func (c *creation) look(ctx context.Context, wait time.Duration, cause error) (*look, error) {
	for failed := 0; ; failed++ {
		if err := c.wait(ctx, wait, cause); err != nil {
			return nil, err
		}
		l, err := c.lookout.next(c.hooked(ctx, nil), c.list)
		if err == nil {
			return l, nil
		}
		if !mayPass(ctx, err) || failed >= c.cfg.maxRetries {
			return nil, fmt.Errorf("looking for the record: %w", err)
		}
		wait, cause = c.cfg.backoff(failed), err
	}
}

// list reads the records once.
func (c *creation) list(ctx context.Context) (records []listed, err error) {
	for data, err := range c.all(ctx, c.reads) {
		if err != nil {
			return nil, err
		}
		records = append(records, c.describe(data))
	}
	return records, nil
}

// isRefusal reports a 4xx that is about the record, and so is final.
func isRefusal(err error) bool {
	api, ok := errors.AsType[*APIError](err)
	return ok && api.StatusCode/100 == 4 && !api.exchange &&
		!api.Is(ErrRateLimited) && !api.Is(ErrUnauthorized) && !errors.Is(err, ErrOutcomeUnknown)
}

// checkRefused looks once more after a resend was refused, as an earlier attempt may
// have turned up after all, and taken the key.
func (c *creation) checkRefused(ctx context.Context, refusal error) (data json.RawMessage, doubt error) {
	if l, err := c.look(ctx, c.cfg.backoff(0), refusal); err == nil {
		data, doubt = c.identify(ctx, l)
	} else if c.response.StatusCode == http.StatusConflict { // Any other refusal casts no doubt on the earlier looks.
		doubt = err
	}
	switch {
	case data != nil:
		c.report(callctx.Applied)
		return data, nil
	case doubt != nil:
		return nil, fmt.Errorf("%w: sent again, and refused: %w; %w", ErrOutcomeUnknown, refusal, doubt)
	}
	c.report(callctx.NotApplied)
	return nil, refusal
}

// checkSingle looks once more after a resend has created the record. It fails if that
// shows a double, or that the listings which showed none cannot be trusted.
func (c *creation) checkSingle(ctx context.Context, created listed) error {
	l, err := c.look(ctx, c.cfg.backoff(0), nil)
	if err != nil {
		return nil //nolint:nilerr // The record is there, and the earlier attempts were shown not to be.
	}
	self := slices.IndexFunc(l.records, func(r listed) bool {
		return r.id == created.id && r.id != "" || created.id == "" && r.key == created.key
	})
	if self < 0 {
		return c.errorf("%w: a retry created %v, which is not listed, so the listing may hide a double; check Routes.Paging", ErrOutcomeUnknown, created)
	}
	created = l.records[self]
	_, twins := c.match(ctx, l)
	for i, r := range l.records {
		switch {
		case i == self:
		case r.key != "" && r.key == created.key, r.id != "" && slices.ContainsFunc(twins, func(twin listed) bool { return twin.id == r.id }):
			return c.errorf("%w: %w", ErrOutcomeUnknown, doubled(r, created))
		case created.folded != c.folded && c.sameButForKey(r): // The looks were for a key that the server does not keep.
			return c.errorf("%w: the server has changed the %q, so the record may be there twice, as %v and %v", ErrOutcomeUnknown, c.routes.Key, r, created)
		}
	}
	return nil
}

// fetch returns the record of a POST whose response lacks it: from its Location, or by its key.
func (c *creation) fetch(ctx context.Context) (data json.RawMessage, err error) {
	if location := c.response.Header.Get("Location"); location != "" && c.response.StatusCode == http.StatusCreated && c.client != nil {
		if location, err = route.Follow(c.client.BaseURL(), c.req.Path, location); err == nil {
			err = c.doer.Do(c.hooked(ctx, nil), http.MethodGet, location, nil, &data, func(call *callConfig) error {
				call.req.Header = c.req.Header
				call.req.template, _, _ = strings.Cut(c.routes.ItemPath, "?")
				return nil
			})
		}
	}
	if data = c.recordIn(data, "", c.sent); data != nil && err == nil {
		return data, nil
	}
	if c.folded == "" {
		return nil, cmp.Or(err, c.noKey())
	}
	l, err := c.look(ctx, 0, nil)
	if err != nil {
		return nil, err
	}
	if data, err = c.identify(ctx, l); data == nil {
		return nil, cmp.Or(err, errors.New("it is not listed"))
	}
	return data, nil
}
