package sheet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/plain"
)

// target returns the path at which a listed record is updated or deleted.
func (p *Plan) target(listed *record) (string, error) {
	t, template, fields := p.table, p.table.opts.UpdatePath, parseObject(listed.item)
	if template == "" {
		template = memberPath(listed.path)
	}
	path, faulty, err := fill(template, func(name string) json.RawMessage {
		switch {
		case name == "id":
			return fields.get(t.opts.IDField)
		case slices.Contains(t.pathColumns, name):
			return t.value(t.byPath[listed.path].row, name)
		}
		return fields.get(name)
	})
	switch {
	case err == nil:
		return path, nil
	case faulty == "id":
		return "", plain.Errorf("it has no id to use in its field %s (%w); %s can name another",
			quote(t.opts.IDField), err, plain.Option("Options.IDField"))
	}
	return "", fmt.Errorf("its field %s: %w", quote(faulty), err)
}

func (p *Plan) create(ctx context.Context, row *record) error {
	return p.send(ctx, http.MethodPost, row.path, overlay(nil, p.table.newFields(p.table.values(row.row))))
}

func (p *Plan) update(ctx context.Context, listed, row *record) error {
	o := p.table.opts
	fields := parseObject(listed.item)
	changed, _ := p.table.diff(fields, p.table.values(row.row))
	var under object
	if o.UpdateMethod == http.MethodPut {
		under = slices.DeleteFunc(fields, func(f field) bool { return slices.Contains(p.table.omit, f.name) })
	}
	path, _ := p.target(listed) // The plan has checked it.
	return p.send(ctx, o.UpdateMethod, path, overlay(under, changed))
}

func (p *Plan) delete(ctx context.Context, listed *record) error {
	path, _ := p.target(listed) // The plan has checked it.
	return p.send(ctx, http.MethodDelete, path, nil)
}

// send makes a write. A PATCH only sets fields, so it is safe to repeat.
func (p *Plan) send(ctx context.Context, method, path string, body json.RawMessage) error {
	if method == http.MethodPatch {
		return p.client.Do(ctx, method, path, body, nil, harborkit.Repeatable())
	}
	return p.client.Do(ctx, method, path, body, nil)
}

// overlay returns the JSON of an object with some fields set anew.
func overlay(under object, fields []Field) json.RawMessage {
	body := map[string]json.RawMessage{}
	for _, f := range under {
		body[f.name] = f.value
	}
	for _, f := range fields {
		body[f.Name] = f.New
	}
	return encode(body)
}
