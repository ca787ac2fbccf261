package sheet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/url"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/route"
)

// A Client makes a sync's calls. A [*harborkit.LinkHarbor] is one.
type Client interface {
	harborkit.Doer
	bulk.Client
	BaseURL() string
}

// Plan lists the table's collections, and returns the changes that would make
// them match it. It writes nothing.
//
// The error matches [ErrInvalid] if a column does not fit the listed records, a
// record to change has no id, or a key is listed twice. It may also be one of [harborkit.All].
// With [bulk.ErrTooManyDeletes] there is a plan, which can be shown but not applied.
//
// A column does not fit if it differs from a listed field only in letter case, or is
// text where the listed values are not.
func (t *Table) Plan(ctx context.Context, client Client) (*Plan, error) {
	base, err := route.ParseBase(client.BaseURL())
	if err != nil {
		return nil, fmt.Errorf("the base URL: %w", err)
	}
	p := &Plan{table: t, client: client, updates: map[*record]*record{}}
	changes, err := bulk.Sync(ctx, p.listed(ctx), bulk.Values(t.rows), p.syncer())
	if errors.Is(err, bulk.ErrDuplicateKey) {
		return nil, invalidError{err}
	} else if changes == nil {
		return nil, err
	}
	p.changes, p.Unchanged, p.Kept, p.Duplicates = changes, changes.Unchanged, changes.Kept, changes.Duplicates
	p.Requests, p.Estimate = changes.Requests, changes.Estimate
	if err := p.check(base); err != nil {
		return nil, err
	}
	return p, err
}

// listed yields the records of every collection that have a key. Each pass starts afresh.
func (p *Plan) listed(ctx context.Context) iter.Seq2[*record, error] {
	return func(yield func(*record, error) bool) {
		t, paging := p.table, p.table.opts.Paging
		if id := t.opts.IDField; id != "id" && id != t.opts.Key { // A key that is listed twice has an error of its own.
			paging = paging.IDField(id)
		}
		p.survey, p.Keyless = newSurvey(), 0
		for _, path := range t.collections {
			for item, err := range harborkit.All[json.RawMessage](ctx, p.client, path, paging) {
				if err != nil {
					yield(nil, err)
					return
				}
				if r := p.examine(path, item); r.key == "" {
					p.Keyless++
				} else if !yield(r, nil) {
					return
				}
			}
		}
	}
}

// examine compares a listed item with its row, if it has one.
func (p *Plan) examine(path string, item json.RawMessage) *record {
	t, fields := p.table, parseObject(item)
	p.survey.addListed(fields)
	r := &record{path: path, key: keyOf(fields, t.opts.Key), item: item}
	if row := t.byName[t.name(r)]; row != nil {
		changed, uncleared := t.diff(fields, row.fields)
		p.survey.addChanged(changed)
		if r.uncleared = uncleared; changed == nil {
			r.item = nil
		}
	}
	return r
}

func (p *Plan) syncer() bulk.Syncer[*record] {
	o := p.table.opts
	s := bulk.Syncer[*record]{
		Client: p.client, Key: p.table.name, Equal: p.compare, Create: p.create, Update: p.update,
		MaxDeletes: o.MaxDeletes, DeleteAfterFailure: o.DeleteAfterFailure, SkipDuplicates: o.SkipDuplicates,
		Workers: o.Workers, Stop: o.Stop, OnProgress: o.OnProgress,
		Group: func(a bulk.Action, r *record) string {
			if a == bulk.ActionCreate && !o.Unordered {
				return r.path
			}
			return ""
		},
	}
	if o.Delete {
		s.Delete = p.delete
	}
	if o.OnResult != nil {
		s.OnResult = func(a bulk.Action, r *record, result bulk.Result) { o.OnResult(p.change(a, r), result) }
	}
	return s
}

// compare reports whether a record is as its row says, and counts the pair in the plan.
func (p *Plan) compare(listed, row *record) bool {
	p.Uncleared += listed.uncleared
	if listed.item != nil {
		p.updates[row] = listed
	}
	return listed.item == nil
}

// check finds what would make a write go wrong.
func (p *Plan) check(base *url.URL) error {
	var found problems
	p.table.checkColumns(p.survey, &found)
	unreachable := func(listed *record) error {
		path, err := p.target(listed)
		if err == nil {
			_, err = route.Resolve(base, path, nil)
		}
		return err
	}
	for _, c := range p.changes.Update {
		if err := unreachable(c.Existing); err != nil {
			found.at(c.Wanted.row, p.table.opts.Key, "the record %s cannot be updated: %w", quote(c.Wanted.key), err)
		}
	}
	for _, listed := range p.changes.Delete {
		if err := unreachable(listed); err != nil {
			found.add("the record %s cannot be deleted: %w", quote(p.table.name(listed)), err)
		}
	}
	return found.err()
}
