package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit/fake"
)

func TestListTakesTheListsName(t *testing.T) {
	withRig(t, func(r *rig) {
		r.harbor.Handle("GET /other", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			page, _ := strconv.Atoi(req.FormValue("page"))
			fmt.Fprintf(w, `{"data":[%d],"meta":{"totalPages":2}}`, page)
		}))
		r.run(exitUsage, "list /other").says(`lists under ["data"]`, "--items")
		r.run(exitUsage, "list /other --items data").prints("").says("meta.totalPages")
		r.run(exitOK, "list /other --items data --page-param page").prints("0\n1\n")
		r.run(exitOK, "list /other --page-param page --items data").prints("0\n1\n")
		r.run(exitOK, "list /other --items data --unpaged").prints("0\n")
		r.run(exitUsage, "list /other --unpaged --page-param page").says("unpaged", "page-param")
	})
}

func TestListAndSyncStartAgainAfterAShift(t *testing.T) {
	withRig(t, func(r *rig) {
		records, requests := []string{}, 0
		r.harbor.Handle("GET /other", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			requests++
			switch requests {
			case 1:
				records = []string{`{"id":0}`, `{"id":1,"slug":"a"}`, `{"id":2,"slug":"b"}`, `{"id":3,"slug":"c"}`}
			case 2:
				records = records[1:]
			}
			start, _ := strconv.Atoi(req.FormValue("skip"))
			fmt.Fprintf(w, "[%s]", strings.Join(records[start:min(start+2, len(records))], ","))
		}))
		got := r.run(exitOK, "list /other --offset-param skip")
		got.prints(strings.Join(records, "\n") + "\n")

		requests = 0
		r.write("links.csv", "slug\na\nb\nc\n")
		r.run(exitOK, "sync links.csv --path /other --key slug --offset-param skip --dry-run").shows("3 unchanged").hides("no key")
	})
}

func TestALongListingShowsProgress(t *testing.T) {
	withRig(t, func(r *rig) {
		for range 4 {
			r.must(r.records.Seed(struct{}{}))
		}
		r.records.Paginate(1, fake.PageByLink)
		r.run(exitOK, "list "+demoPath).hides("still listing")

		r.harbor.Handle("GET /slow", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			time.Sleep(2 * time.Second)
			page, _ := strconv.Atoi(req.FormValue("page"))
			fmt.Fprintf(w, `{"items":[{"id":%d}],"pages":4}`, page)
		}))
		r.write("links.csv", "slug\na\n")
		for _, command := range []string{"list /slow", "sync links.csv --key slug --dry-run --path /slow"} {
			r.run(exitOK, command+" --page-param page").says("still listing: 3 responses read")
		}
	})
}

func TestListStopsAtAFirstPageThatShowsNoSign(t *testing.T) {
	withRig(t, func(r *rig) {
		r.harbor.Handle("GET /other", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			page, _ := strconv.Atoi(req.FormValue("page"))
			var items []string
			for id := page * 20; id < min(page*20+20, 45); id++ {
				items = append(items, strconv.Itoa(id))
			}
			fmt.Fprintf(w, "[%s]", strings.Join(items, ","))
		}))
		r.run(exitUsage, "list /other").prints("").says("after 20 items", "--page-param page")
		r.run(exitOK, "list /other --page-param page").shows("44")
		r.run(exitOK, "list /other --unpaged").shows("19")
	})
}

func TestListGoesOnFromTheLastID(t *testing.T) {
	withRig(t, func(r *rig) {
		r.harbor.Handle("GET /other", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			last, _ := strconv.Atoi(req.FormValue("starting_after"))
			fmt.Fprintf(w, `{"items":[{"id":%d,"n":%d}],"has_more":%t}`, last+10, last+7, last == 0)
		}))
		r.run(exitUsage, "list /other").prints("").says("has_more", "--after-param")
		r.run(exitOK, "list /other --after-param starting_after").prints(`{"id":10,"n":7}` + "\n" + `{"id":20,"n":17}` + "\n")
		r.run(exitOK, "list /other --after-param n:starting_after").shows(`"id":17`)
		r.run(exitUsage, "list /other --after-param a --page-param b").says("after-param", "page-param")
	})
}
