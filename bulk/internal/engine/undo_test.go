package engine_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/internal/testing/untidy"
)

func (r *rig) wantCount(n int) {
	r.Helper()
	if got := len(r.server.Records(links)); got != n {
		r.Errorf("the server has %d records, want %d", got, n)
	}
}

func (r *rig) refusing(field string) {
	r.server.Store = func(record, _ untidy.Record) error {
		if record[field] != nil {
			return errors.New(field + " is read-only")
		}
		return nil
	}
}

func ignoring(fields ...string) option {
	return func(o *sheet.Options) { o.Ignore = fields }
}

func TestUndoIsExact(t *testing.T) {
	scene(t, "a run with other rows is a new sync", func(r *rig) {
		r.sync(numbered(300, "x"), r.stopAfter(175)).fails(bulk.ErrStopped)
		r.wantCount(175)
		time.Sleep(72 * time.Hour)
		r.sync(r.edited(numbered(175, "x"), "k0,x", "k0,y")).is("1 done")
		r.undo().is("1 done")
		r.wantCount(175)
		r.undoTo(r.history()[0].ID).is("175 done")
	})
	scene(t, "a run that finishes another is part of its sync", func(r *rig) {
		const file = "slug,bad\na,\nb,x\n"
		r.refusing("bad")
		r.sync(file).is("1 done, 1 failed")
		r.sync(file).is("1 failed")
		r.server.Store = nil
		r.sync(file).is("1 done")
		r.undo().is("2 done")
		r.sync(file).is("2 done")
		r.colleague("r4", `{"bad":"theirs"}`)
		r.sync(file, overwriting).is("1 done")
		r.undo().is("1 done")
		r.wantCount(2)
	})
	scene(t, "a created record that somebody has added to stays", func(r *rig) {
		r.sync("slug\na\nb\n").is("2 done")
		r.colleague("r1", `{"description":"theirs"}`)
		r.colleague("r2", `{"clicks":3}`)
		r.undo().is("1 done, 1 conflict").says("description")
		r.undo(forcing).is("1 done")
	})
	scene(t, "also if its run was stopped before it was checked", func(r *rig) {
		r.server.Terse = true
		r.sync("slug\na\nb\nc\n", r.stopAfter(2)).fails(bulk.ErrStopped)
		r.colleague("r1", `{"description":"theirs"}`)
		r.undo().is("1 done, 1 conflict")
	})
	const whole = `{"slug":"a","title":"A","description":"long","clicks":3,"created_at":"1999-01-01T00:00:00Z"}`
	scene(t, "a deleted record comes back whole", func(r *rig) {
		r.seed(whole)
		r.server.Unlisted = []string{"description"}
		r.sync("slug,title\na,A\n").is("0 done")
		r.sync("slug,title\n", deleting).is("1 done")
		r.undo().is("1 done").says(`without the old "created_at"`)
		r.has(`{"slug":"a","title":"A","description":"long","clicks":3}`)
		r.sync("slug,title\na,A\n").is("0 done")
	})
	scene(t, "or says what is not back", func(r *rig) {
		r.seed(whole)
		r.sync("slug,title\na,A\n").is("0 done")
		r.sync("slug,title\n", deleting).is("1 done")
		r.refusing("clicks")
		r.undo().is("1 failed").says(`back without "clicks", "description"`, "Ignore")
		r.has(`{"slug":"a","title":"A"}`)
		r.undo().is("1 failed")
		r.colleague("r2", `{"title":"theirs"}`)
		r.undo(ignoring("clicks")).is("1 done")
		r.has(`{"slug":"a","title":"theirs","description":"long"}`)
		r.colleague("r2", `{"title":"A"}`)
		r.undo().is("0 done")
		r.sync("slug,title\n", deleting).is("1 done")
	})
	scene(t, "the rest of it does not replace what somebody has put there", func(r *rig) {
		r.seed(whole)
		r.server.Unlisted = []string{"description"}
		r.sync("slug,title\na,A\n").is("0 done")
		r.sync("slug,title\n", deleting).is("1 done")
		r.refusing("clicks")
		r.undo().is("1 failed")
		r.colleague("r2", `{"description":"theirs"}`)
		r.sync("slug,title\na,A2\n").is("1 done")
		r.undo(ignoring("clicks")).is("1 done")
		r.opts.Ignore = []string{"clicks"}
		r.undoTo(r.history()[0].ID).is("1 conflict").says("description")
		r.has(`{"slug":"a","title":"A","description":"theirs"}`)
	})
	scene(t, "a field that the listing leaves out is put back too", func(r *rig) {
		r.seed(`{"slug":"a"}`, `{"slug":"b","description":"old"}`)
		r.server.Unlisted = []string{"description"}
		r.sync("slug,description\na,\nb,old\n").is("0 done")
		r.sync("slug,description\na,mine\nb,mine\n").is("2 done")
		r.undo().is("2 done")
		r.has(`{"slug":"a","description":null}`, `{"slug":"b","description":"old"}`)
	})
	scene(t, "a PUT does not clear a write-only value", func(r *rig) {
		r.opts.UpdateMethod, r.opts.WriteOnly = http.MethodPut, []string{"password"}
		const file = "slug,title,password\na,A,secret\nb,B,\n"
		r.sync(file).is("2 done")
		r.sync(r.edited(file, "A", "A2", "B", "B2")).is("2 done")
		r.undo().is("1 done, 1 conflict").hides("secret").says(`"password"`)
		r.has(`{"slug":"a","title":"A2","password":"secret"}`, `{"slug":"b","title":"B"}`)
		r.undo(forcing).is("1 done")
		r.sync(file).is("1 done")
		r.has(`{"slug":"a","title":"A","password":"secret"}`, `{"slug":"b","title":"B"}`)
	})
	scene(t, "a stopped sync that an export has overtaken is not in the way", func(r *rig) {
		r.seed(`{"slug":"a","title":"A"}`, `{"slug":"b","title":"B"}`)
		r.sync(r.edited(r.export(), `"A"`, `"A2"`, `"B"`, `"B2"`), r.stopAfter(1)).fails(bulk.ErrStopped)
		r.sync(r.edited(r.export(), `"B"`, `"B3"`)).is("1 done")
		r.undo().is("1 done")
		r.has(`{"slug":"a","title":"A2"}`, `{"slug":"b","title":"B"}`)
		r.undoTo(r.history()[0].ID).is("1 done")
	})
	scene(t, "a second undo changes nothing", func(r *rig) {
		r.sync("slug,title\na,A\nb,B\nc,C\nd,D\n").is("4 done")
		r.sync("slug,title\nb,mine\nc,mine\nd,mine\n", deleting).is("4 done")
		r.colleague("r3", `{"title":"theirs"}`)
		r.colleague("r4", `{"title":"D"}`)
		r.undo().is("2 done, 1 conflict")
		r.colleague("r5", `{"slug":"renamed"}`)
		r.colleague("r2", `{"title":"mine"}`)
		r.colleague("r4", `{"title":"mine"}`)
		r.undo().is("1 conflict").costs("GET")
		r.undo(forcing).is("1 done")
		r.undo(forcing).is("0 done")
	})
	scene(t, "of two imports at once, each removes its own", func(r *rig) {
		r.server.AfterWrite = func(_, record untidy.Record) {
			if record != nil {
				r.server.Add(links, untidy.Record{"slug": record["slug"], "title": "other machine"})
			}
		}
		r.sync(numbered(200, "x")).is("200 failed").says("twice")
		r.undo().is("200 done")
		if text := untidy.Text(r.server.Records(links)); strings.Count(text, "other machine") != 200 || strings.Contains(text, `"x"`) {
			r.Error(text)
		}
	})
	scene(t, "going back follows a restored record, and minds a change between two syncs", func(r *rig) {
		r.sync("slug,title\na,A\nb,B\n").is("2 done")
		r.sync("slug,title\na,A2\nb,B2\n").is("2 done")
		r.colleague("r2", `{"title":"theirs"}`)
		r.sync("slug,title\nb,B3\n", deleting, forcing).is("2 done")
		r.undo().is("2 done")
		r.undoTo(strings.ToLower(r.history()[1].ID)).is("1 done, 1 conflict")
		r.has(`{"slug":"b","title":"theirs"}`, `{"slug":"a","title":"A"}`)
		var got string
		for _, s := range r.history() {
			got += fmt.Sprintln(s.Creates, s.Updates, s.Deletes, s.Undone, s.PartlyUndone)
		}
		if want := "2 0 0 false false\n0 2 0 false true\n0 1 1 true false\n"; got != want {
			r.Errorf("the history is\n%s", got)
		}
		r.undoTo("nonsense").fails(bulk.ErrInvalid)
	})
}

func TestADamagedHistory(t *testing.T) {
	for name, damage := range map[string]func(string) string{
		"a NUL-filled tail": func(h string) string { return h[:len(h)-20] + strings.Repeat("\x00", 5000) },
		"a torn last line":  func(h string) string { return h[:len(h)-9] },
		"a torn first line": func(h string) string { return h[:9] },
		"only NULs":         func(string) string { return strings.Repeat("\x00", 5000) },
		"nothing":           func(string) string { return "" },
	} {
		scene(t, name+" blocks nothing", func(r *rig) {
			r.sync("slug\na\nb\nc\n", r.stopAfter(2)).fails(bulk.ErrStopped)
			damaged := damage(r.read(r.opts.Base + ".history"))
			r.write(r.opts.Base+".history", damaged)
			r.sync("slug\na\nb\nd\n").is("1 done")
			r.undo().is("1 done")
			r.has(`{"slug":"a"}`, `{"slug":"b"}`)
			if !strings.HasPrefix(r.read(r.opts.Base+".history"), damaged) {
				r.Error("something was deleted from the history")
			}
		})
	}
	scene(t, "the marks of a merge come with a remedy", func(r *rig) {
		r.sync("slug\na\n").is("1 done")
		r.write(r.opts.Base+".history", r.read(r.opts.Base+".history")+"<<<<<<< HEAD\n=======\n>>>>>>> other\n")
		r.sync("slug\na\nb\n").is("1 done")
		r.undo().fails(bulk.ErrBaseDamaged).says("line 7", "remove the marks")
		r.write(r.opts.Base+".history", r.edited(r.read(r.opts.Base+".history"), "<<<<<<< HEAD\n=======\n>>>>>>> other\n", ""))
		r.undo().is("1 done")
	})
	scene(t, "a sync with nothing to write does not read it", func(r *rig) {
		r.sync("slug\na\n").is("1 done")
		r.must(errors.Join(os.Remove(r.opts.Base+".history"), os.Mkdir(r.opts.Base+".history", 0o700)))
		r.sync("slug\na\n").is("0 done")
	})
}

func TestAnExportDestroysNothing(t *testing.T) {
	refused := func(r *rig, file, why string) {
		r.Helper()
		r.write(r.file, file)
		if err := r.tryExport(false); !errors.Is(err, bulk.ErrInvalid) || !strings.Contains(err.Error(), why) || r.read(r.file) != file {
			r.Errorf("got %v, want %s", err, why)
		}
	}
	replaced := func(r *rig, file string) {
		r.Helper()
		r.write(r.file, file)
		r.must(r.tryExport(false))
	}
	scene(t, "a file with no base", func(r *rig) {
		r.seed(`{"slug":"a"}`)
		refused(r, `{"slug":"mine"}`, "no base")
		replaced(r, "")
	})
	scene(t, "what a sync leaves out", func(r *rig) {
		r.seed(`{"slug":"a","title":"A","clicks":1}`)
		exported := r.export()
		r.opts.Ignore = []string{"notes", "clicks"}
		noted := r.edited(exported, `"A"`, `"mine","notes":"private"`)
		r.sync(noted).is("1 done")
		r.colleague("r1", `{"clicks":2}`)
		refused(r, noted, `"notes"`)
		refused(r, "Our links\nid,slug,title\nr1,a,mine\n", "rows above the header")
		refused(r, "id,slug,title\nr1,a,\n", `"title"`)
		refused(r, "id,slug,title\n17,a,mine\n", "an id")
		replaced(r, r.edited(exported, `"A"`, `"mine"`))
	})
	scene(t, "a value that the server did not store", func(r *rig) {
		r.storing("title", func(string) any { return "cut" })
		const file = `{"slug":"a","title":"long"}`
		r.sync(file).is("1 failed")
		refused(r, file, `"title"`)
	})
	scene(t, "while a sync is running", func(r *rig) {
		r.server.BeforeRequest = func(req *http.Request) {
			if req.Method == http.MethodPost {
				if err := (sheet.Export{File: r.file, Path: links}).Save(r.client, nil); !errors.Is(err, bulk.ErrTryLater) {
					r.Error(err)
				}
			}
		}
		r.sync("slug\na\n").is("1 done")
	})
}
