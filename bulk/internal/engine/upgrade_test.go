package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/sheet"
)

// The bases and histories in testdata must never change. Commit 06ae4a4 wrote all but format2.

// inherit gives the rig a stored base and history, and the records that they left.
func (r *rig) inherit(name string, records ...string) {
	for _, suffix := range []string{"", ".history"} {
		r.write(r.opts.Base+suffix, r.read("testdata/"+name+".base"+suffix))
	}
	r.seed(records...)
	time.Sleep(24 * time.Hour)
}

func TestFormat1OpensWhole(t *testing.T) {
	const (
		file = "slug,title,note\na,A2,\nb,B,x\nc,C,\n"
		a    = `{"slug":"a","title":"A2","note":"theirs","theme":{"colour":"red","font":"serif"}}`
	)
	synced := func(r *rig) {
		r.inherit("csv", `{"slug":"blog"}`, a, `{"slug":"b","title":"B","note":"x"}`, `{"slug":"c","title":"C"}`)
	}
	scene(t, "the first sync clears nothing", func(r *rig) {
		synced(r)
		r.colleague("r4", `{"title":"theirs"}`)
		for range 2 {
			r.sync(file).is("0 done").costs("GET").says("keeps its value: 1")
		}
		r.sync(r.edited(file, "b,B,x", "b,B2,")).is("1 done")
		r.has(`{"slug":"blog"}`, a, `{"slug":"b","title":"B2","note":null}`, `{"slug":"c","title":"theirs"}`)
		if !strings.HasPrefix(r.read(r.opts.Base), `{"harborkit_base":2}`) {
			r.Error("the base is not of format 2")
		}
	})
	scene(t, "nor a nested key that the row lacks", func(r *rig) {
		synced(r)
		r.sync(`{"slug":"a","theme":{"colour":"blue"}}`).is("1 done")
		if font := r.server.Get("r2")["theme"].(map[string]any)["font"]; font != "serif" {
			r.Errorf("the font is %v", font)
		}
	})
	scene(t, "a removed row is deleted, and a record that may never have had one is not", func(r *rig) {
		synced(r)
		r.sync(r.edited(file, "c,C,\n", "")).is("0 done")
		r.sync(r.edited(file, "c,C,\n", ""), deleting).is("1 done, 1 conflict").says(`delete "c"`, `conflict "blog"`)
	})
	scene(t, "its syncs can be undone, also after a new one", func(r *rig) {
		synced(r)
		r.sync(file + "d,D,\n").is("1 done")
		r.undoTo(r.history()[0].ID).is("4 done")
		r.has(`{"slug":"blog"}`, r.edited(a, "A2", "A"))
		r.sync(file).is("3 done")
	})
	scene(t, "a run with other rows that had the id of a stopped one is a sync of its own", func(r *rig) {
		r.inherit("glued", `{"slug":"k0","title":"y"}`, `{"slug":"k1","title":"x"}`)
		r.undo().is("1 done")
		r.has(`{"slug":"k0","title":"x"}`, `{"slug":"k1","title":"x"}`)
	})
	resumed := func(r *rig) {
		r.inherit("resumed", `{"slug":"k0","title":"x"}`, `{"slug":"k1","title":"x"}`, `{"slug":"k2","title":"x"}`, `{"slug":"k3","title":"x"}`)
	}
	scene(t, "two stopped runs of one file are undone as one", func(r *rig) {
		resumed(r)
		r.undo().is("4 done")
		r.wantCount(0)
	})
	scene(t, "or finished", func(r *rig) {
		resumed(r)
		r.colleague("r4", `{"title":"theirs"}`)
		r.sync(numbered(5, "x")).is("1 done, 1 conflict")
		r.wantCount(5)
	})
	scene(t, "an undo is not made again", func(r *rig) {
		r.inherit("undone", `{"slug":"a","title":"mine"}`, `{"slug":"b"}`, `{"slug":"renamed","title":"B"}`)
		r.server.Put("r2", nil)
		r.undo().is("0 done")
		if syncs := r.history(); len(syncs) != 1 || !syncs[0].Undone {
			r.Errorf("the history is %+v", syncs)
		}
	})
	scene(t, "another path's section is kept as it is", func(r *rig) {
		synced(r)
		r.opts.Path = "/demo/others"
		r.sync("slug\nx\n").is("1 done")
		r.opts.Path = links
		r.sync(file, deleting).is("1 conflict").fails(bulk.ErrIncomplete)
	})
}

// The sample began as an export. Its syncs set a write-only value, deleted "d", which an undo
// restored in part, made two edits and removed the row "c". The last was stopped before "f".
func TestFormat2OpensWhole(t *testing.T) {
	const file = "id,slug,title,password,notes\nr1,a,A2,secret,private\nr2,b,too long,,\nr5,d,D,,\n,e,E,,\n,f,F,,\n"
	stopped := func(r *rig) {
		r.inherit("format2", `{"slug":"a","title":"A2"}`, `{"slug":"b","title":"too"}`, `{"slug":"c","title":"C"}`,
			`{"slug":"deleted"}`, `{"slug":"d","title":"D"}`, `{"slug":"e","title":"E"}`)
		r.server.Put("r4", nil)
		time.Sleep(time.Minute)
		recalled, err := sheet.Recall(r.Context(), nil, r.opts.Base)
		r.must(err)
		r.opts = recalled
	}
	scene(t, "its sync goes on with its settings, hashes, holds and pending write", func(r *rig) {
		stopped(r)
		r.sync(file).is("1 done, 1 conflict").says(`create "f"`, "an earlier sync sent this value")
		r.has(`{"slug":"a","title":"A2"}`, `{"slug":"b","title":"too"}`, `{"slug":"c","title":"C"}`,
			`{"slug":"d","title":"D"}`, `{"slug":"e","title":"E"}`, `{"slug":"f","title":"F"}`)
		r.undo().is("2 done").says(`delete "e"`, `delete "f"`)
		r.sync(file, deleting).says(`delete "c"`)
	})
	scene(t, "its versions show an older copy", func(r *rig) {
		stopped(r)
		r.sync("id,slug,title,password,notes\nr1,a,A,secret,\nr2,b,B,,\nr3,c,C,,\n").says(`conflict "a" in /demo/links: the file looks like an older copy`)
	})
	scene(t, "its syncs are listed, and can be undone", func(r *rig) {
		stopped(r)
		var got string
		for _, s := range r.history() {
			got += fmt.Sprintln(s.Creates, s.Updates, s.Deletes, s.PartlyUndone)
		}
		if want := "0 1 0 false\n0 0 1 true\n0 2 0 false\n1 0 0 false\n"; got != want {
			r.Errorf("the history is\n%s", got)
		}
		r.undoTo(r.history()[1].ID).is("4 done")
		r.has(`{"slug":"a","title":"A"}`, `{"slug":"b","title":"B"}`, `{"slug":"c","title":"C"}`, `{"slug":"d","title":"D","clicks":3,"description":"long"}`)
	})
}
