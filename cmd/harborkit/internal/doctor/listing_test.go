package doctor_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/harborkit/harborkit/fake"
)

func TestTheSettingsFitTheListing(t *testing.T) {
	collection := func(size int, style fake.PageStyle) func(*world) {
		return func(w *world) {
			c := w.harbor.Collection("/links")
			c.Paginate(size, style)
			for i := range 100 {
				if err := c.Seed(map[string]string{"slug": fmt.Sprint(private, i), "name": private}); err != nil {
					w.Fatal(err)
				}
			}
		}
	}
	// endless serves an item for each number in param, and refuses other parameters with the status.
	endless := func(param string, status int, format string) func(*world) {
		return func(w *world) {
			w.harbor.Handle("/links", http.HandlerFunc(func(to http.ResponseWriter, r *http.Request) {
				if r.URL.RawQuery != "" && !r.URL.Query().Has(param) {
					to.WriteHeader(status)
					return
				}
				n, _ := strconv.Atoi(r.URL.Query().Get(param))
				fmt.Fprint(to, strings.ReplaceAll(format, "#", strconv.Itoa(n+1)))
			}))
		}
	}
	for name, tc := range map[string]struct {
		serve        func(*world)
		sync, routes string
	}{
		"one response": {collection(0, fake.PageByLink), "--key slug", `, Key: "slug"`},
		"links":        {collection(3, fake.PageByLink), "--key slug", `, Key: "slug"`},
		"a cursor":     {collection(3, fake.PageByCursor), "--key slug --cursor next_cursor:cursor", `, Key: "slug", Paging: harborkit.ByCursor("next_cursor", "cursor")`},
		"numbers":      {collection(3, fake.PageByNumber), "--key slug --page-param page", `, Key: "slug", Paging: harborkit.ByPage("page")`},
		"offsets":      {collection(60, fake.PageByOffset), "--key slug --offset-param offset", `, Key: "slug", Paging: harborkit.ByOffset("offset")`},
		"a nested token, and another list": {
			endless("pageToken", 422, `{"errors":[1,2],"data":[{"uuid":"u#"}],"meta":{"nextPageToken":"#"}}`),
			"--key COLUMN --id-field uuid --cursor meta.nextPageToken:pageToken --items data",
			`, IDField: "uuid", Paging: harborkit.ByCursor("meta.nextPageToken", "pageToken").In("data")`,
		},
		"a 500 for a wrong parameter": {
			endless("after", 500, `{"items":[{"account_id":1,"link_id":#}],"next_cursor":"#"}`),
			"--key COLUMN --id-field link_id --cursor next_cursor:after", `, IDField: "link_id", Paging: harborkit.ByCursor("next_cursor", "after")`,
		},
		"the last id": {
			endless("starting_after", 422, `{"items":[{"id":#}],"has_more":true}`),
			"--key COLUMN --after-param starting_after", `, Paging: harborkit.ByLastID("starting_after")`,
		},
		"pages that show no sign": {endless("page", 422, `[{"id":#}]`), "--key COLUMN --page-param page", `, Paging: harborkit.ByPage("page")`},
		"a name that a shell would run": {
			endless("", 400, `{"it's $(x)":[]}`), `--key COLUMN --items 'it'\''s $(x)'`, `, Paging: harborkit.Paging{}.In("it's $(x)")`,
		},
	} {
		inWorld(t, name, func(w *world) {
			w.path = "/links"
			tc.serve(w)
			report, err := w.run()
			if err != nil || findings(report) != "" {
				w.Fatalf("got %v, and found %s", err, findings(report))
			}
			if s := report.Settings; s.Sync != "harborkit sync FILE --path /links "+tc.sync || s.Routes != `harborkit.Routes{Path: "/links"`+tc.routes+"}" {
				w.Errorf("got %+v", s)
			}
		})
	}
	for name, serve := range map[string]func(*world){
		"no such route":        func(*world) {},
		"an unusual parameter": endless("resume", 422, `{"items":[{"id":#}],"next_cursor":"#"}`),
	} {
		inWorld(t, name, func(w *world) {
			w.path = "/links"
			serve(w)
			if report, err := w.run(); err != nil || report.Settings != nil || !strings.HasPrefix(findings(report), "mismatch your listing") {
				w.Errorf("got %v and %+v, and found %s", err, report.Settings, findings(report))
			}
		})
	}
}

func TestUnpagedIsAdvisedOnlyWhereOneResponseMayBeAll(t *testing.T) {
	for sign, advised := range map[string]bool{`"has_more":true`: false, `"total":9`: true} {
		inWorld(t, sign, func(w *world) {
			w.path = "/links"
			w.harbor.Handle("/links", http.HandlerFunc(func(to http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(to, `{"items":[{"id":1}],%s}`, sign)
			}))
			report, err := w.run()
			if err != nil || report.Settings != nil || strings.Contains(fmt.Sprint(report.Checks), "--unpaged") != advised {
				w.Errorf("got %+v, %v", report, err)
			}
		})
	}
}
