package bulk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// checkTargets finds the records that a write could not address.
func (s *session) checkTargets(found *faults.List) {
	for _, ch := range s.plan.Changes {
		if ch.Action != merge.Update && ch.Action != merge.Delete {
			continue
		}
		p, err := s.target(ch.Collection, ch.Record)
		if err == nil {
			_, err = merge.Canonical(s.client.BaseURL(), p.Fill(s.routes.ItemPath))
		}
		if err != nil && ch.Row > 0 {
			found.At(ch.Row, ch.Collection.Key, "the record %s cannot be updated: %w", plain.Quote(ch.Key), err)
		} else if err != nil {
			found.Add("the record %s cannot be %sd: %w", plain.Quote(ch.Key), ch.Action, err)
		}
	}
}

// send is the work of a task.
func (s *session) send(ctx context.Context, t *task) error {
	if t.change.Action == merge.Create {
		return s.create(ctx, t)
	}
	ch, old := t.change, t.change.Record.JSON
	replaces := ch.Action == merge.Delete || s.routes.UpdateMethod == http.MethodPut
	if replaces {
		switch now, err := s.current(ctx, t.collection, ch); {
		case err != nil:
			return err
		case now == nil && ch.Action == merge.Update, now != nil && !ch.AllowsFetched(now):
			t.overtaken = true
			return nil
		case now != nil:
			old = now
		}
	}
	w := ch.Write(s.run.ID)
	w.Old = old
	p, _ := s.target(ch.Collection, ch.Record) // The plan has checked it.
	opts := pathParams(s.routes.ItemPath, p)
	body := w.Sent
	switch {
	case ch.Action == merge.Delete:
		return s.write(ctx, t, w, http.MethodDelete, s.routes.ItemPath, nil, opts)
	case replaces:
		body = record.Parse(old)
		maps.DeleteFunc(body, func(name string, _ json.RawMessage) bool { return slices.Contains(ch.Collection.Omit, name) })
		maps.Copy(body, w.Sent)
	case s.routes.UpdateMethod == http.MethodPatch: // It only sets fields.
		opts = append(opts, harborkit.Repeatable())
	}
	return s.write(ctx, t, w, s.routes.UpdateMethod, s.routes.ItemPath, record.Encode(body), opts)
}

// create sends a new record. Until one has shown that the listing is whole, they go singly.
func (s *session) create(ctx context.Context, t *task) error {
	c := t.collection
	if err := c.enter(ctx); err != nil {
		return err
	}
	first, cutShort := c.unproven, c.cutShort
	if first {
		defer c.leave()
	} else {
		c.leave()
	}
	if cutShort != nil {
		return cutShort
	}
	w := t.change.Write(s.run.ID)
	err := s.write(ctx, t, w, http.MethodPost, s.routes.Path, record.Encode(w.Sent), pathParams(s.routes.Path, c.Params))
	if first && w.State == merge.Applied && !t.last {
		if err := s.checkGrowth(ctx, c, w); err != nil {
			c.cutShort = fatal{err}
		}
		c.unproven = false
	}
	return err
}

// write enters w in the history, sends it, and notes what came of it.
func (s *session) write(ctx context.Context, t *task, w *merge.Write, method, path string, body json.RawMessage, opts []harborkit.CallOption) error {
	if err := merge.Append(s.historyFile(), merge.Line{Write: w}); err != nil {
		return fatal{err}
	}
	var r harborkit.Response
	err := s.client.Do(ctx, method, path, body, nil, append(opts, harborkit.CaptureResponse(&r))...)
	if w.Action == merge.Delete && errors.Is(err, harborkit.ErrNotFound) { // The next listing shows whether it is gone.
		err = nil
	}
	switch {
	case err == nil:
		if w.State = merge.Applied; w.Action != merge.Delete {
			w.Record = t.collection.RecordIn(r.Body, w.Old, w.Sent)
		}
	case MaybeApplied(ctx):
		api, _ := errors.AsType[*harborkit.APIError](err)
		api = cmp.Or(api, new(harborkit.APIError))
		t.write, w.Until = w, time.Now().Add(record.StillRuns(api.StatusCode, api.Code))
		return err
	default:
		w.State, w.Settled = merge.NotApplied, true
	}
	if w.Of = w.ID; !w.Settled {
		t.write = w
	}
	_ = merge.Append(s.historyFile(), merge.Line{Result: &w.Result}) // Without it the write counts as unknown, which a listing settles.
	return err
}

// A fatal error ends a job, and keeps its own text.
type fatal struct{ error }

func (e fatal) Unwrap() []error { return []error{ErrFatal, e.error} }

// notArrived is the error of a write that listings showed to be missing after each try.
func notArrived(last error) error {
	if api, ok := errors.AsType[*harborkit.APIError](last); ok {
		last = api // Its outcome is no longer unknown.
	} else if errors.Is(last, harborkit.ErrNetwork) {
		last = harborkit.ErrNetwork
	}
	return fmt.Errorf("it did not arrive in %d tries; the last: %w", maxTries, last)
}
