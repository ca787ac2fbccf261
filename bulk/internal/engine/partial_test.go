package engine_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/harborkit/harborkit/internal/testing/untidy"
)

// abridging lets change alter each record in the listing, and none that is read by its id.
func (r *rig) abridging(change func(untidy.Record)) {
	r.harbor.Handle("GET "+links, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		whole := httptest.NewRecorder()
		r.server.ServeHTTP(whole, req)
		body := untidy.Parse(whole.Body.String())
		for _, item := range body["items"].([]any) {
			change(item.(untidy.Record))
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, untidy.Text(body))
	}))
}

// A server may leave out empty fields, so one record that is listed whole says little of the others.
func TestAListingThatShowsPartOfSomeRecords(t *testing.T) {
	scene(t, "a value that only some rows have is found to be stored", func(r *rig) {
		r.server.Unlisted = []string{"body"}
		r.sync("slug,body\na,one\nb,\n").is("2 done")
		r.sync("slug,body\na,two\nb,\n").is("1 done")
		r.wantCheck("slug,body\na,two\nb,\n", true)
	})
	scene(t, "so is a new column, in more rows than are sampled", func(r *rig) {
		r.server.Unlisted = []string{"title"}
		r.sync(numbered(30, "")).is("30 done")
		r.sync(numbered(30, "new")).is("30 done")
	})
	scene(t, "a new column of a whole listing costs only the samples", func(r *rig) {
		r.sync(numbered(100, "")).is("100 done")
		r.sync(numbered(100, "new")).is("100 done").takesAtMost(100 + 13)
	})
	scene(t, "a colleague's value in an empty cell is neither replaced nor deleted", func(r *rig) {
		r.server.Unlisted = []string{"body"}
		r.sync("slug,body\na,\nb,\nc,\n").is("3 done")
		r.colleague("r2", `{"body":"theirs"}`)
		r.sync("slug,body\na,\nc,\n", deleting).is("1 conflict")
		r.sync("slug,body\na,mine\nb,mine\nc,\n").is("1 done, 1 conflict")
		r.colleague("r3", `{"body":"theirs"}`)
		r.sync("slug,body\na,mine\nb,\n", deleting).is("1 conflict")
	})
	scene(t, "a field that every record has, and that was never listed, blocks no delete", func(r *rig) {
		r.server.Unlisted = []string{"html"}
		r.seed(`{"slug":"a","html":"A"}`, `{"slug":"b","html":"B"}`)
		r.sync("slug\na\nb\n").is("0 done")
		r.sync("slug\n", deleting).is("2 done")
	})
	scene(t, "a PUT keeps an unlisted field", func(r *rig) {
		r.opts.UpdateMethod, r.server.Unlisted = http.MethodPut, []string{"body"}
		r.seed(`{"slug":"a","title":"A","body":"long"}`, `{"slug":"b","title":"B"}`)
		r.sync("slug,title\na,mine\n", overwriting).is("1 done")
		r.has(`{"slug":"a","title":"mine","body":"long"}`, `{"slug":"b","title":"B"}`)
	})
	scene(t, "a PUT keeps a text of which only the start is listed", func(r *rig) {
		r.opts.UpdateMethod = http.MethodPut
		r.abridging(func(record untidy.Record) { record["body"] = fmt.Sprintf("%.4s", record["body"]) })
		r.seed(`{"slug":"a","title":"A","body":"a long text"}`, `{"slug":"b","title":"B","body":"tiny"}`)
		r.sync("slug,title\na,mine\n", overwriting).is("1 done")
		r.has(`{"slug":"a","title":"mine","body":"a long text"}`, `{"slug":"b","title":"B","body":"tiny"}`)
	})
	scene(t, "an edit inside an object keeps its unlisted keys", func(r *rig) {
		r.abridging(func(record untidy.Record) { delete(record["theme"].(untidy.Record), "css") })
		r.seed(`{"slug":"a","theme":{"colour":"red","css":"long"}}`)
		r.sync("slug,theme.colour\na,red\n").is("0 done")
		r.sync("slug,theme.colour\na,blue\n").is("1 done")
		r.has(`{"slug":"a","theme":{"colour":"blue","css":"long"}}`)
	})
}
