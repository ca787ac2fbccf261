package merge_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/record"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

// objects returns the JSON objects of a text, in which ' stands for ".
func objects(text string) (all []json.RawMessage) {
	decoder := json.NewDecoder(strings.NewReader(strings.ReplaceAll(text, "'", `"`)))
	for decoder.More() {
		var data json.RawMessage
		if err := decoder.Decode(&data); err != nil {
			panic(err)
		}
		all = append(all, data)
	}
	return all
}

// collection returns one whose key is k and whose columns are k, a, b and at. With no base text it has no base.
func collection(rules merge.Rules, base, rows, listed string) *merge.Collection {
	rules.IDField, rules.Key, rules.IsFile, rules.HasCells = "id", "k", true, true
	rules.Columns = []string{"a", "at", "b", "k"}
	rules.Shape = record.Columns{"k": record.Cell, "a": record.Cell, "b": record.Cell, "at": record.Cell}
	rules.Detail, rules.NoReadByID = merge.DetailWhole, true
	c := merge.NewCollection(&rules, "/c", nil)
	if base != "" {
		section := &merge.Section{Path: "/c", Key: "k"}
		for _, data := range objects(base) {
			section.Entries = append(section.Entries, &merge.Entry{Record: data})
		}
		c.SetBase(section)
	}
	for i, data := range objects(rows) {
		fields := record.Parse(data)
		id := record.Plain(fields["id"])
		delete(fields, "id")
		c.Rows = append(c.Rows, merge.Row{Number: i + 1, ID: id, Key: record.Key(fields["k"]), Fields: func() record.Fields { return fields }})
	}
	c.Take(c.NewListing(objects(listed), noon))
	return c
}

func plan(c *merge.Collection) []*merge.Change {
	var p merge.Plan
	p.Add(c)
	return p.Changes
}

// outline gives each change's action, key, record and fields.
func outline(changes []*merge.Change) string {
	var lines []string
	for _, ch := range changes {
		line := string(ch.Action) + " " + ch.Key
		if ch.Record != nil {
			line += "#" + ch.Record.ID
		}
		for _, f := range ch.Fields {
			line += " " + f.Path.String()
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func TestWhatIsPlanned(t *testing.T) {
	const x = `{'id':1,'k':'x','a':1}`
	deleting, forcing := merge.Rules{Delete: true}, merge.Rules{Delete: true, ForceConflicts: true}
	overwriting := merge.Rules{Delete: true, Overwrite: true}
	for _, tc := range []struct {
		name                     string
		rules                    merge.Rules
		base, rows, listed, want string
	}{
		{"nothing has changed", deleting, x, x, x, ""},
		{"the row has", deleting, x, `{'k':'x','a':2}`, x, "update x#1 a"},
		{"the record has", deleting, x, x, `{'id':1,'k':'x','a':3}`, "keep x#1 a"},
		{"both have", deleting, x, `{'k':'x','a':2}`, `{'id':1,'k':'x','a':3}`, "conflict x#1 a"},
		{"both have, alike", deleting, x, `{'k':'x','a':2}`, `{'id':1,'k':'x','a':'2.0'}`, ""},
		{"both have, by force", forcing, x, `{'k':'x','a':2}`, `{'id':1,'k':'x','a':3}`, "update x#1 a"},
		{"the record has, by force", forcing, x, x, `{'id':1,'k':'x','a':3}`, "keep x#1 a"},
		{"the record has, and the file is the truth", overwriting, x, x, `{'id':1,'k':'x','a':3}`, "update x#1 a"},
		{"an emptied cell", deleting, x, `{'k':'x'}`, x, "update x#1 a"},
		{"a cell that was always empty", overwriting, x, x, `{'id':1,'k':'x','a':1,'b':5}`, "keep x#1 b"},
		{"two keys of one object", deleting, `{'id':1,'k':'x','a':{'m':1,'n':1}}`, `{'k':'x','a':{'m':2,'n':1}}`, `{'id':1,'k':'x','a':{'m':1,'n':2}}`,
			"update x#1 a.m; keep x#1 a.n"},
		{"text read as a number", deleting, `{'id':1,'k':'x','a':'1.50'}`, `{'k':'x','a':'1.5'}`, `{'id':1,'k':'x','a':'1.50'}`, "conflict x#1 a"},

		{"no base, and equal", deleting, "", `{'k':'x','a':1}`, x, ""},
		{"no base, and equal but for the key's case", deleting, "", `{'k':'X','a':1}`, x, ""},
		{"no base, and different", deleting, "", `{'k':'x','a':2}`, x, "conflict x#1 a"},
		{"no base, and a key that the object lacks", deleting, "", `{'k':'x','a':{}}`, `{'id':1,'k':'x','a':{'n':1}}`, "conflict x#1 a.n"},
		{"no base, and a near key", forcing, "", `{'k':'X!','a':2}`, x, "conflict X!"},
		{"no base, and an unknown id", deleting, "", `{'id':9,'k':'y'}`, "", "conflict y"},
		{"no base, and no row", deleting, "", "", x, "keep x#1"},
		{"none named", merge.Rules{Delete: true, NoBase: true}, "", `{'k':'y'}`, x, "create y k; delete x#1"},

		{"a removed row", deleting, x, "", x, "delete x#1"},
		{"a removed row, and a counter", deleting, x, "", `{'id':1,'k':'x','a':1,'clicks':9}`, "delete x#1"},
		{"a removed row, and a number in a column", deleting, x, "", `{'id':1,'k':'x','a':1,'b':9}`, "conflict x#1 b"},
		{"a removed row, and other text", deleting, x, "", `{'id':1,'k':'x','a':1,'note':'n'}`, "conflict x#1 note"},
		{"a deleted record", deleting, x, x, "", "keep x"},
		{"a deleted record, and an edit", deleting, x, `{'k':'x','a':2}`, "", "conflict x a"},
		{"a record that was made again", deleting, x, `{'k':'x','a':2}`, `{'id':2,'k':'x','a':1}`, "update x#2 a"},

		{"a rename", deleting, x, `{'id':1,'k':'y','a':1}`, x, "update y#1 k"},
		{"an id and a key of two records", deleting, x + `{'id':2,'k':'y'}`, `{'id':1,'k':'y','a':1}`, x + `{'id':2,'k':'y'}`, "conflict y#1 k; delete y#2"},
		{"the server's id and a new key", overwriting, "", `{'id':1,'k':'y','a':1}`, x, "update y#1 k"},
		{"another workspace's ids", overwriting, "", `{'id':7,'k':'x','a':1} {'id':2,'k':'new'}`, x + `{'id':2,'k':'theirs'}`, "create new k; delete theirs#2"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := outline(plan(collection(tc.rules, tc.base, tc.rows, tc.listed))); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestWhatAReadingShowsOfAWrite(t *testing.T) {
	const (
		x            = `{'id':1,'k':'x','a':'old','at':'2020-01-01 00:00:00Z'}`
		update       = `{'k':'x','a':'New','at':'2020-01-01 00:00:00Z'}`
		create       = x + `{'k':'y','a':'New'}`
		applied      = merge.Applied
		lost         = merge.State("")
		early, later = time.Second, time.Minute
	)
	stored := func(a, at string) string { return fmt.Sprintf(`{'id':1,'k':'x','a':'%s','at':'%s'}`, a, at) }
	for _, tc := range []struct {
		name, rows    string
		state         merge.State
		listed        string
		after         time.Duration
		verdict, next string
	}{
		{"respelled", update, applied, stored("new", "2020-01-01 00:00:00Z"), early, "arrived", ""},
		{"an old value too early", update, applied, x, early, "pending", ""},
		{"an old value", update, applied, x, later, "failed", "conflict x#1 a"},
		{"another value", update, applied, stored("Ne", "2020-01-01 00:00:00Z"), early, "failed", "conflict x#1 a"},
		{"lost, and an old value", update, lost, x, later, "missing", "update x#1 a"},
		{"lost, and somebody's value", update, lost, stored("theirs", "2020-01-01 00:00:00Z"), later, "missing", "conflict x#1 a"},
		{"a time that moved to the write's", update, applied, stored("New", "2027-01-01 12:00:00.165Z"), early, "arrived", ""},
		{"a time that moved to another", update, applied, stored("New", "2027-01-01 13:00:00Z"), early, "arrived", "keep x#1 at"},

		{"lost, and listed", create, lost, x + `{'id':2,'k':'Y!','a':'new'}`, early, "arrived", ""},
		{"lost, and absent too early", create, lost, x, early, "pending", ""},
		{"lost, and absent", create, lost, x + `{'id':2,'k':'z','a':'other'}`, later, "missing", "create y a k; keep z#2"},
		{"lost, and a near key with other values", create, lost, x + `{'id':2,'k':'Y!','a':'other'}`, later, "failed", "conflict y"},
		{"lost, and a new record with its values", create, lost, x + `{'id':2,'k':'made-up','a':'new'}`, later, "failed", "conflict y"},
		{"accepted, and absent", create, applied, x, later, "failed", "conflict y"},
		{"there twice", create, applied, x + `{'id':2,'k':'y','a':'New'} {'id':3,'k':'y','a':'New'}`, later, "failed", ""},

		{"a delete", "", applied, "", early, "arrived", ""},
		{"a delete that has no effect", "", applied, x, later, "failed", "delete x#1"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := collection(merge.Rules{Delete: true}, x, tc.rows, x)
			w, _ := plan(c)[0].Write(false)
			w.Time, w.State, w.Until = noon, tc.state, noon.Add(30*time.Second)
			c.Await([]*merge.Write{w})
			if verdicts, _ := merge.Settle(c); verdicts != nil {
				t.Fatal("a listing from before the write has settled it")
			}
			c.Take(c.NewListing(objects(tc.listed), noon.Add(tc.after)))
			verdicts, _ := merge.Settle(c)
			if got := describe(verdicts); got != tc.verdict {
				t.Fatalf("the write is %s, want %s", got, tc.verdict)
			}
			if got := outline(plan(c)); verdicts != nil && got != tc.next {
				t.Errorf("the next plan is %q, want %q", got, tc.next)
			}
		})
	}
}

func describe(verdicts []merge.Verdict) string {
	switch {
	case verdicts == nil:
		return "pending"
	case verdicts[0].Err != nil:
		return "failed"
	case verdicts[0].Missing:
		return "missing"
	}
	return "arrived"
}

func TestAPathGivesBackItsParams(t *testing.T) {
	for _, tc := range []struct{ template, path, want string }{
		{"/p/{page}/links", "/api/p/a%2Fb/links", "map[page:a/b]"},
		{"/p/{page}/links/?b=1&a=2", "/api/p/home/links?a=2&b=1", "map[page:home]"},
		{"/p/{page}/links", "/api/p/home/links?a=2", ""},
		{"/p/{page}/links", "/api/p/a/b/links", ""},
	} {
		params, ok := merge.ParamsIn("https://example.com/api", tc.template, tc.path)
		if ok != (tc.want != "") || ok && fmt.Sprint(params) != tc.want {
			t.Errorf("%s in %s gives %v", tc.path, tc.template, params)
		}
	}
}
