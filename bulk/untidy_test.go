package bulk_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

// rewrite passes the collection's successful responses through change. If that returns "", the response is a 404.
func (m *merger) rewrite(change func(r *http.Request, body string) string) {
	m.client = harbortest.LinkHarborFor(m.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response := httptest.NewRecorder()
		m.server.ServeHTTP(response, r)
		body := response.Body.String()
		if strings.HasPrefix(r.URL.Path, route) && response.Code < http.StatusNoContent {
			if body = change(r, body); body == "" {
				response.Code = http.StatusNotFound
			}
		}
		maps.Copy(w.Header(), response.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(response.Code)
		fmt.Fprint(w, body)
	}))
}

func isListing(r *http.Request) bool { return r.Method == http.MethodGet && r.URL.Path == route }

// only returns a record's named fields.
func only(body string, names ...string) string {
	var all map[string]json.RawMessage
	_ = json.Unmarshal([]byte(body), &all)
	some := map[string]json.RawMessage{}
	for _, name := range names {
		some[name] = all[name]
	}
	data, _ := json.Marshal(some)
	return string(data)
}

func (m *merger) mustUndo() {
	m.t.Helper()
	plan, err := bulk.Undo(m.t.Context(), m.client, m.options)
	must(m.t, err)
	_, err = plan.Apply(m.t.Context())
	must(m.t, err)
}

// agrees checks that a sync would have nothing to write or report.
func (m *merger) agrees(wanted string) {
	m.t.Helper()
	plan, err := m.plan(wanted)
	if must(m.t, err); plan.Unchanged != len(pages(wanted)) || plan.Kept+plan.Requests > 0 {
		m.t.Errorf("the plan is %v", plan)
	}
}

func TestAResponseMayBeAnyPartOfTheRecord(t *testing.T) {
	for name, c := range map[string]struct {
		respond func(string) string
		prefix  string // that the server gives each title
	}{
		"wrapped":         {func(body string) string { return `{"data":` + body + `}` }, "x"},
		"with no id":      {func(body string) string { return only(body, "slug", "title") }, "x"},
		"only an id":      {func(body string) string { return only(body, "id") }, ""},
		"a request's id":  {func(string) string { return `{"id":"req_1"}` }, ""},
		"none of its own": {func(string) string { return `{"ok":true}` }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			withMerger(t, func(_ *testing.T, m *merger) {
				m.records.SetRules(fake.Rules{Check: func(record, _ fake.Record) error {
					record["slug"] = strings.ToLower(fmt.Sprint(record["slug"]))
					record["title"] = c.prefix + strings.TrimPrefix(fmt.Sprint(record["title"]), c.prefix)
					return nil
				}})
				m.rewrite(func(r *http.Request, body string) string {
					if r.Method == http.MethodGet {
						return body
					}
					return c.respond(body)
				})
				if c.prefix != "" {
					m.options.AcceptStored = []string{"title"}
				}
				m.mustSync("A=0")
				m.mustSync("A=1 B=0")
				m.agrees("A=1 B=0")
				m.mustUndo()
				m.has("a=" + c.prefix + "0")
			})
		})
	}
}

func TestAWrappedRecordIsNotTakenForDeleted(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		m.mustSync("a=0")
		m.rewrite(func(r *http.Request, body string) string {
			if isListing(r) {
				return "[]"
			}
			return `{"data":` + body + `}`
		})
		if _, err := m.plan("a=1"); err == nil || !strings.Contains(err.Error(), `lacks the record "a"`) {
			t.Error(err)
		}
	})
}

func TestAListingThatLagsIsWaitedFor(t *testing.T) {
	for name, terse := range map[string]bool{"with no record in a response": true, "with no GET by id": false} {
		t.Run(name, func(t *testing.T) {
			withMerger(t, func(_ *testing.T, m *merger) {
				stale, written := "", time.Time{}
				m.rewrite(func(r *http.Request, body string) string {
					switch {
					case isListing(r) && time.Since(written) < 2*time.Second:
						return stale
					case isListing(r):
						stale = body
					case r.Method == http.MethodGet:
						return ""
					default:
						if written = time.Now(); terse {
							return "{}"
						}
					}
					return body
				})
				m.mustSync("a=0 b=0 c=0")
				m.agrees("a=0 b=0 c=0")
			})
		})
	}
}

func TestAPutKeepsTheFieldsThatAListingLeavesOut(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		must(t, m.records.Seed(page{"slug": "a", "title": "0", "body": "long"}, page{"slug": "b", "title": "0", "body": "long"}))
		m.rewrite(func(r *http.Request, body string) string {
			if isListing(r) {
				return strings.ReplaceAll(body, `"body":"long",`, "")
			}
			return body
		})
		m.routes.UpdateMethod = http.MethodPut
		m.mustSync("a=0 b=0")
		m.mustSync("a=1 b=1")
		if got := fmt.Sprintf("%s", m.records.Records()); strings.Count(got, "long") != 2 {
			t.Error(got)
		}
	})
}

func TestSlowPutsWithNoGetByIDStillSeeOthersChanges(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		m.mustSync("a=0 b=0 c=0 d=0")
		m.rewrite(func(r *http.Request, body string) string {
			if r.Method == http.MethodPut {
				time.Sleep(25 * time.Second)
				must(t, m.records.Edit("rec_4", fake.Record{"title": "2"}))
			} else if r.Method == http.MethodGet && !isListing(r) {
				return ""
			}
			return body
		})
		m.routes.UpdateMethod, m.options.Workers = http.MethodPut, 1
		if report, _ := m.sync("a=1 b=1 c=1 d=1 e=1"); report.String() != "4 done, 1 conflict" {
			t.Error(report)
		}
		m.has("a=1 b=1 c=1 d=2 e=1")
	})
}

func TestAnotherQueryDoesNotMakeTheFileTheTruthAgain(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		m.mustSync("a=0")
		must(t, m.records.Edit("rec_1", fake.Record{"title": "2"}))
		m.routes.Path += "?limit=100"
		if report, _ := m.sync("a=0"); report.Conflict != 1 {
			t.Error(report)
		}
		m.has("a=2")
	})
}

func TestAStructAgreesWithTheRecordThatItWasReadFrom(t *testing.T) {
	type link struct {
		ID    int       `json:"id"`
		Slug  string    `json:"slug"`
		Title string    `json:"title"`
		Rank  *int      `json:"rank"`
		At    time.Time `json:"at"`
	}
	withMerger(t, func(t *testing.T, m *merger) {
		must(t, m.records.Seed(fake.Record{"id": 1, "slug": "a", "title": nil, "at": "2027-01-01T00:00:00.000Z", "clicks": 3}, fake.Record{"id": 2, "slug": "b", "title": "0"}))
		c := harborkit.NewCollection[link](m.client, m.routes)
		sync := func(wanted []link, requests int) {
			t.Helper()
			plan, err := bulk.Reconcile(t.Context(), c, wanted, m.options)
			must(t, err)
			if _, err := plan.Apply(t.Context()); err != nil || plan.Requests != requests {
				t.Errorf("got %v, %v", plan, err)
			}
		}
		links, err := c.List(t.Context())
		must(t, err)
		sync(links, 0)
		links[0].Title, links[1].Rank = "1", new(0)
		sync(links, 2)

		m.options.Delete, m.options.MaxDeletes = true, 2
		sync(nil, 2)
		m.records.SetRules(fake.Rules{ReadOnly: []string{"clicks"}})
		m.options.Ignore = []string{"clicks"}
		m.mustUndo()
		if got := fmt.Sprintf("%s", m.records.Records()); !strings.Contains(got, `"slug":"a","title":"1"`) {
			t.Error(got)
		}
	})
}

func TestAnAcceptedCreateIsKnownByItsRewrittenKeyAlone(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		m.records.SetRules(fake.Rules{Check: func(record, _ fake.Record) error {
			record["slug"], record["title"] = "a", "other"
			return nil
		}})
		m.rewrite(func(r *http.Request, body string) string {
			if r.Method == http.MethodPost {
				return "{}"
			}
			return body
		})
		if report, _ := m.sync("A=0"); report.Failed != 1 {
			t.Error(report)
		}
		if report, _ := m.sync("A=0"); report.Conflict != 1 {
			t.Error(report)
		}
		m.has("a=other")
	})
}
