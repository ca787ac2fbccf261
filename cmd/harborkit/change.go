package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/harborkit/harborkit/bulk"
)

type changeResult struct {
	Action  bulk.Action  `json:"action"`
	Row     int          `json:"row,omitzero"`
	Path    string       `json:"path"`
	Key     string       `json:"key"`
	Fields  []bulk.Field `json:"fields,omitzero"`
	Note    string       `json:"note,omitzero"`
	Outcome bulk.Outcome `json:"outcome,omitzero"`
	Error   string       `json:"error,omitzero"`
}

func resultOf(e bulk.Edit, r bulk.Result) changeResult {
	return changeResult{e.Action, e.Row, e.Path, e.Key, e.Fields, errorText(e.Err()), r.Outcome, errorText(r.Err)}
}

func (r changeResult) String() string {
	s := string(r.Outcome)
	if r.Row > 0 {
		s += fmt.Sprintf(" row %d", r.Row)
	}
	return fmt.Sprintf("%s: %v: %s", s, bulk.Edit{Action: r.Action, Path: r.Path, Key: r.Key}, r.Error)
}

// colours has a terminal's red, green, yellow, magenta and cyan.
var colours = map[bulk.Action]int{
	bulk.ActionDelete: 1, bulk.ActionCreate: 2, bulk.ActionUpdate: 3, bulk.ActionConflict: 5, bulk.ActionKeep: 6, bulk.ActionNote: 6,
}

func showEdit(out *screen, e bulk.Edit) {
	e.Note = strings.TrimSuffix(errorText(e.Err()), "; "+remedyOf(e)) // That comes once, at the end.
	out.raw([]byte(out.coloured(colours[e.Action], e.String()) + "\n"))
}

// remedyOf says how to settle a conflict. It is empty for any other edit.
func remedyOf(e bulk.Edit) string { return errorText(errors.Unwrap(e.Err())) }
