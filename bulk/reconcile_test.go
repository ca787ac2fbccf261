package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

// A page is a row or a record.
type page map[string]string

// A merger is a rig that reconciles pages.
type merger struct {
	*rig
	routes  harborkit.Routes
	options bulk.Reconciler
}

func withMerger(t *testing.T, test func(*testing.T, *merger)) {
	t.Helper()
	withRig(t, func(t *testing.T, r *rig) {
		dir := t.TempDir()
		test(t, &merger{r, harborkit.Routes{Path: route, Key: "slug"}, bulk.Reconciler{Base: filepath.Join(dir, "base"), LockDir: dir}})
	})
}

// pages turns "a=1 b=2" into two pages, with those slugs and titles.
func pages(text string) (all []page) {
	for word := range strings.FieldsSeq(text) {
		slug, title, _ := strings.Cut(word, "=")
		all = append(all, page{"slug": slug, "title": title})
	}
	return all
}

func (m *merger) plan(wanted string) (*bulk.Merge, error) {
	return bulk.Reconcile(m.t.Context(), harborkit.NewCollection[page](m.client, m.routes), pages(wanted), m.options)
}

func (m *merger) sync(wanted string) (bulk.Report, error) {
	plan, err := m.plan(wanted)
	if err != nil {
		return bulk.Report{}, err
	}
	return plan.Apply(m.t.Context())
}

func (m *merger) mustSync(wanted string) {
	m.t.Helper()
	_, err := m.sync(wanted)
	must(m.t, err)
}

// has checks the server's records, written as for pages.
func (m *merger) has(want string) {
	m.t.Helper()
	var got []string
	for _, match := range regexp.MustCompile(`"slug":"(.*?)","title":"(.*?)"`).FindAllStringSubmatch(fmt.Sprintf("%s", m.records.Records()), -1) {
		got = append(got, match[1]+"="+match[2])
	}
	if strings.Join(got, " ") != want {
		m.t.Errorf("the server has %q, want %q", got, want)
	}
}

// methods returns those of the requests that work makes.
func (m *merger) methods(work func()) string {
	before := len(m.server.Calls())
	work()
	var methods []string
	for _, call := range m.server.Calls()[before:] {
		if strings.HasPrefix(call.Path, route) {
			methods = append(methods, call.Method)
		}
	}
	return strings.Join(methods, " ")
}

// Each case begins with a=0 synced. Theirs is a's new title, "gone", or a page to add.
func TestTheTableOfAMerge(t *testing.T) {
	for _, c := range []struct {
		ours, theirs                string
		merged, forced, overwritten string
		conflict                    bool
	}{
		{"a=0", "", "a=0", "a=0", "a=0", false},
		{"a=1", "", "a=1", "a=1", "a=1", false},
		{"a=1", "1", "a=1", "a=1", "a=1", false},
		{"a=0", "2", "a=2", "a=2", "a=0", false},
		{"a=0", "gone", "", "", "a=0", false},
		{"a=1", "2", "a=2", "a=1", "a=1", true},
		{"a=1", "gone", "", "a=1", "a=1", true},
		{"", "", "", "", "", false},
		{"", "2", "a=2", "", "", true},
		{"a=0", "b=2", "a=0 b=2", "a=0 b=2", "a=0", false},
		{"a=0 b=2", "b=2", "a=0 b=2", "a=0 b=2", "a=0 b=2", false},
		{"a=0 b=1", "b=2", "a=0 b=2", "a=0 b=1", "a=0 b=1", true},
	} {
		for mode, want := range []string{c.merged, c.forced, c.overwritten} {
			t.Run(fmt.Sprint(c.ours, ",", c.theirs, ",", mode), func(t *testing.T) {
				withMerger(t, func(t *testing.T, m *merger) {
					m.mustSync("a=0")
					switch {
					case c.theirs == "gone":
						must(t, m.records.Remove("rec_1"))
					case strings.Contains(c.theirs, "="):
						must(t, m.records.Seed(pages(c.theirs)[0]))
					case c.theirs != "":
						must(t, m.records.Edit("rec_1", fake.Record{"title": c.theirs}))
					}
					m.options.Delete, m.options.MaxDeletes, m.options.ForceConflicts, m.options.Overwrite = true, 1, mode == 1, mode == 2
					for range 2 {
						report, err := m.sync(c.ours)
						if conflict := c.conflict && mode == 0; (report.Conflict == 1) != conflict || errors.Is(err, bulk.ErrIncomplete) != conflict {
							t.Errorf("got %v, %v", report, err)
						}
						m.has(want)
					}
				})
			})
		}
	}
}

func TestASyncCostsItsWritesAndTwoListings(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		for _, c := range [][2]string{
			{"a=0", "GET POST GET"},
			{"a=0 b=0 c=0", "GET POST GET POST GET"}, // The listing is one response, so the first create is checked alone.
			{"a=0 b=0 c=0", "GET"},
			{"a=1 b=1 c=0", "GET PATCH PATCH GET"},
		} {
			if got := m.methods(func() { m.mustSync(c[0]) }); got != c[1] {
				t.Errorf("%s took %s, want %s", c[0], got, c[1])
			}
		}
		m.records.Paginate(2, fake.PageByLink)
		if got := m.methods(func() { m.mustSync("a=1 b=1 c=0 d=0 e=0") }); got != "GET GET POST POST GET GET GET" {
			t.Errorf("a paged route took %s", got)
		}
	})
}

func TestOrderedCreatesUseTheBudget(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		calls := 0
		m.client = harbortest.LinkHarborFor(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			calls++
			time.Sleep(time.Duration(40+calls*37%81) * time.Millisecond)
			m.server.ServeHTTP(w, r)
		}))
		var wanted []string
		for n := range 3000 {
			wanted = append(wanted, fmt.Sprint("k", n, "=x"))
		}
		m.options.Base = ""
		m.mustSync(strings.Join(wanted, " "))
		m.has(strings.Join(wanted, " "))
		log := m.server.Calls()
		lastMinute, before := log[len(log)-1].Time.Truncate(time.Minute), 0
		for _, call := range log {
			if call.Bucket == "user" && call.Time.Before(lastMinute) {
				before++
			}
		}
		used := float64(before) / (600 * lastMinute.Sub(log[0].Time.Truncate(time.Minute)).Minutes())
		if t.Logf("%.1f%% of the budget", 100*used); used < 0.97 {
			t.Error("that is under 97%")
		}
	})
}

func TestARouteThatIsPagedUnseenCostsOneRecord(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		m.mustSync("a=0 b=0 c=0")
		m.server.Handle("GET /cut", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "[%s]", m.records.Records()[0]) }))
		m.client = harbortest.LinkHarborFor(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet && r.URL.Path == route {
				r.URL.Path = "/cut"
			}
			m.server.ServeHTTP(w, r)
		}))
		if _, err := m.sync("a=0 b=1 c=0"); !errors.Is(err, harborkit.ErrTruncated) {
			t.Errorf("with a base: %v", err)
		}
		m.has("a=0 b=0 c=0")
		m.options.Base = ""
		if _, err := m.sync("a=0 b=0 c=0"); !errors.Is(err, harborkit.ErrTruncated) || !strings.Contains(err.Error(), `"b"`) {
			t.Errorf("with no base: %v", err)
		}
		m.has("a=0 b=0 c=0 b=0")
	})
}

func TestAnOldPlanReplacesNothingNew(t *testing.T) {
	for name, slow := range map[string]bool{"a slow run": true, "a late Apply": false} {
		t.Run(name, func(t *testing.T) {
			withMerger(t, func(t *testing.T, m *merger) {
				m.mustSync("a=0 b=0 c=0")
				m.routes.UpdateMethod, m.options.Delete, m.options.MaxDeletes, m.options.Workers = http.MethodPut, true, 1, 1
				m.options.DeleteAfterFailure = true
				plan, err := m.plan("a=1 b=1")
				must(t, err)
				must(t, errors.Join(m.records.Edit("rec_2", fake.Record{"title": "2"}), m.records.Edit("rec_3", fake.Record{"title": "2"})))
				if time.Sleep(50 * time.Second); slow {
					m.server.Inject(fake.Fault{Method: http.MethodPut, Delay: 20 * time.Second})
				} else {
					time.Sleep(20 * time.Second)
				}
				if report, _ := plan.Apply(t.Context()); report.String() != "1 done, 2 conflict" {
					t.Error(report)
				}
				m.has("a=1 b=2 c=2")
			})
		})
	}
}

func TestALostCreateIsSentAgainOnlyIfNothingNewHasAppeared(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		m.server.Inject(fake.Fault{Method: http.MethodPost, Status: 500, Times: 3})
		if report, err := m.sync("a=0"); report.Failed != 1 {
			t.Errorf("three 500s gave %v, %v", report, err)
		}
		m.server.Inject(fake.Fault{Method: http.MethodPost, Status: 504, Late: 20 * time.Second}, fake.Fault{Method: http.MethodPost, Drop: true})
		m.mustSync("a=0 b=0")
		m.has("a=0 b=0")

		m.records.SetRules(fake.Rules{Check: func(record, _ fake.Record) error { record["slug"] = "random"; return nil }})
		m.server.Inject(fake.Fault{Method: http.MethodPost, At: fake.AfterWrite, Drop: true})
		if report, err := m.sync("a=0 b=0 c=7"); report.Unknown != 1 {
			t.Errorf("a key that the server made up gave %v, %v", report, err)
		}
		if report, err := m.sync("a=0 b=0 c=7"); report.Conflict != 1 {
			t.Errorf("the next run gave %v, %v", report, err)
		}
		m.has("a=0 b=0 random=7")
	})
}

func TestRowsThatAlwaysGetA500FailAndTheRestAreDone(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		var wanted string
		for n := range 20 {
			wanted += fmt.Sprint("bad", n, "=x ")
		}
		m.client = harbortest.LinkHarborFor(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength > int64(len(`{"slug":"a","title":"0"}`+"\n")) && r.URL.Path == route {
				m.server.Inject(fake.Fault{Method: http.MethodPost, Status: 500})
			}
			m.server.ServeHTTP(w, r)
		}))
		if report, err := m.sync(wanted + "a=0 b=0"); report.String() != "2 done, 20 failed" {
			t.Errorf("got %v, %v", report, err)
		}
		m.has("a=0 b=0")
	})
}

func TestSyncsOfOnePathTakeTurns(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		as := func(key string, opts ...harborkit.Option) *merger {
			m.server.AddKey(key, fake.KeySecret)
			client, err := harborkit.NewLinkHarbor(key, fake.KeySecret, append(opts, harbortest.Connect(t, m.server))...)
			must(t, err)
			other, r := *m, *m.rig
			r.client, other.rig, other.options.Base = client, &r, ""
			return &other
		}
		waits := func(first, second *merger, wanted string) bool {
			m.server.Inject(fake.Fault{Method: http.MethodPost, Delay: 10 * time.Second})
			done := make(chan error)
			go func() { _, err := first.sync(wanted); done <- err }()
			synctest.Wait()
			if _, err := first.plan(wanted); !errors.Is(err, bulk.ErrTryLater) {
				t.Errorf("the same key gave %v", err)
			}
			start := time.Now()
			plan, err := second.plan(wanted)
			waited := time.Since(start) >= 10*time.Second
			if must(t, errors.Join(err, <-done)); waited != (plan.Requests == 0) {
				t.Errorf("it waited: %v, and planned %v", waited, plan)
			}
			return waited
		}
		if !waits(as("one"), as("two", harborkit.WithBudgetName("x")), "a=0") {
			t.Error("a key that may be of the same workspace did not wait")
		}
		m.has("a=0")
		if waits(as("three", harborkit.WithBudgetName("x")), as("four", harborkit.WithBudgetName("y")), "b=0") {
			t.Error("another budget waited")
		}
	})
}

func TestTwoPlansOfOnePathDoubleNothing(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		first, err := m.plan("a=0")
		must(t, err)
		m.mustSync("a=0")
		_, err = first.Apply(t.Context())
		must(t, err)
		m.has("a=0")
	})
}

func TestABaseOutlivesANamedWorkspacesKey(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		m.server.AddKey("next", fake.KeySecret)
		for _, id := range []string{fake.KeyID, "next"} {
			var err error
			m.client, err = harborkit.NewLinkHarborFromFunc("acme", func(context.Context) (string, string, error) { return id, fake.KeySecret, nil }, harbortest.Connect(t, m.server))
			must(t, err)
			m.mustSync("a=0")
			must(t, m.records.Edit("rec_1", fake.Record{"title": "theirs"}))
		}
		m.mustSync("a=0")
		m.has("a=theirs")
	})
}

func TestADamagedBaseIsNeverTakenForNone(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		m.mustSync("a=0 b=0")
		data, err := os.ReadFile(m.options.Base)
		must(t, err)
		sound := string(data)
		for _, text := range []string{"", sound[:len(sound)/2], sound[:strings.LastIndex(sound, `{"crc`)], strings.Replace(sound, `"b"`, `"c"`, 1), strings.Replace(sound, ":2}", ":3}", 1)} {
			must(t, os.WriteFile(m.options.Base, []byte(text), 0o600))
			if _, err := m.plan("a=1"); !errors.Is(err, bulk.ErrBaseDamaged) || !strings.Contains(err.Error(), m.options.Base) {
				t.Errorf("%q gave %v", text, err)
			}
		}
		must(t, os.WriteFile(m.options.Base, []byte(strings.ReplaceAll(sound, "\n", "\r\n")), 0o600)) // As git may check it out.
		m.mustSync("a=1")
	})
}

// Users have files like those in testdata, which must never change. They record a sync from a=0 b=0
// to a=1 C=0 at a server that lowers the keys, and then a killed one that has created d=0.
func TestABaseAndAHistoryOfFormat1AreRead(t *testing.T) {
	withMerger(t, func(t *testing.T, m *merger) {
		for _, name := range []string{"", ".history"} {
			data, err := os.ReadFile("testdata/v1.base" + name)
			must(t, errors.Join(err, os.WriteFile(m.options.Base+name, data, 0o600)))
		}
		for i, p := range pages("a=1 c=0 d=0") {
			p["id"] = []string{"rec_1", "rec_3", "rec_4"}[i]
			must(t, m.records.Seed(p))
		}
		if plan, err := m.plan("a=1 C=0 d=0"); err != nil || plan.Unchanged != 3 {
			t.Errorf("got %v, %v", plan, err)
		}
		plan, err := bulk.Undo(t.Context(), m.client, m.options)
		if want := `delete "d" in ` + route; err != nil || !strings.HasPrefix(plan.String(), want+"\n0 to create") {
			t.Errorf("got %v, %v", plan, err)
		}
	})
}
