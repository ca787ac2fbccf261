package engine_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/untidy"
)

type link struct {
	ID    string `json:"id,omitzero"`
	Slug  string `json:"slug"`
	Title string `json:"title"`
}

func TestNothingUnseenIsLost(t *testing.T) {
	scene(t, "a copy of the file has no base", func(r *rig) {
		const file = "slug,title\na,A\nb,B\n"
		r.sync(file).is("2 done")
		r.colleague("r1", `{"title":"theirs"}`)
		r.opts.Base += "-of-the-copy"
		for range 2 {
			r.sync(file+"c,C\n").says("no base shows", "1 in conflict").fails(bulk.ErrIncomplete)
		}
		r.has(`{"slug":"a","title":"theirs"}`, `{"slug":"b","title":"B"}`, `{"slug":"c","title":"C"}`)
		r.sync(file, overwriting).is("1 done")
	})
	scene(t, "a job's base is gone", func(r *rig) {
		wanted := []link{{Slug: "a", Title: "A"}}
		reconcile(r, wanted, deleting).is("1 done")
		r.colleague("r1", `{"title":"theirs"}`)
		r.seed(`{"slug":"added"}`)
		r.must(os.Remove(r.opts.Base))
		reconcile(r, wanted, deleting).is("1 conflict")
		r.has(`{"slug":"a","title":"theirs"}`, `{"slug":"added"}`)
	})
	scene(t, "with no base named, rows without ids win", func(r *rig) {
		r.seed(`{"slug":"a","title":"old","note":"kept"}`, `{"slug":"b"}`)
		r.opts.Base = ""
		r.sync("slug,title,note\na,new,\n", deleting).is("2 done")
		r.has(`{"slug":"a","title":"new","note":"kept"}`)
		r.sync("id,slug,title\nr1,a,newer\n").is("1 conflict")
	})
	scene(t, "only a record that had a row is deleted", func(r *rig) {
		r.seed(`{"slug":"blog"}`, `{"slug":"jobs"}`)
		r.sync("slug\na\nb\n").is("2 done")
		r.sync("slug\na\n").is("0 done")
		r.sync("slug\na\n", deleting).is("1 done")
		r.has(`{"slug":"blog"}`, `{"slug":"jobs"}`, `{"slug":"a"}`)
		r.sync("slug\na\n", deleting, overwriting).is("2 done")
	})
	scene(t, "a delete minds all but others' numbers and times", func(r *rig) {
		r.sync("slug,price:number\na,1\nb,1\nc,1\n").is("3 done")
		r.colleague("r1", `{"description":"theirs"}`)
		r.colleague("r2", `{"price":2}`)
		r.colleague("r3", `{"clicks":7,"seen_at":"2000-01-01 00:04:00Z"}`)
		r.sync("slug,price:number\n", deleting).is("1 done, 2 conflict").says("description", "price: was 1")
	})
	scene(t, "a new column replaces no value that the file never had", func(r *rig) {
		r.seed(`{"slug":"a","title":"theirs"}`, `{"slug":"b"}`)
		r.server.Store = func(record, old untidy.Record) error {
			if old == nil {
				record["title"] = "Untitled"
			}
			return nil
		}
		r.sync("slug\na\nb\nc\n").is("1 done")
		r.sync("slug,title\na,A\nb,B\nc,C\n").is("2 done, 1 conflict").says("never had")
	})
	scene(t, "the other columns are sorted without the ids", func(r *rig) {
		r.seed(`{"slug":"b","title":"B"}`, `{"slug":"a","title":"A"}`)
		r.export()
		r.sync("id,slug,title\nr1,a,A\nr2,b,B\n").is("2 conflict").says("two different records")
		r.sync("id,slug,title\nr1,a,A\nr2,aa,New\n,b,B\n").is("3 conflict")
		r.must(os.Remove(r.opts.Base))
		r.sync("id,slug,title\nr1,a,A\nr2,b,B\n").is("2 conflict")
	})
	scene(t, "a workbook that has lost its mark keeps its base", func(r *rig) {
		r.seed(`{"slug":"a","title":"A"}`, `{"slug":"b","title":"B"}`)
		r.file += ".xlsx"
		r.export()
		r.colleague("r2", `{"title":"theirs"}`)
		r.sync(unmarkedWorkbook(r, `{"id":"r1","slug":"a","title":"mine"}`, `{"id":"r2","slug":"b","title":"B"}`), forcing).is("1 done")
		r.has(`{"slug":"a","title":"mine"}`, `{"slug":"b","title":"theirs"}`)
	})
	scene(t, "a spreadsheet has read text as numbers", func(r *rig) {
		r.sync("slug,zip,phone\na,00123,1\nb,1,+48600100200\n007,1,1\nd,123,1\n").is("4 done")
		r.sync("slug,zip,phone\na,123,1\nb,1,48600100200\n7,1,1\nd,00123,1\n", deleting).is("1 done, 3 conflict").says("read as a number")
	})
	scene(t, "or has respelled a code", func(r *rig) {
		r.sync("slug,code\na,1E5\nb,true\nc,x\n").is("3 done")
		r.sync("slug,code\na,1.00E+05\nb,TRUE\nc,X\n").is("1 done, 2 conflict")
	})
	scene(t, "or has read a part of the path as a number", func(r *rig) {
		r.opts.Path = "/demo/{page}/links"
		r.sync("page,slug\n007,a\n").is("1 done")
		r.sync("page,slug\n7,a\n", deleting).fails(bulk.ErrInvalid).says("read as a number")
		r.hasAt("/demo/7/links")
		r.sync("page,slug\n7,a\n", forcing).is("1 done")
		r.sync("page,slug\n7,a\n").is("0 done")
	})
}

// unmarkedWorkbook returns a workbook without its custom properties, as some libraries save it.
func unmarkedWorkbook(r *rig, records ...string) string {
	var marked, unmarked bytes.Buffer
	var raw []json.RawMessage
	for _, text := range records {
		raw = append(raw, json.RawMessage(text))
	}
	r.must(sheet.WriteWorkbook(&marked, raw))
	parts, err := zip.NewReader(bytes.NewReader(marked.Bytes()), int64(marked.Len()))
	r.must(err)
	w := zip.NewWriter(&unmarked)
	for _, part := range parts.File {
		if !strings.Contains(part.Name, "custom") {
			r.must(w.Copy(part))
		}
	}
	r.must(w.Close())
	return unmarked.String()
}

func TestAnOlderCopyTakesNothingBack(t *testing.T) {
	begin := func(r *rig) string {
		r.seed(`{"slug":"a","price":10,"title":"A"}`, `{"slug":"b","price":5,"title":"B"}`)
		return r.export()
	}
	scene(t, "a cell", func(r *rig) {
		copied := begin(r)
		r.sync(r.edited(copied, "10", "20")).is("1 done")
		stale := r.edited(copied, `"B"`, `"mine"`)
		r.sync(stale).is("1 done, 1 conflict").says("older copy")
		r.sync(r.edited(stale, `:5`, `:6`)).is("1 done, 1 conflict")
		r.sync(r.edited(stale, `:5`, `:6`, "10", "30")).is("1 done")
		r.has(`{"slug":"a","price":30,"title":"A"}`, `{"slug":"b","price":6,"title":"mine"}`)
	})
	scene(t, "a row, though the first sync of the copy deletes nothing", func(r *rig) {
		copied := begin(r)
		r.sync(copied + `{"slug":"c"}`).is("1 done")
		r.sync(copied).is("0 done")
		r.sync(copied, deleting).is("1 conflict").says("older copy")
		r.sync(copied, deleting, forcing).is("1 done")
	})
	scene(t, "a row that was deleted", func(r *rig) {
		copied := begin(r) + `{"slug":"c"}`
		r.sync(copied).is("1 done")
		r.sync(r.edited(copied, `{"slug":"c"}`, "", "10", "20"), deleting, forcing).is("2 done")
		for range 2 {
			r.sync(copied).is("2 conflict")
		}
	})
	scene(t, "what a later export brought", func(r *rig) {
		copied := begin(r)
		r.colleague("r1", `{"title":"theirs"}`)
		r.export()
		r.sync(copied).is("1 conflict")
	})
	scene(t, "a file that is nearer to the latest version may go back", func(r *rig) {
		latest := r.edited(begin(r), "10", "20", `"A"`, `"A2"`, `"B"`, `"B2"`)
		r.sync(latest).is("2 done")
		r.sync(r.edited(latest, "20", "10")).is("1 done")
	})
	scene(t, "so may one that was never an export", func(r *rig) {
		for _, price := range []string{"10", "20", "10"} {
			r.sync("slug,price\na," + price).is("1 done")
		}
	})
	scene(t, "an undone sync is no version", func(r *rig) {
		copied := begin(r)
		r.sync(r.edited(copied, "10", "20", `"B"`, `"B2"`)).is("2 done")
		r.undo().is("2 done")
		r.sync(r.edited(copied, "10", "20")).is("1 done")
	})
}

func TestNoWriteLeavesOnAnOldReading(t *testing.T) {
	scene(t, "an outage", func(r *rig) {
		r.seedNumbered(8)
		r.harbor.Inject(fake.Fault{Method: http.MethodPatch, Status: 503, RetryAfter: 3 * time.Minute})
		time.AfterFunc(30*time.Second, func() { r.server.Edit("r1", `{"title":"theirs"}`) })
		r.opts.Workers = 1
		r.sync(numbered(8, "new")).is("7 done, 1 conflict")
	})
	scene(t, "the history has the value that was really replaced", func(r *rig) {
		r.seedNumbered(2)
		r.opts.Workers = 1
		r.harbor.Inject(fake.Fault{Method: http.MethodPatch, Status: 429, RetryAfter: 2 * time.Minute})
		time.AfterFunc(30*time.Second, func() { r.server.Edit("r2", `{"note":"theirs"}`) })
		r.sync(numbered(2, "new")).is("2 done")
		if !strings.Contains(r.read(r.opts.Base+".history"), `"old":{"id":"r2","note":"theirs"`) {
			r.Error("the old record is not the one that was replaced")
		}
	})
	for _, perMinute := range []int{1, 2, 3, 4} {
		for _, noReadByID := range []bool{false, true} {
			scene(t, fmt.Sprint(perMinute, " a minute, no read by id: ", noReadByID), func(r *rig) {
				r.seedNumbered(20)
				r.server.NoReadByID = noReadByID
				r.slowly(harborkit.WithBackgroundLimit(perMinute))
				oldest := watchReadings(r)
				end := r.sync(numbered(20, "new")).is("20 done")
				r.Logf("%d requests; the oldest reading was %v old", len(end.calls), *oldest)
				if perMinute == 1 {
					end.says("one request a minute")
				} else if *oldest > time.Minute+time.Second {
					r.Errorf("a write rested on a reading that was %v old", *oldest)
				}
				if len(end.calls) > 60 {
					r.Errorf("it took %d requests", len(end.calls))
				}
			})
		}
	}
}

// watchReadings returns the greatest age that a reading has had at a write, for a listing of one page.
func watchReadings(r *rig) *time.Duration {
	var mu sync.Mutex
	oldest := new(time.Duration)
	readAt := map[string]time.Time{}
	r.server.BeforeRequest = func(req *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case req.Method != http.MethodGet:
			*oldest = max(*oldest, min(time.Since(readAt[links]), time.Since(readAt[req.URL.Path])))
		case req.URL.Path == links || !r.server.NoReadByID:
			readAt[req.URL.Path] = time.Now()
		}
	}
	return oldest
}
