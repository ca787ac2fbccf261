package probe_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/probe"
)

// A server serves pages with no sign of paging.
type server struct {
	records, size int
	param         string // that it pages by
	firstPage     int
	refusal       int    // the status for any other parameter, which it ignores if this is 0
	envelope      string // more fields of its response
	grows         bool   // it gains a record after each request

	requests int
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests++
	query := r.URL.Query()
	if len(query) > 0 && !query.Has(s.param) && s.refusal != 0 {
		w.WriteHeader(s.refusal)
		return
	}
	start, _ := strconv.Atoi(query.Get(s.param))
	if s.param == "page" {
		start = max(0, start-s.firstPage) * s.size
	}
	var items []string
	for id := start; id < min(start+s.size, s.records); id++ {
		items = append(items, fmt.Sprintf(`{"id":"r%d"}`, id))
	}
	fmt.Fprintf(w, `{%s"data":[%s]}`, s.envelope, strings.Join(items, ","))
	if s.grows {
		s.records++
	}
}

func TestCheckFindsPagesThatShowNoSign(t *testing.T) {
	for name, tc := range map[string]struct {
		route  server
		paging harborkit.Paging
		probes int
		want   error
		says   string
	}{
		"pages from 1":        {route: server{records: 45, size: 20, param: "page", firstPage: 1}, probes: 1, want: harborkit.ErrTruncated, says: `ByPage("page")`},
		"two pages from 0":    {route: server{records: 21, size: 20, param: "page"}, probes: 2, want: harborkit.ErrTruncated, says: `ByPage("page")`},
		"an offset":           {route: server{records: 45, size: 25, param: "offset", refusal: 422}, probes: 2, want: harborkit.ErrTruncated, says: `ByOffset("offset")`},
		"a skip, after a 500": {route: server{records: 101, size: 100, param: "skip", refusal: 500}, probes: 3, want: harborkit.ErrTruncated, says: `ByOffset("skip")`},
		"a count of the page": {route: server{records: 45, size: 20, param: "page", envelope: `"count":20,`}, probes: 1, want: harborkit.ErrTruncated},
		"one full page":       {route: server{records: 20, size: 20, param: "page", firstPage: 1}, probes: 4},
		"ignored parameters":  {route: server{records: 20, size: 99}, probes: 3},
		"a growing listing":   {route: server{records: 20, size: 99, grows: true}, probes: 3},
		"refused parameters":  {route: server{records: 20, size: 99, refusal: 400}, probes: 3},
		"an outage":           {route: server{records: 20, size: 99, refusal: 503}, probes: 5, want: harborkit.ErrServer},
		"an unusual size":     {route: server{records: 19, size: 99}},
		"an empty listing":    {route: server{size: 99}},
		"a sign of the end":   {route: server{records: 20, size: 99, envelope: `"has_more":false,`}},
		"the caller's word":   {route: server{records: 45, size: 20, param: "page"}, paging: harborkit.Unpaged()},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, harbor := harbortest.LinkHarbor(t)
				harbor.Handle("GET /l", &tc.route)
				var report listing.Report
				ctx := callctx.WithHooks(t.Context(), callctx.Hooks{Listed: func(r listing.Report) { report = r }})
				for _, err := range harborkit.All[json.RawMessage](ctx, client, "/l", tc.paging.In("data")) {
					if err != nil {
						t.Fatal(err)
					}
				}

				err := probe.Check(t.Context(), client, "/l", report)
				if !errors.Is(err, tc.want) || !strings.Contains(fmt.Sprint(err), tc.says) {
					t.Errorf("got %v, want %v with %q", err, tc.want, tc.says)
				}
				if probes := tc.route.requests - 1; probes != tc.probes {
					t.Errorf("it made %d requests, want %d", probes, tc.probes)
				}
			})
		})
	}
}
