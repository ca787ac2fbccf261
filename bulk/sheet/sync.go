package sheet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/listing"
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
// The error matches [ErrInvalid] if a column or a cell does not fit the listed records, a
// record to change has no id, or a key is listed twice. It may also be one of [harborkit.All].
// With [bulk.ErrTooManyDeletes] there is a plan, which can be shown but not applied.
//
// The listed records settle the field and type of each column, as the package's
// documentation says. A cell that does not have that type is a fault.
func (t *Table) Plan(ctx context.Context, client Client) (*Plan, error) {
	base, err := route.ParseBase(client.BaseURL())
	if err != nil {
		return nil, fmt.Errorf("the base URL: %w", err)
	}
	listed, fields, err := t.list(ctx, client)
	if err != nil {
		return nil, err
	}
	var found problems
	p := &Plan{table: t.resolve(fields, &found), client: client, updates: map[*record]*record{}}
	listed = p.examine(listed, &found)
	if err := found.err(); err != nil {
		return nil, err
	}
	changes, err := bulk.Sync(ctx, bulk.Values(listed), bulk.Values(p.table.records), p.syncer())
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

// list returns the records of every collection, and what they show of their fields.
func (t *Table) list(ctx context.Context, client Client) (listed []*record, fields survey, err error) {
	paging := t.opts.Paging
	if id := t.opts.IDField; id != "id" && id != t.opts.Key { // A key that is listed twice has an error of its own.
		paging = paging.IDField(id)
	}
	listed, err = listing.Collect(func() (listed []*record, _ error) {
		fields = survey{}
		for _, path := range t.collections {
			for item, err := range harborkit.All[json.RawMessage](ctx, client, path, paging) {
				if err != nil {
					return nil, err
				}
				fields.add(parseObject(item))
				listed = append(listed, &record{path: path, item: item})
			}
		}
		return listed, nil
	})
	return listed, fields, err
}

// examine compares each listed record with its row, and returns those that have a key.
func (p *Plan) examine(listed []*record, found *problems) (keyed []*record) {
	t, retyped := p.table, map[string]bool{}
	for _, r := range listed {
		fields := parseObject(r.item)
		if r.key = keyOf(fields.get(t.key)); r.key == "" {
			p.Keyless++
			continue
		}
		if wanted := t.byName[t.name(r)]; wanted != nil {
			changed, uncleared := t.diff(fields, t.values(wanted.row))
			t.checkRetyped(changed, retyped, found)
			if r.uncleared = uncleared; changed == nil {
				r.item = nil
			}
		}
		keyed = append(keyed, r)
	}
	return keyed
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
	unreachable := func(listed *record) error {
		path, err := p.target(listed)
		if err == nil {
			_, err = route.Resolve(base, path, nil)
		}
		return err
	}
	for _, c := range p.changes.Update {
		if err := unreachable(c.Existing); err != nil {
			found.at(c.Wanted.row.number, p.table.key, "the record %s cannot be updated: %w", quote(c.Wanted.key), err)
		}
	}
	for _, listed := range p.changes.Delete {
		if err := unreachable(listed); err != nil {
			found.add("the record %s cannot be deleted: %w", quote(p.table.name(listed)), err)
		}
	}
	return found.err()
}
