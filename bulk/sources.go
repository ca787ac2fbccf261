package bulk

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// A fixedSource is one whose rows do not depend on the listing.
type fixedSource struct {
	params []route.Params
	table  merge.Table
	index  map[string]int // of each path in params
}

func (f *fixedSource) Collections() []route.Params { return f.params }

func (f *fixedSource) Read([]json.RawMessage) (*merge.Table, error) { return &f.table, nil }

// rowsAt returns the rows of a collection, which it adds if need be.
func (f *fixedSource) rowsAt(path string, p route.Params) *[]merge.Row {
	if path = p.Fill(path); f.index[path] == 0 {
		f.params, f.table.Rows = append(f.params, p), append(f.table.Rows, nil)
		f.index[path] = len(f.params)
	}
	return &f.table.Rows[f.index[path]-1]
}

// newValues returns Go values as rows, which count from 1.
func newValues[T any](wanted []T, routes harborkit.Routes, r Reconciler) (*fixedSource, error) {
	if err := r.check(routes); err != nil {
		return nil, merge.Invalid(err)
	}
	f := &fixedSource{table: merge.Table{Key: routes.Key, Omit: r.Omit}, index: map[string]int{}}
	var found faults.List
	names := route.Placeholders(routes.Path)
	inRecords := slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, ok := r.PathParams[name]; return ok })
	paramsOf := func(fields record.Fields) (route.Params, string, error) {
		return merge.ParamsOf(names, func(name string) json.RawMessage {
			if value, ok := r.PathParams[name]; ok {
				return record.Encode(value)
			}
			return fields[name]
		})
	}
	if p, faulty, err := paramsOf(nil); err == nil {
		f.rowsAt(routes.Path, p) // Even if nothing is wanted.
	} else if len(inRecords) == 0 {
		found.Add("the path parameter %s: %w", plain.Quote(faulty), err)
	}
	unsent := slices.DeleteFunc(slices.Concat(r.Ignore, inRecords, []string{routes.IDField}), func(name string) bool { return name == routes.Key })

	f.table.Hold = func(name string, value json.RawMessage) json.RawMessage {
		if slices.Contains(unsent, name) {
			return nil
		}
		return roundTrip[T](name, value)
	}

	columns, keys := map[string]bool{}, map[string]int{}
	for i, value := range wanted {
		data, err := json.Marshal(value)
		if err != nil {
			found.Add("row %d: %w", i+1, err)
			continue
		}
		fields := record.Parse(data)
		row := merge.Row{Number: i + 1, Key: record.Key(fields[routes.Key])}
		if id := record.Plain(fields[routes.IDField]); id != "0" && routes.IDField != routes.Key && !slices.Contains(r.Ignore, routes.IDField) {
			row.ID = id
		}
		p, faulty, err := paramsOf(fields)
		switch name := p.Fill(routes.Path) + " " + row.Key; {
		case err != nil:
			found.At(row.Number, faulty, "%w", err)
		case row.Key == "":
			found.At(row.Number, routes.Key, "the key is empty")
		case keys[name] > 0:
			found.At(row.Number, routes.Key, "%w: %s is in row %d too", ErrDuplicateKey, plain.Quote(row.Key), keys[name])
		default:
			keys[name] = row.Number
		}
		maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool { return slices.Contains(unsent, name) })
		for name := range fields {
			columns[name] = true
		}
		row.Fields = func() record.Fields { return fields }
		rows := f.rowsAt(routes.Path, p)
		*rows = append(*rows, row)
	}
	f.table.Columns = slices.Sorted(maps.Keys(columns))
	return f, merge.Invalid(found.Err())
}

// roundTrip returns a field as a T gives it back, or nil if it has no such field. A struct
// turns null into its zero value, spells a time in its own way, and drops what it does not know.
func roundTrip[T any](name string, value json.RawMessage) json.RawMessage {
	var v T
	fields := record.Fields{}
	if value != nil {
		fields[name] = value
	}
	if strictjson.Decode(record.Encode(fields), &v) != nil {
		return nil
	}
	data, _ := json.Marshal(v) // On a failure there is no field.
	return record.Parse(data)[name]
}

// chooseUndone makes the session the undoing of the last sync.
func (s *session) chooseUndone() error {
	base, err := merge.ReadBase(s.Base)
	if err != nil {
		return err
	}
	workspaces, err := s.candidates(base)
	if err != nil {
		return err
	} else if len(workspaces) > 1 {
		return s.mismatch(errAdoptWhich)
	}
	history, err := merge.ReadHistory(s.historyFile(), workspaces[0])
	if err != nil {
		return err
	}
	run := history.Undoable()
	if run == nil {
		return merge.Invalid(plain.Errorf("there is nothing to undo: %s records no sync that wrote to this workspace", plain.Quote(s.historyFile())))
	}
	f := &fixedSource{table: merge.Table{Key: run.Key, Omit: run.Omit}, index: map[string]int{}}
	f.table.Columns = slices.DeleteFunc(slices.Clone(run.Columns), func(name string) bool { return name != run.Key && slices.Contains(s.Ignore, name) })
	for _, w := range run.Writes {
		f.rowsAt(run.Path, w.Params)
	}
	s.source, s.undoes = f, run.ID
	s.routes = harborkit.Routes{Path: run.Path, ItemPath: run.ItemPath, UpdateMethod: run.UpdateMethod, IDField: run.IDField, Key: run.Key, Paging: run.Paging}
	return nil
}
