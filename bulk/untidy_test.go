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
			withMerger(t, func(t *testing.T, m *merger) {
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
		if _, err := m.plan("a=0"); err == nil || !strings.Contains(err.Error(), `lacks the record "a"`) {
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
