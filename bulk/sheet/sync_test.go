package sheet_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/fake"
)

func TestAnUpdateSendsOnlyWhatChanged(t *testing.T) {
	withRig(t, "PATCH", func(r *rig) {
		r.seed(r.links, `{"id":12345678901234567890,"slug":"a","title":"\u0441\u0442\u0430\u0440\u044b\u0439","n":1.50,"j":{"x":1e1,"y":[]},"views":9}`,
			`{"id":"b/1","slug":"b","n":12345678901234567890}`)
		const file = "id,slug,title,n:number,j:json\n5,a,新,1.5,\"{\"\"y\"\":[],\"\"x\"\":10}\"\n6,b,B,12345678901234567891\n7,c"
		r.opts.Overwrite = true // It has ids, and no base.
		r.holds(r.plan(file).String(), "update \"a\" in /links\n  title: \"старый\" -> \"新\"\nupdate", `title: (absent) -> "B"`)
		r.sync(file, `POST /links {"slug":"c"}`, `PATCH /links/12345678901234567890 {"title":"新"}`,
			`PATCH /links/b%2F1 {"n":12345678901234567891,"title":"B"}`)
	})
	withRig(t, "PUT", func(r *rig) {
		r.seed(r.links, `{"id":1,"slug":"a","title":"old","note":"kept","views":9,"made":"then"}`)
		r.opts.UpdateMethod, r.opts.Omit = "put", []string{"views", "made"}
		r.sync("slug,title,note,made\na,new,,now\nb,,,now", `POST /links {"made":"now","slug":"b"}`,
			`PUT /links/1 {"id":1,"note":"kept","slug":"a","title":"new"}`)
	})
	withRig(t, "the id as the key", func(r *rig) {
		r.seed(r.links, `{"id":1,"v":"old"}`)
		r.opts.Key = "id"
		r.sync("id:number,v\n1.0,new\n2,x", `POST /links {"id":2,"v":"x"}`, `PATCH /links/1 {"v":"new"}`)
		r.opts.Key = "id:number"
		r.sync("id:number,v\n1,new")
	})
	withRig(t, "another route and id", func(r *rig) {
		r.seed(r.links, `{"uid":"u1","slug":"a"}`, `{"uid":"u2","slug":"b"}`)
		r.server.Handle("/edit/{id}/{slug}", http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
			if req.Method == http.MethodDelete {
				must(r, r.links.Remove("rec_2"))
			} else {
				must(r, r.links.Edit("rec_1", fake.Record{"v": "1"}))
			}
		}))
		r.opts.UpdatePath, r.opts.IDField, r.opts.Delete, r.opts.MaxDeletes = "/edit/{id}/{slug}", "uid", true, 1
		r.sync("uid,slug,v\n,a,1", `PATCH /edit/u1/a {"v":"1"}`, "DELETE /edit/u2/b")
	})
}

func TestEmptyCellsAreLeftAloneUnlessTheyClear(t *testing.T) {
	const file, listed = "slug,a,b,c,d:number\nx,,,,\n", `{"id":1,"slug":"x","a":"set","b":"","c":null,"d":0,"other":1}`
	withRig(t, "cells", func(r *rig) {
		r.seed(r.links, listed)
		r.sync(file)
		r.holds(r.plan(file).Summary(), "Empty cells whose field keeps its value: 2")
		r.opts.ClearEmpty = true
		r.sync(file+"y,1", `POST /links {"a":"1","b":null,"c":null,"d":null,"slug":"y"}`, `PATCH /links/1 {"a":null,"d":null}`)
	})
	withRig(t, "JSON Lines", func(r *rig) {
		r.seed(r.links, listed)
		r.opts.ClearEmpty = true
		r.sync(`{"slug":"x","a":null,"d":"0","absent":null} {"slug":"y","a":1.10}`, `POST /links {"a":1.10,"slug":"y"}`, `PATCH /links/1 {"a":null}`)
	})
}

func TestEachValueOfAPathColumnIsACollection(t *testing.T) {
	withRig(t, "pages", func(r *rig) {
		r.seed(r.server.Collection("/p/home/links"), `{"id":1,"slug":"a","v":"old"}`, `{"id":2,"slug":"extra"}`)
		r.seed(r.server.Collection("/p/a%2Fb%3F/links"), `{"id":3,"slug":"extra"}`)
		r.seed(r.server.Collection("/p/unnamed/links"), `{"id":4,"slug":"extra"}`)
		const file = "page,slug,v\nhome,a,new\na/b?,a,1\n"
		r.opts.Path, r.opts.Delete, r.opts.MaxDeletes = "/p/{page}/links", true, 1

		plan, err := r.tryPlan(file)
		_, applyErr := plan.Apply(r.Context())
		if !errors.Is(err, bulk.ErrTooManyDeletes) || !errors.Is(applyErr, bulk.ErrTooManyDeletes) || r.writes() != nil {
			r.Errorf("two deletes gave %v, %v and %v", err, applyErr, r.writes())
		}
		r.opts.MaxDeletes, r.opts.UpdatePath = 2, "/p/{page}/links/{id}"
		r.sync("page,slug\n")
		r.sync(file, `POST /p/a%2Fb%3F/links {"slug":"a","v":"1"}`, `PATCH /p/home/links/1 {"v":"new"}`, "DELETE /p/home/links/2", "DELETE /p/a%2Fb%3F/links/3")
	})
}

func TestDeletesSpareRecordsWithNoKey(t *testing.T) {
	withRig(t, "a file with no rows", func(r *rig) {
		r.seed(r.links, `{"id":1,"slug":"a"}`, `{"id":2}`, `{"id":3,"slug":null}`, `{"id":4,"slug":""}`)
		r.holds(r.plan("slug\n").Summary(), "1 only on the server", "no key: 3")
		r.opts.Path, r.opts.Delete, r.opts.MaxDeletes = "/links?all=1", true, 1
		r.sync("slug\n", "DELETE /links/1?all=1")
	})
}

func TestAFileThatDoesNotFitTheListingIsRefused(t *testing.T) {
	withRig(t, "columns", func(r *rig) {
		r.seed(r.links, `{"slug":"a","title":"x","n":1,"ok":true,"tags":[],"mixed":1}`, `{"slug":"b","n":null,"mixed":"one"}`)
		r.refuses("\nslug,Title,n,ok,tags,mixed\na,,x,maybe,,2", `row 3, column "n": "x": it is not a number (the listed values make the column :number`,
			`row 3, column "ok": "maybe"`, `row 2, column "tags": it is text, but the listed values are not: add :json`)
		r.refuses("slug,mixed\na,2", `row 1, column "mixed"`)
		r.sync("slug,mixed\nb,two", `PATCH /links/rec_2 {"mixed":"two"}`)
	})
	withRig(t, "ids", func(r *rig) {
		r.seed(r.links, `{"slug":"same"}`, `{"slug":"changed"}`, `{"slug":"extra","uid":".."}`)
		r.opts.IDField = "uid"
		r.sync("slug\nsame")
		r.opts.Delete, r.opts.MaxDeletes = true, 1
		r.refuses("slug,v\nsame\nchanged,1", `row 3, column "slug": the record "changed" cannot be updated: it has no id`, `"extra" cannot be deleted`)
		r.opts.IDField, r.opts.UpdatePath = "id", "https://other.invalid/{id}"
		r.refuses("slug\nsame\nextra", "origin")
	})
	withRig(t, "keys held twice", func(r *rig) {
		r.seed(r.links, `{"slug":"a"}`, `{"slug":"a"}`, `{"slug":"b"}`, `{"slug":"b"}`)
		r.refuses("slug,v\na,1", `"a"`, `"b"`, "SkipDuplicates")
		r.opts.SkipDuplicates = true
		r.sync("slug,v\na,1")
		r.holds(r.plan("slug\n").Summary(), `several records have them: "a", "b"`)
	})
	withRig(t, "a cut-off listing", func(r *rig) {
		r.seed(r.links, `{"slug":"a"}`, `{"slug":"b"}`)
		r.links.Paginate(1, fake.PageByNumber)
		if plan, err := r.tryPlan("slug\na\nb"); plan != nil || !errors.Is(err, harborkit.ErrTruncated) {
			r.Errorf("got %v, %v", plan, err)
		}
	})
}

func TestCreatesKeepTheFilesOrderUnlessUnordered(t *testing.T) {
	for unordered, want := range map[bool]string{false: "b c", true: "c b"} {
		withRig(t, want, func(r *rig) {
			delays := map[string]time.Duration{"a": 3 * time.Second, "b": 2 * time.Second}
			r.links.SetRules(fake.Rules{Check: func(record, _ fake.Record) error {
				if time.Sleep(delays[fmt.Sprint(record["slug"])]); record["slug"] == "a" {
					return errors.New("not that one")
				}
				return nil
			}})
			r.seed(r.links, `{}`, `{}`)
			r.links.Paginate(1, fake.PageByLink) // Or the first create would go alone.
			r.opts.Workers, r.opts.Unordered = 4, unordered
			report, _ := r.plan("slug\na\nb\nc").Apply(r.Context())
			r.same(report.String(), "2 done, 1 failed")
			r.same(strings.Join(regexp.MustCompile(`\b[bc]\b`).FindAllString(fmt.Sprintf("%s", r.links.Records()), -1), " "), want)
		})
	}
}

func TestColumnsCanBeMappedAndIgnored(t *testing.T) {
	withRig(t, "cells", func(r *rig) {
		r.seed(r.links, `{"id":1,"slug":"a","title":"old","Tytuł":"other"}`)
		r.opts.Columns = map[string]string{"Tytuł": "title", "nazwa": "slug", "Cena": "price:number"}
		r.opts.Ignore = []string{"Notes"}
		const file = "Nazwa,Tytuł,Cena,notes\na,new,,#N/A\n,,,only a note\nb,B,2,private"
		r.sync(file, `POST /links {"price":2,"slug":"b","title":"B"}`, `PATCH /links/1 {"title":"new"}`)
		r.opts.Key = "nazwa"
		r.sync(file)
		r.opts.Ignore = []string{"note", "slug"}
		r.refuses(file, `no column "note", which Options.Ignore names`, "cannot be ignored")
		r.opts.Ignore = nil
		r.refuses("nazwa,Cena,title", `no column "Tytuł"`)
		r.refuses("nazwa,Cena,title,Tytuł", "repeated")
	})
	withRig(t, "JSON Lines", func(r *rig) {
		r.opts.Columns, r.opts.Ignore = map[string]string{"name": "title"}, []string{"id", "notes"}
		r.sync(`{"id":7,"slug":"a","name":"A","notes":"private"}`, `POST /links {"slug":"a","title":"A"}`)
	})
}

func TestAFileKeepsItsBaseBesideIt(t *testing.T) {
	withRig(t, "a file", func(r *rig) {
		r.seed(r.links, `{"id":1,"slug":"a","title":"old"}`)
		export := sheet.Export{File: filepath.Join(r.TempDir(), "links.xlsx"), Path: "/links"}
		must(r, export.Save(r.client, r.links.Records()))
		must(r, r.links.Edit("1", fake.Record{"title": "theirs"}))
		f, err := os.Open(export.File)
		must(r, err)
		table, err := sheet.Read(f, r.opts)
		must(r, errors.Join(err, f.Close()))
		plan, err := table.Plan(r.Context(), r.client)
		must(r, err)
		r.same(plan.String(), "0 to create, 0 to update, 0 to delete, 0 unchanged, 1 changed by others and kept; 0 requests")
	})
}
