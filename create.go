package harborkit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// A creation is one call of [Collection.Create]. It posts the record. If the outcome is
// unknown it looks in the listing, and posts again only once that shows the record's absence.
type creation struct {
	*resource
	client *Client // nil behind another Doer
	cfg    config
	hooks  callctx.Chain

	body        any
	opts, reads []CallOption // for the POST, and for the reads that follow it
	req         Request      // the POST, with the headers of the reads
	response    *Response    // of the latest POST

	lookup      record.Lookup
	key, folded string      // the key that is sent, and what record.Fold leaves of it; "" if there is none
	hasRival    atomic.Bool // another create has been under way with a near key
	listing     *sharedListing

	posts   int
	met5xx  bool                 // also a 503 with a wait, which is resent within one post
	pending func(callctx.Effect) // tells the hooks what became of the latest POST
}

func newCreation(ctx context.Context, r *resource, fields any, opts []CallOption) (*creation, error) {
	if r.invalid != nil {
		return nil, r.invalid
	}
	call := callConfig{req: Request{Path: r.routes.Path}}
	if err := call.build(nil, nil, opts); err != nil {
		return nil, err
	}
	maps.DeleteFunc(call.req.Header, onlyForWrite)
	body, sent, err := r.encode(fields)
	if err != nil {
		return nil, err
	}
	for _, name := range call.omit {
		delete(sent, name)
	}

	response := cmp.Or(call.capture, new(Response))
	c := &creation{
		resource: r,
		hooks:    callctx.HooksOf(ctx),
		body:     body,
		opts:     slices.Concat(opts, []CallOption{emptyOK, CaptureResponse(response)}),
		reads:    slices.Concat(opts, []CallOption{asRead}),
		req:      call.req,
		response: response,
		lookup:   record.Lookup{Sent: sent, IDField: r.routes.IDField, KeyField: r.routes.Key},
	}
	if r.routes.Key != "" {
		c.key = sent.Text(r.routes.Key)
		c.folded = record.Fold(sent[r.routes.Key])
	}
	if d, ok := r.doer.(interface{ self() *Client }); ok && d.self() != nil {
		c.client = d.self()
		c.cfg = c.client.cfg
	} else {
		c.cfg = defaultConfig()
	}
	return c, nil
}

// run posts the record until it is known to be there, or there is a reason to stop.
func (c *creation) run(ctx context.Context) (json.RawMessage, error) {
	for {
		data, err := c.post(ctx)
		if c.req.Repeat == RepeatAlways { // The caller has declared a double harmless.
			return data, err
		}
		if !errors.Is(err, ErrOutcomeUnknown) {
			return c.confirm(ctx, data, err)
		}

		data, doubt := c.settle(ctx, err)
		if doubt != nil {
			return nil, fmt.Errorf("%w; %w", err, doubt)
		}
		if data != nil {
			c.report(callctx.Applied)
			return data, nil
		}

		c.report(callctx.NotApplied)
		failure := fmt.Errorf("%w; the listing shows that the record was not created", causeOfUnknown(err))
		if c.posts > c.cfg.maxRetries || c.req.Repeat == RepeatNever {
			return nil, failure
		}
		c.emit(ctx, RetryEvent{Attempt: c.attempt(), Err: failure})
	}
}

// post sends the record, and returns it as it was stored.
func (c *creation) post(ctx context.Context) (json.RawMessage, error) {
	if c.listing.AwaitQuiet(ctx) != nil {
		return nil, c.errorf("%w", callctx.Err(ctx))
	}
	c.posts++
	var data json.RawMessage
	err := c.doer.Do(callctx.ReplaceSend(ctx, c.holdResult), http.MethodPost, c.routes.Path, c.body, &data, c.opts...)
	if err != nil {
		return nil, err
	}
	data = c.recordIn(data, "", c.lookup.Sent)
	id := record.Parse(data).Text(c.routes.IDField)
	if !record.IsReceipt(data, c.routes.IDField, c.lookup.Sent) {
		return c.fillIn(forReads(ctx), id, data, c.lookup.Sent, c.reads)
	}
	data, err = c.fetch(ctx, id)
	if err != nil {
		return nil, c.applied(err)
	}
	return data, nil
}

// fetch returns the record of a POST whose response lacks it. It tries the response's
// Location, then the id that the response gave, if any, and then the listing.
func (c *creation) fetch(ctx context.Context, id string) (json.RawMessage, error) {
	data, err := c.getLocation(ctx)
	if data == nil && id != "" {
		data, err = c.get(forReads(ctx), id, c.reads)
	}
	if data != nil {
		return data, nil
	}
	if c.folded == "" {
		return nil, cmp.Or(err, c.noKey())
	}

	var doubt error
	err = c.watch(ctx, 0, record.Lag, nil, func(s snapshot) bool {
		near := s.near(c.folded)
		if id != "" {
			near = slices.DeleteFunc(near, func(r listed) bool { return r.id != id })
		}
		// The POST has succeeded, so the only record with its id or its key is the new one.
		isNew := len(near) == 1 && (id != "" || strings.EqualFold(near[0].key, c.key))
		data, doubt = c.identify(ctx, near, isNew)
		return data != nil
	})
	if data == nil {
		return nil, cmp.Or(err, doubt, errors.New("it is not listed"))
	}
	return data, nil
}

// getLocation returns the record that a 201 points to, or nil.
func (c *creation) getLocation(ctx context.Context) (json.RawMessage, error) {
	location := c.response.Header.Get("Location")
	if location == "" || c.response.StatusCode != http.StatusCreated || c.client == nil {
		return nil, nil
	}
	location, err := route.Follow(c.client.BaseURL(), c.req.Path, location)
	if err != nil {
		return nil, err
	}
	asItem := func(call *callConfig) error {
		call.req.Header = c.req.Header
		call.req.template = route.WithoutQuery(c.routes.ItemPath)
		return nil
	}
	var data json.RawMessage
	if err := c.doer.Do(forReads(ctx), http.MethodGet, location, nil, &data, asItem); err != nil {
		return nil, err
	}
	return c.recordIn(data, "", c.lookup.Sent), nil
}

// settle finds out what became of a POST whose outcome is unknown. It returns the
// record, or nil if there is none and will be none, or else why it cannot tell.
func (c *creation) settle(ctx context.Context, failure error) (json.RawMessage, error) {
	if c.folded == "" {
		return nil, c.noKey()
	}
	api := apiErrorIn(failure)
	wait := max(api.RetryAfter, c.cfg.backoff(c.posts-1))
	found, err := c.search(ctx, wait, record.StillRuns(api.StatusCode, api.Code), failure)
	switch {
	case err != nil:
		return nil, err
	case found.data != nil || found.doubt != nil:
		return found.data, found.doubt
	case api.StatusCode != 0 && api.StatusCode/100 != 5:
		return nil, errors.New("the record is not listed, but that response may mean that it was accepted")
	}
	return nil, nil
}

// confirm returns the result of a POST whose own outcome is known. If an earlier attempt
// has failed it looks once more, in case that one has arrived after all.
func (c *creation) confirm(ctx context.Context, data json.RawMessage, err error) (json.RawMessage, error) {
	switch {
	case c.isFirst():
		return data, err
	case err == nil:
		return data, c.checkSingle(ctx, c.describe(data))
	case isRefusal(err):
		return c.checkRefused(ctx, err)
	}
	return nil, err
}

// checkRefused looks for an earlier attempt's record, which may have taken the key.
func (c *creation) checkRefused(ctx context.Context, refusal error) (json.RawMessage, error) {
	found, err := c.search(ctx, c.cfg.backoff(0), record.Lag, refusal)
	if found.data != nil {
		c.report(callctx.Applied)
		return found.data, nil
	}
	doubt := found.doubt
	if errors.Is(refusal, ErrConflict) { // Any other refusal casts no doubt on the earlier looks.
		doubt = cmp.Or(doubt, err)
	}
	if doubt != nil {
		return nil, fmt.Errorf("%w: sent again, and refused: %w; %w", ErrOutcomeUnknown, refusal, doubt)
	}
	c.report(callctx.NotApplied)
	return nil, refusal
}

// checkSingle fails if the listing shows a double of the record that a resend has created.
// It also fails if the listing lacks that record, as it then proved nothing by lacking the first.
func (c *creation) checkSingle(ctx context.Context, created listed) error {
	isCreated := func(r listed) bool {
		return r.id == created.id && r.id != "" || created.id == "" && r.key == created.key
	}
	var records []listed
	looked := false
	// If no listing can be read, the earlier ones stand: they showed no other attempt's record.
	_ = c.watch(ctx, c.cfg.backoff(0), record.Lag, nil, func(s snapshot) bool {
		records = s.records
		looked = true
		return slices.ContainsFunc(records, isCreated)
	})
	if !looked {
		return nil
	}
	self := slices.IndexFunc(records, isCreated)
	if self < 0 {
		return c.errorf("%w: a retry created %s, which is not listed, so the listing may hide a double; check Routes.Paging",
			ErrOutcomeUnknown, c.lookup.Name(created.data))
	}
	for i, other := range records {
		if i == self {
			continue
		}
		if err := c.checkPair(other, records[self]); err != nil {
			return c.errorf("%w: %w", ErrOutcomeUnknown, err)
		}
	}
	return nil
}

// checkPair fails if other may be an earlier attempt's double of the record created.
func (c *creation) checkPair(other, created listed) error {
	both := func() string { return c.lookup.Name(other.data) + " and " + c.lookup.Name(created.data) }
	switch {
	case other.key != "" && other.key == created.key:
		return fmt.Errorf("the record is there twice, as %s", both())
	case other.folded == c.folded && !c.mayBeRivals(other) && c.hasValues(other):
		return fmt.Errorf("the record may be there twice, as %s", both())
	case created.folded != c.folded && c.hasValues(other): // The looks were for a key that the server does not keep.
		return fmt.Errorf("the server has changed the %q, so the record may be there twice, as %s", c.routes.Key, both())
	}
	return nil
}

// A finding is what a listing shows of the record: itself, a reason for doubt, or neither.
type finding struct {
	data  json.RawMessage
	doubt error
}

// search looks for the record of a failed POST, as [creation.watch] does. It returns what
// the last listing showed, and the error that kept it from reading another, if any.
func (c *creation) search(ctx context.Context, wait, mayTake time.Duration, cause error) (finding, error) {
	var found finding
	err := c.watch(ctx, wait, mayTake, cause, func(s snapshot) bool {
		if s.lacksKeys() {
			found.doubt = fmt.Errorf("the record cannot be looked for, as the listing shows no %q", c.routes.Key)
			return false
		}
		// A second POST follows only a listing that had no near record, so any near one is new.
		found.data, found.doubt = c.identify(ctx, s.near(c.folded), c.posts > 1)
		if found.data == nil && found.doubt == nil {
			found.doubt = c.checkCutKey(s)
		}
		return found.data != nil
	})
	return found, err
}

// checkCutKey fails if the server may have cut the key to a fixed length. A record then has
// the values that were sent and the start of the key, and no listed key is longer.
func (c *creation) checkCutKey(s snapshot) error {
	longest := 20 // Assumption: no server cuts a key to fewer characters.
	for _, r := range s.records {
		longest = max(longest, utf8.RuneCountInString(r.key))
	}
	for _, r := range s.records {
		mayBeCut := utf8.RuneCountInString(r.key) == longest && strings.HasPrefix(c.folded, r.folded)
		if mayBeCut && c.hasValues(r) {
			return fmt.Errorf("%s may be the record that was sent, with its %q cut short", c.lookup.Name(r.data), c.routes.Key)
		}
	}
	return nil
}

// hasValues reports whether a record has the values that were sent, apart from the key.
func (c *creation) hasValues(r listed) bool {
	return c.lookup.Differing(record.Parse(r.data), record.Respelled) == nil
}

// identify returns the record that was sent, if it is among those with a near key. With
// areNew, none of those was there before the POST. An error says why it cannot tell.
func (c *creation) identify(ctx context.Context, near []listed, areNew bool) (json.RawMessage, error) {
	var candidates []json.RawMessage
	for _, r := range near {
		candidates = append(candidates, c.complete(ctx, r))
	}
	lookup := c.lookup
	if areNew {
		lookup.ExistedBefore = func(string) bool { return false }
	}
	data, err := lookup.Find(candidates)
	if data != nil && c.mayBeRivals(c.describe(data)) {
		return nil, fmt.Errorf("%s has a similar %q, but another call may have created it", lookup.Name(data), c.routes.Key)
	}
	return data, err
}

// mayBeRivals reports whether another call of Create may have made a record with a near key.
func (c *creation) mayBeRivals(r listed) bool { return r.key != c.key && c.hasRival.Load() }

// complete returns a listed record, and fetches it first if it only lacks some of the
// fields that were sent, as a listing may show a summary of each record.
func (c *creation) complete(ctx context.Context, r listed) json.RawMessage {
	stored := record.Parse(r.data)
	differing := c.lookup.Differing(stored, record.Equal)
	isListed := func(name string) bool { return stored[name] != nil }
	if len(differing) == 0 || slices.ContainsFunc(differing, isListed) {
		return r.data
	}
	whole, err := c.get(forReads(ctx), r.id, c.reads)
	if err != nil {
		return r.data
	}
	return whole
}

// watch reads the listing, first after wait, until has is true of it or the record's
// absence counts. That takes a listing that began mayTake from now, or two if its pages
// are numbered, as those can skip a record unseen.
func (c *creation) watch(ctx context.Context, wait, mayTake time.Duration, cause error, has func(snapshot) bool) error {
	start := time.Now()
	absences := 0
	for {
		reading, err := c.look(ctx, wait, cause)
		if err != nil {
			return err
		}
		if has(reading.Value) {
			return nil
		}
		if reading.Began.Sub(start) >= mayTake {
			absences++
		}
		if absences > 1 || absences == 1 && !reading.Value.numbered {
			return nil
		}
		// A listing may be long, so there are few looks: at about 2 s, 8 s and the end.
		elapsed := time.Since(start)
		next := min(max(4*elapsed, 2*time.Second), mayTake)
		wait = next - elapsed
	}
}

// look waits, and returns a whole listing that began after that. One that fails in a way
// that may pass is read again, within the retry count.
func (c *creation) look(ctx context.Context, wait time.Duration, cause error) (listing.Reading[snapshot], error) {
	read := func() (snapshot, error) { return c.list(ctx) }
	mayPass := func(err error) bool {
		return ctx.Err() == nil && (isOutage(err) || errors.Is(err, listing.ErrChanged))
	}
	for failed := 0; ; failed++ {
		if err := c.wait(ctx, wait, cause); err != nil {
			return listing.Reading[snapshot]{}, err
		}
		reading, err := c.listing.Next(ctx, read, mayPass)
		if err == nil {
			return reading, nil
		}
		if !mayPass(err) || failed >= c.cfg.maxRetries {
			return reading, fmt.Errorf("looking for the record: %w", cmp.Or(callctx.Err(ctx), err))
		}
		wait = c.cfg.backoff(failed)
		cause = err
	}
}

// list reads the listing once.
func (c *creation) list(ctx context.Context) (snapshot, error) {
	var s snapshot
	ctx = callctx.WithHooks(forReads(ctx), callctx.Hooks{Listed: func(r listing.Report) { s.numbered = r.Numbered }})
	for data, err := range c.all(ctx, c.reads) {
		if err != nil {
			return snapshot{}, err
		}
		s.records = append(s.records, c.describe(data))
	}
	return s, nil
}

// wait sleeps before a look, unless the call cannot afford it.
func (c *creation) wait(ctx context.Context, d time.Duration, cause error) error {
	if ctx.Err() != nil || d <= 0 {
		return callctx.Err(ctx)
	}
	if d > longestWait(ctx, c.cfg.maxWait) { // Not ErrWaitTooLong, which invites another try, and ends a job.
		return fmt.Errorf("the deadline or WithMaxWait does not allow a wait of %v to look for the record", roundWait(d))
	}
	c.emit(ctx, WaitEvent{c.attempt(), WaitBackoff, d})
	c.hooks.Wait(callctx.Wait{Reason: string(WaitBackoff), Duration: d, Cause: cause})
	return callctx.Sleep(ctx, d)
}

// holdResult stands in for the hooks' Send during a POST. If the outcome is in doubt, it does not
// tell them the result yet, so a job's journal goes on showing the write as in flight. Once the
// listing has shown whether the record was created, [creation.report] tells them.
func (c *creation) holdResult(a callctx.Attempt) (func(callctx.Result), error) {
	done, err := c.hooks.Send(a)
	if err != nil {
		return nil, err
	}
	return func(r callctx.Result) {
		if c.folded != "" && errors.Is(r.Err, ErrServer) {
			c.met5xx = true
		}
		inDoubt := r.Effect == callctx.MaybeApplied || !c.isFirst() && isRefusal(r.Err)
		if !inDoubt || a.Repeatable {
			done(r)
			return
		}
		c.pending = func(effect callctx.Effect) {
			r.Effect = effect
			if effect == callctx.Applied {
				r.Err = nil
			}
			done(r)
		}
	}, nil
}

// report gives the hooks the result that is being held, if there is one.
func (c *creation) report(effect callctx.Effect) {
	if pending := c.pending; pending != nil {
		c.pending = nil
		pending(effect)
	}
}

// isFirst reports whether there is no earlier attempt to look for.
func (c *creation) isFirst() bool { return c.posts == 1 && !c.met5xx }

func (c *creation) noKey() error {
	if c.routes.Key == "" {
		return errors.New("without Routes.Key the record cannot be looked for")
	}
	return fmt.Errorf("the record cannot be looked for, as no %q was sent", c.routes.Key)
}

func (c *creation) describe(data json.RawMessage) listed {
	fields := record.Parse(data)
	return listed{
		data:   data,
		id:     fields.Text(c.routes.IDField),
		key:    fields.Text(c.routes.Key),
		folded: record.Fold(fields[c.routes.Key]),
	}
}

// attempt names the latest POST, for events.
func (c *creation) attempt() Attempt {
	a := Attempt{Method: http.MethodPost, Path: route.WithoutQuery(c.req.Path), Number: c.posts}
	if c.client != nil {
		a.Workspace = c.client.workspace
	}
	return a
}

func (c *creation) emit(ctx context.Context, e Event) {
	c.hooks.Event(e)
	if c.client != nil {
		c.client.emit(ctx, e)
	}
}

// forReads returns a context for the reads that follow a POST. They skip the hooks' Send,
// so a job that is stopping still lets an item find out what became of its write.
func forReads(ctx context.Context) context.Context { return callctx.ReplaceSend(ctx, nil) }

// isRefusal reports whether err is a 4xx that is about the record, and so is final.
func isRefusal(err error) bool {
	api := apiErrorIn(err)
	aboutAccess := api.exchange || api.Is(ErrRateLimited) || api.Is(ErrUnauthorized)
	return api.StatusCode/100 == 4 && !aboutAccess && !errors.Is(err, ErrOutcomeUnknown)
}

// A snapshot is the records of one whole listing.
type snapshot struct {
	records  []listed
	numbered bool // as in listing.Report
}

type listed struct {
	data            json.RawMessage
	id, key, folded string
}

// near returns the records whose key folds to folded.
func (s snapshot) near(folded string) (near []listed) {
	for _, r := range s.records {
		if r.folded == folded {
			near = append(near, r)
		}
	}
	return near
}

// lacksKeys reports whether there are records, and none shows a key.
func (s snapshot) lacksKeys() bool { return len(s.records) > 0 && len(s.near("")) == len(s.records) }

// creates are the calls of Create that are under way in one collection.
type creates struct {
	mu       sync.Mutex
	byKey    map[string][]*creation    // by folded key
	listings map[string]*sharedListing // by request and priority
}

type sharedListing struct {
	*listing.Shared[snapshot]
	users int // guarded by creates.mu
}

// join adds c to the creates that share its listing, and notes which have a near key.
func (all *creates) join(c *creation, background bool) (leave func()) {
	// Priorities are kept apart, so that no foreground call waits for a listing that is giving way.
	name := fmt.Sprintf("%t %q %q %q", background, c.req.Path, c.req.Query, c.req.Header)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.listings == nil {
		all.byKey = map[string][]*creation{}
		all.listings = map[string]*sharedListing{}
	}
	if all.listings[name] == nil {
		all.listings[name] = &sharedListing{Shared: listing.NewShared[snapshot]()}
	}
	c.listing = all.listings[name]
	c.listing.users++

	for _, other := range all.byKey[c.folded] {
		if other.key != c.key {
			c.hasRival.Store(true)
			other.hasRival.Store(true)
		}
	}
	if c.folded != "" {
		all.byKey[c.folded] = append(all.byKey[c.folded], c)
	}
	return func() { all.leave(c, name) }
}

func (all *creates) leave(c *creation, name string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	c.listing.users--
	if c.listing.users == 0 {
		delete(all.listings, name)
	}
	all.byKey[c.folded] = slices.DeleteFunc(all.byKey[c.folded], func(other *creation) bool { return other == c })
	if len(all.byKey[c.folded]) == 0 {
		delete(all.byKey, c.folded)
	}
}
