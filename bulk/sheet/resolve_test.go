package sheet_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/harborkit/harborkit/bulk/sheet"
)

func TestADottedHeaderIsAKeyOfAListedObject(t *testing.T) {
	const styled = `{"slug":"a","style":{"color":"red","width":2,"font":{"bold":true},"since":"2024-03-15"}}`
	for name, c := range map[string]struct{ listed, file, paths, row string }{
		"one key": {styled, "slug,style.color\na,blue",
			`[["slug"],["style","color"]]`, `{"slug":"a","style":{"color":"blue"}}`},
		"types at any depth": {styled, "slug,style.width,style.font.bold,style.since\na,3,no,1.2.2027",
			`[["slug"],["style","font","bold"],["style","since"],["style","width"]]`,
			`{"slug":"a","style":{"font":{"bold":false},"since":"2027-02-01","width":3}}`},
		"another case": {styled, "slug,Style.Font.BOLD\na,1",
			`[["slug"],["style","font","bold"]]`, `{"slug":"a","style":{"font":{"bold":true}}}`},
		"keys that no record has": {styled, "slug,style.edge.top:number,style.name\na,1,007",
			`[["slug"],["style","edge","top"],["style","name"]]`, `{"slug":"a","style":{"edge":{"top":1},"name":"007"}}`},
		"an empty cell": {styled, "slug,style.color,style.font.bold\na,blue,",
			`[["slug"],["style","color"],["style","font","bold"]]`, `{"slug":"a","style":{"color":"blue"}}`},
		"only empty cells": {styled, "slug,style.color,style.width\na,,",
			`[["slug"],["style","color"],["style","width"]]`, `{"slug":"a"}`},
		"an object that is null so far": {`{"slug":"a","style":null}`, "slug,style.color\na,blue",
			`[["slug"],["style","color"]]`, `{"slug":"a","style":{"color":"blue"}}`},
		"keys with dots": {`{"slug":"a","v1.labels":{"app.name":"x"}}`, "slug,v1.labels.app.name,v1.labels.app.team\na,y,z",
			`[["slug"],["v1.labels","app.name"],["v1.labels","app.team"]]`, `{"slug":"a","v1.labels":{"app.name":"y","app.team":"z"}}`},
		"a field of that name": {`{"slug":"a","style":{},"style.color":1}`, "slug,style.color\na,2",
			`[["slug"],["style.color"]]`, `{"slug":"a","style.color":2}`},
		"no such object": {`{"slug":"a","price":1,"style":{}}`, "slug,price.old,No.,style.\na,1,2,3",
			`[["No."],["price.old"],["slug"],["style."]]`, `{"No.":"2","price.old":"1","slug":"a","style.":"3"}`},
	} {
		t.Run(name, func(t *testing.T) {
			paths, rows, err := read(t, c.file).Resolve(c.listed)
			must(t, err)
			gotPaths, err := json.Marshal(paths)
			must(t, err)
			if string(gotPaths) != c.paths || rows[0] != c.row {
				t.Errorf("got %s and %s,\nwant %s and %s", gotPaths, rows[0], c.paths, c.row)
			}
		})
	}
}

func TestADottedHeaderThatCannotBeAKeyIsRefused(t *testing.T) {
	const listed = `{"slug":"a","style":{"color":"red","width":2,"font":{"bold":true},"pad":1,"PAD":2}}`
	for file, want := range map[string]string{
		"slug,style:json,style.color\n":          `column "style.color": it is inside the column "style"`,
		"slug,style.font.bold,style.font:json\n": `column "style.font.bold": it is inside the column "style.font"`,
		"slug,style.color,Style.Color\n":         `column "style.color": the header is repeated`,
		"slug,style.font\n":                      `column "style.font": it is text, but the listed values are not`,
		"slug,style.width\na,wide":               `row 2, column "style.width": "wide": it is not a number`,
		"slug,style.color.dark\n":                `the listed values of "color" are not objects`,
		"slug,style.Pad\n":                       `it could be the listed field "PAD", "pad"`,
		"slug,style.width2:numbr\n":              "there is no type :numbr",
		`{"slug":"a","style.color":"blue"}`:      `write it inside the object "style"`,
	} {
		if _, _, err := read(t, file).Resolve(listed); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}

	table, err := sheet.Read(strings.NewReader("style.color\nred"), sheet.Options{Path: "/links", Key: "style.color"})
	must(t, err)
	if _, _, err := table.Resolve(listed); !strings.Contains(fmt.Sprint(err), "the key must be a field of the record itself") {
		t.Errorf("a nested key gave %v", err)
	}
}

func TestAColumnOfListedDatesIsReadAsDates(t *testing.T) {
	const dates, times = `"2024-03-15"`, `"2024-03-15 10:00:00.5+00"`
	for _, c := range []struct{ listed, header, cell, want string }{
		{dates, "v", "01.03.2027", `"2027-03-01"`},
		{dates, "v", "4 Mar 2027", `"2027-03-04"`},
		{times, "v", "1.3.2027 9:30", `"2027-03-01T09:30:00"`},
		{times, "v", "2027-03-01 09:30:00 +0000 UTC", `"2027-03-01 09:30:00 +0000 UTC"`},
		{times, "v", "2027-03-01 09:30:00", `"2027-03-01 09:30:00"`},
		{`"2024-03-15T10:00:00Z"`, "v", "2027-03-01 09:30:00", `"2027-03-01T09:30:00"`},
		{dates, "v", "01/03/2027", "the day or the month could come first"},
		{dates, "v", "1899-12-30", "the number 0 shown as a date"},
		{times, "v", "1899-12-30 00:00:00", "the number 0 shown as a date"},
		{`"1899-12-31"`, "v", "1899-12-31", `"1899-12-31"`},
		{dates, "v", "soon", "the listed values make the column :date; to send text, add :text"},
		{dates, "v:text", "01.03.2027", `"01.03.2027"`},
		{`"soon"`, "v", "01.03.2027", `"01.03.2027"`},
		{`"2024-13-45"`, "v", "01.03.2027", `"01.03.2027"`},
	} {
		withRig(t, c.listed+c.header+c.cell, func(r *rig) {
			r.seed(r.links, `{"slug":"a","v":"2020-01-01"}`, `{"slug":"b","v":""}`, `{"slug":"c","v":null}`, `{"slug":"d","v":`+c.listed+`}`)
			r.gives("slug;"+c.header+"\nx;"+c.cell, c.want)
		})
	}
}

func TestADateInJSONLinesIsReadAsInACell(t *testing.T) {
	for value, want := range map[string]string{
		`"01.03.2027"`: `"2027-03-01"`, `"2027-03-01"`: `"2027-03-01"`, `"01/03/2027"`: "the day or the month could come first",
		`"n/a"`: `"n/a"`, `"soon"`: `"soon"`, `20270301`: `20270301`,
	} {
		withRig(t, value, func(r *rig) {
			r.seed(r.links, `{"slug":"a","v":"2020-01-01"}`)
			r.gives("\n"+`{"slug":"x","v":`+value+"}", want)
		})
	}
}
