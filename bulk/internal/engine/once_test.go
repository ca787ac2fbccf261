package engine_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/untidy"
)

func TestNothingIsDoubledAndEverythingSettles(t *testing.T) {
	scene(t, "an applied 500 and a listing that lags", func(r *rig) {
		r.server.Lag = 100 * time.Millisecond
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: links, At: fake.AfterWrite, Status: 500})
		r.sync("slug\na\n").is("1 done")
		r.has(`{"slug":"a"}`)
	})
	scene(t, "a delete and an add between numbered pages", func(r *rig) {
		r.seed(`{"slug":"x"}`, `{"slug":"y"}`, `{"slug":"a"}`, `{"slug":"z"}`)
		r.server.PageSize, r.server.PageBy, r.opts.Paging = 2, "page", harborkit.ByPage("page")
		r.server.BeforeRequest = func(req *http.Request) {
			if req.URL.Query().Get("page") == "2" && r.server.Get("r1") != nil {
				r.server.Put("r1", nil)
				r.server.Add(links, untidy.Record{"slug": "added"})
			}
		}
		r.sync("slug\na\n").is("0 done")
	})
	scene(t, "an older record with a near key is not the lost create", func(r *rig) {
		r.sync("slug\nC\n").is("1 done")
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: links, Status: 500})
		r.sync("slug\nC\nC#\n").is("1 done")
		r.has(`{"slug":"C"}`, `{"slug":"C#"}`)
	})
	scene(t, "a key that the server rewrote, after the base is lost", func(r *rig) {
		r.storing("slug", func(key string) any { return strings.ToLower(strings.ReplaceAll(key, " ", "-")) })
		r.sync("slug\nSpring Sale\n").is("1 done")
		r.opts.Base += "-lost"
		for range 2 {
			r.sync("slug\nSpring Sale\n", deleting, overwriting).is("1 conflict").says(`"spring-sale"`)
		}
		r.sync("slug\nspring-sale\n").is("0 done")
	})
	scene(t, "a row that comes back, after the server rewrote its key", func(r *rig) {
		r.storing("slug", func(key string) any { return strings.ReplaceAll(key, " ", "-") })
		r.sync("slug\nspring sale\n").is("1 done")
		r.sync("slug\n").is("0 done")
		r.sync("slug\nspring sale\n").is("0 done")
	})
	scene(t, "a link that the listing hides", func(r *rig) {
		r.server.HidesInvisible = true
		const shown, hidden = "slug,visible:bool\na,true\nb,true\n", "slug,visible:bool\na,false\nb,true\n"
		r.sync(shown).is("2 done")
		r.sync(hidden).is("1 done")
		r.sync(hidden).is("0 done").costs("GET")
		r.wantCheck(hidden, true)
		r.sync(shown).fails(harborkit.ErrTruncated).says("Unpaged")
		r.opts.Paging = harborkit.Unpaged()
		r.sync(shown, forcing).is("1 done")
		r.has(`{"slug":"a","visible":true}`, `{"slug":"b","visible":true}`)
		r.colleague("r1", `{"visible":false}`)
		r.sync("slug,visible:bool\nb,true\n", deleting).is("1 conflict")
	})
	scene(t, "a lost create of a hidden link", func(r *rig) {
		r.server.HidesInvisible = true
		r.sync("slug,visible:bool\na,true\n").is("1 done")
		r.opts.Paging = harborkit.Unpaged()
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: links, At: fake.AfterWrite, Drop: true})
		r.sync("slug,visible:bool\na,true\nb,false\n").is("1 unknown")
		r.sync("slug,visible:bool\na,true\nb,false\n").is("1 conflict")
		r.wantCount(2)
	})
	scene(t, "an archived record blocks nothing", func(r *rig) {
		r.server.HidesInvisible = true
		r.sync("slug,state\na,active\nb,draft\nc,active\n").is("3 done")
		r.colleague("r3", `{"visible":false,"state":"archived"}`)
		r.sync("slug,state\na,draft\nb,draft\nc,active\nd,draft\n").is("2 done").says("not listed")
	})
	scene(t, "an edited row whose record is deleted", func(r *rig) {
		r.sync("slug,title\na,A\nb,B\n").is("2 done")
		time.Sleep(time.Minute)
		r.server.Put("r1", nil)
		r.sync("slug,title\na,mine\nb,B\n").is("1 conflict")
		r.sync("slug,title\na,mine\nb,B\n").is("1 conflict").costs("GET")
		r.sync("slug,title\na,mine\nb,B\n", forcing).is("1 done")
	})
	scene(t, "instants with no base", func(r *rig) {
		type event struct {
			Slug string    `json:"slug"`
			At   time.Time `json:"at"`
		}
		r.opts.Base = ""
		r.storing("at", func(text string) any {
			at, _ := time.Parse(time.RFC3339, text)
			return at.UTC().Format("2006-01-02T15:04:05.000Z")
		})
		wanted := []event{{"a", time.Date(2027, 1, 1, 2, 0, 0, 123456000, time.FixedZone("", 7200))}}
		reconcile(r, wanted).is("1 done")
		reconcile(r, wanted).is("0 done")
	})
	scene(t, "the time of our own update, as a database spells it", func(r *rig) {
		r.seed(`{"slug":"a","title":"A","updated_at":"1999-01-01 00:00:00.000Z","due":"1999-01-01 00:00:00Z"}`)
		r.server.Store = func(record, _ untidy.Record) error {
			record["updated_at"] = time.Now().UTC().Format("2006-01-02 15:04:05.000Z")
			return nil
		}
		file := r.edited(r.export(), `"A"`, `"mine"`)
		r.sync(file).is("1 done")
		r.wantCheck(file, true)
		r.sync("[]", deleting).is("1 done")
	})
	scene(t, "values with our own table's ids", func(r *rig) {
		wanted := []link{{ID: "17", Slug: "a"}}
		reconcile(r, wanted).is("1 conflict").says("Ignore id")
		r.opts.Ignore = []string{"id"}
		reconcile(r, wanted).is("1 done")
	})
	scene(t, "the server's id and a new key, with no base", func(r *rig) {
		r.seed(`{"slug":"a","title":"A","clicks":9}`)
		r.opts.Base = ""
		reconcile(r, []link{{"r1", "renamed", "A"}}, deleting, overwriting).is("1 done")
		r.has(`{"slug":"renamed","title":"A","clicks":9}`)
	})
	scene(t, "a first page with no sign of paging", func(r *rig) {
		r.seed(`{"slug":"a"}`, `{"slug":"b"}`, `{"slug":"c"}`, `{"slug":"d"}`)
		r.server.PageSize = 2
		r.sync("slug\na\nb\nc\nd\n").fails(harborkit.ErrTruncated).says(`"c" was created`).costs("GET POST GET GET")
	})
	scene(t, "the only create is the one that shows such a page", func(r *rig) {
		r.seed(`{"slug":"a"}`, `{"slug":"b"}`, `{"slug":"c"}`)
		r.server.PageSize = 2
		r.sync("slug\na\nb\nc\n").fails(harborkit.ErrTruncated).says(`"c" was created`)
	})
	scene(t, "a lost create beyond such a page", func(r *rig) {
		r.server.PageSize = 7
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: links, Times: 10})
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: links, At: fake.AfterWrite, Drop: true})
		for range 2 {
			r.sync(numbered(12, "new")).fails(harborkit.ErrTruncated).says("Unpaged")
			r.wantCount(12)
		}
		r.server.PageBy, r.opts.Paging = "page", harborkit.ByPage("page")
		r.sync(numbered(12, "new")).is("0 done")
		r.undo().is("12 done")
	})
	scene(t, "an undo does not take such a create for one that never arrived", func(r *rig) {
		r.server.PageSize = 7
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: links, Times: 10})
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: links, At: fake.AfterWrite, Drop: true})
		r.sync(numbered(12, "new")).fails(harborkit.ErrTruncated)
		r.undo().is("11 done, 1 conflict").says("may have created it")
		r.undo().is("0 done").says("may have created it")
		r.wantCount(1)
	})
	scene(t, "nor does it send its own lost create again", func(r *rig) {
		r.server.PageSize = 7
		r.sync(numbered(12, "new")).is("12 done")
		r.server.PageSize = 0
		r.sync(numbered(11, "new"), deleting).is("1 done")
		r.server.PageSize = 7
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: links, At: fake.AfterWrite, Drop: true})
		r.undo().is("1 unknown")
		r.undo().is("1 conflict")
		r.wantCount(12)
	})
	scene(t, "a lost create that begins the second page", func(r *rig) {
		r.server.PageSize, r.server.PageBy = 20, "page"
		r.sync(numbered(20, "new")).is("20 done")
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: links, At: fake.AfterWrite, Drop: true})
		r.sync(numbered(21, "new")).fails(harborkit.ErrTruncated).says(`ByPage("page")`)
		r.wantCount(21)
	})
	scene(t, "a lost create beyond such a page, where the newest record has been deleted", func(r *rig) {
		r.server.PageSize = 7
		r.opts.Workers = 1
		r.sync(numbered(12, "new")).is("12 done")
		time.Sleep(time.Minute)
		r.server.Put("r12", nil)
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: links, At: fake.AfterWrite, Drop: true})
		r.sync(numbered(13, "new")).fails(harborkit.ErrTruncated)
		r.wantCount(12)
	})
	scene(t, "a lost create beyond such a page, with no read by id", func(r *rig) {
		r.server.PageSize, r.server.NoReadByID = 7, true
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: links, Times: 10})
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: links, At: fake.AfterWrite, Drop: true})
		for range 2 {
			r.sync(numbered(12, "new")).fails(harborkit.ErrTruncated).says("Unpaged")
			r.wantCount(12)
		}
	})
	scene(t, "a record that others have deleted is no sign of such a page", func(r *rig) {
		r.sync("slug\na\nb\n").is("2 done")
		time.Sleep(time.Minute)
		r.server.Put("r2", nil)
		r.harbor.Inject(fake.Fault{Method: http.MethodPost, Path: links, Status: 500})
		r.sync("slug\na\nb\nc\n").is("1 done")
		r.has(`{"slug":"a"}`, `{"slug":"c"}`)
	})
	scene(t, "a create whose response has no id, and whose field the listing leaves out", func(r *rig) {
		r.server.Terse, r.server.Unlisted = true, []string{"title"}
		r.sync(numbered(3, "new")).is("3 done")
		r.sync(numbered(3, "new")).is("0 done")
		r.undo().is("3 done")
	})
	scene(t, "such a record, deleted before it is read", func(r *rig) {
		r.server.Terse, r.server.Unlisted = true, []string{"title"}
		r.server.BeforeRequest = func(req *http.Request) {
			if req.URL.Path == links+"/r2" {
				r.server.Put("r2", nil)
			}
		}
		r.opts.Workers = 1
		r.sync(numbered(3, "new")).is("2 done, 1 failed").says("deleted since")
	})
	scene(t, "a record that is addressed by its key, and has been made again", func(r *rig) {
		r.opts.UpdatePath = links + "/{slug}"
		r.server.BeforeRequest = func(req *http.Request) {
			for _, record := range r.server.Records(links) {
				if req.URL.Path == fmt.Sprint(links, "/", record["slug"]) {
					req.URL.Path = fmt.Sprint(links, "/", record["id"])
				}
			}
		}
		r.sync("slug,title\na,A\n").is("1 done")
		r.server.Put("r1", nil)
		r.seed(`{"slug":"a","title":"A"}`)
		r.sync("slug,title\na,mine\n").is("1 done")
		r.wantCheck("slug,title\na,mine\n", true)
	})
	scene(t, "the time of our own update, as a number", func(r *rig) {
		r.seed(`{"slug":"a","title":"A","updated":900000000,"updated_ms":900000000000}`)
		r.server.Store = func(record, _ untidy.Record) error {
			record["updated"], record["updated_ms"] = time.Now().Unix(), time.Now().UnixMilli()
			return nil
		}
		file := r.edited(r.export(), `"A"`, `"mine"`)
		r.sync(file).is("1 done")
		r.wantCheck(file, true)
	})
	scene(t, "an etag that our own update has moved", func(r *rig) {
		r.server.Store = func(record, _ untidy.Record) error {
			record["etag"] = fmt.Sprint("of ", record["title"])
			return nil
		}
		r.sync("slug,title\na,A\n").is("1 done")
		r.sync("slug,title\na,B\n").is("1 done")
		r.sync("slug,title\n", deleting).is("1 conflict").says("AcceptStored")
		r.opts.AcceptStored = []string{"etag"}
		r.sync("slug,title\n", deleting).is("1 done")
	})
	scene(t, "an exported key with spaces around it is no edit", func(r *rig) {
		r.seed(`{"slug":" a "}`)
		r.sync(r.export()).is("0 done")
		r.file += ".xlsx"
		r.sync(r.export()).is("0 done")
	})
	scene(t, "a struct that spells the key otherwise than the server", func(r *rig) {
		type untagged struct{ Slug string }
		r.seed(`{"slug":"a"}`)
		for _, key := range []string{"slug", "Slug"} {
			c := harborkit.NewCollection[untagged](r.client, harborkit.Routes{Path: links, Key: key})
			r.run(func() (*bulk.Merge, error) {
				return bulk.Reconcile(r.Context(), c, []untagged{{"a"}}, r.reconciler(nil))
			}).fails(bulk.ErrInvalid).says("json tag").hides("column")
		}
		r.has(`{"slug":"a"}`)
	})
	scene(t, "a first page of a usual size", func(r *rig) {
		r.seedNumbered(45)
		r.server.PageSize, r.server.PageBy, r.opts.Paging, r.opts.Base = 20, "page", harborkit.Paging{}, r.opts.Base+"-new"
		r.sync(numbered(45, "old")).fails(harborkit.ErrTruncated).costs("GET GET")
	})
}
