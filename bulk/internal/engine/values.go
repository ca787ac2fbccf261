package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/faults"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
	"github.com/harborkit/harborkit/internal/route"
)

// values is the source of a sync from Go.
type values struct {
	routes harborkit.Routes
	fixed  route.Params // of the path; its other placeholders are fields of the values
	hasIDs bool
	table  merge.Table
	params []route.Params
	faults faults.List

	byPath  map[string]int    // the index of each collection
	byKey   map[[2]string]int // the number of the row with a path and a key
	columns record.Columns
}

func (v *values) Collections() []route.Params { return v.params }

// Read refuses a key that the server spells in another letter case. Go decodes such a field, so
// the mistake is easy to make, and every listed record would be created again.
func (v *values) Read(listed []json.RawMessage) (*merge.Table, error) {
	spelling := ""
	for _, data := range listed {
		for name := range record.Parse(data) {
			if name == v.table.Key {
				return &v.table, nil
			}
			if strings.EqualFold(name, v.table.Key) {
				spelling = name
			}
		}
	}
	if spelling != "" {
		return nil, merge.Invalid(fmt.Errorf("the server spells the key %s as %s: spell it so in Routes.Key and in the field's json tag",
			plain.Quote(v.table.Key), plain.Quote(spelling)))
	}
	return &v.table, nil
}

// Values returns Go values as rows, which count from 1. The table has the settings of their fields.
func Values[T any](wanted []T, routes harborkit.Routes, fixed route.Params, table merge.Table) (Source, error) {
	v := &values{
		routes: routes, fixed: fixed, table: table, hasIDs: routes.IDField != routes.Key && !slices.Contains(table.Unsent, routes.IDField),
		byPath: map[string]int{}, byKey: map[[2]string]int{}, columns: record.Columns{},
	}
	inValues := slices.DeleteFunc(route.Placeholders(routes.Path), fixed.Has)
	v.table.Key = routes.Key
	v.table.Unsent = slices.DeleteFunc(slices.Concat(table.Unsent, inValues, []string{routes.IDField}), func(name string) bool { return name == routes.Key })

	v.table.Shape = record.ShapeOf[T]()
	if v.table.Shape.Field(routes.Key) == nil {
		return nil, merge.Invalid(fmt.Errorf("no field of the wanted records has the json tag %s, which Routes.Key names", plain.Quote(routes.Key)))
	}
	if len(inValues) == 0 {
		params, faulty, err := v.paramsOf(nil)
		if err != nil {
			return nil, merge.Invalid(plain.Errorf("the path parameter %s: %w", plain.Quote(faulty), err))
		}
		v.collection(params) // Even if nothing is wanted.
	}
	for i, value := range wanted {
		data, err := json.Marshal(value)
		if err != nil {
			v.faults.Add("row %d: %w", i+1, err)
			continue
		}
		v.add(i+1, record.Parse(data))
	}

	v.table.Columns = slices.Sorted(maps.Keys(v.columns))
	isStruct := v.table.Shape.Field("") == nil
	v.checkWriteOnly(isStruct)
	if !isStruct { // It could hold any field, so only its values say which are synced.
		v.table.Shape = v.columns
	}
	return v, merge.Invalid(v.faults.Err())
}

func (v *values) paramsOf(fields record.Fields) (_ route.Params, faulty string, _ error) {
	return merge.ParamsOf(route.Placeholders(v.routes.Path), func(name string) json.RawMessage {
		if v.fixed.Has(name) {
			return record.Encode(v.fixed[name])
		}
		return fields[name]
	})
}

// collection returns the index of the one with these values in its path, which it adds if need be.
func (v *values) collection(params route.Params) int {
	path := params.Fill(v.routes.Path)
	if _, known := v.byPath[path]; !known {
		v.byPath[path] = len(v.params)
		v.params = append(v.params, params)
		v.table.Rows = append(v.table.Rows, nil)
	}
	return v.byPath[path]
}

func (v *values) add(number int, fields record.Fields) {
	row := merge.Row{Number: number, Key: record.Key(fields[v.routes.Key]), Fields: func() record.Fields { return fields }}
	if id := record.Plain(fields[v.routes.IDField]); v.hasIDs && id != "0" {
		row.ID = id
	}
	params, faulty, err := v.paramsOf(fields)
	name := [2]string{params.Fill(v.routes.Path), row.Key}
	switch {
	case err != nil:
		v.fault(number, faulty, err)
	case row.Key == "":
		v.fault(number, v.routes.Key, errors.New("the key is empty"))
	case v.byKey[name] > 0:
		v.fault(number, v.routes.Key, fmt.Errorf("%w: %s is in row %d too", merge.ErrDuplicateKey, plain.Quote(row.Key), v.byKey[name]))
	default:
		v.byKey[name] = number
	}

	for _, unsent := range v.table.Unsent {
		delete(fields, unsent)
	}
	for name := range fields {
		v.columns[name] = record.Cell
	}
	i := v.collection(params)
	v.table.Rows[i] = append(v.table.Rows[i], row)
}

func (v *values) fault(row int, field string, err error) {
	v.faults.Add("row %d, field %s: %w", row, plain.Quote(field), err)
}

// checkWriteOnly refuses a name that would hide nothing, as the secret would then be stored and printed.
func (v *values) checkWriteOnly(isStruct bool) {
	for _, name := range v.table.WriteOnly {
		outer, _, isDotted := strings.Cut(name, ".")
		isInOtherCase := slices.ContainsFunc(v.table.Columns, func(column string) bool { return strings.EqualFold(column, name) })
		isMisspelt := v.columns[name] == nil && isInOtherCase
		if isStruct && v.table.Shape.Field(name) == nil || isDotted && v.columns[outer] != nil || isMisspelt {
			v.faults.Add("%w", plain.Errorf("the wanted records have no top-level field %s, which %s names", plain.Quote(name), plain.Option("WriteOnly")))
		}
	}
}
