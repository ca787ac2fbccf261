package sheet_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

// A rig is a fake with a collection at /links, and options that sync to it by slug.
type rig struct {
	*testing.T
	client *harborkit.LinkHarbor
	server *fake.LinkHarbor
	links  *fake.Collection
	opts   sheet.Options

	mu      sync.Mutex
	written []string
}

// withRig runs test as a subtest in virtual time.
func withRig(t *testing.T, name string, test func(*rig)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{T: t, opts: sheet.Options{Path: "/links", Key: "slug", Workers: 1, LockDir: t.TempDir()}}
			r.server = fake.NewLinkHarbor(fake.LinkHarborConfig{})
			r.client = harbortest.LinkHarborFor(t, r)
			r.links = r.server.Collection("/links")
			test(r)
		})
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture returns a file of testdata.
func fixture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	must(t, err)
	return string(data)
}

// gives checks the value that a file's one row has for the field "v". If want is not
// JSON, it is part of the reason why the file is refused.
func (r *rig) gives(file, want string) {
	r.Helper()
	if json.Valid([]byte(want)) {
		r.sync(file, `POST /links {"slug":"x","v":`+want+`}`)
	} else {
		r.refuses(file, `row 2, column "v"`, want)
	}
}

func (r *rig) seed(c *fake.Collection, records ...string) {
	r.Helper()
	for _, record := range records {
		must(r, c.Seed(json.RawMessage(record)))
	}
}

func (r *rig) tryPlan(file string) (*sheet.Plan, error) {
	table, err := sheet.Read(strings.NewReader(file), r.opts)
	if err != nil {
		return nil, err
	}
	return table.Plan(r.Context(), r.client)
}

func (r *rig) plan(file string) *sheet.Plan {
	r.Helper()
	plan, err := r.tryPlan(file)
	must(r, err)
	return plan
}

// sync checks the writes that a file brings about, and that a second sync would make none.
func (r *rig) sync(file string, want ...string) {
	r.Helper()
	before := len(r.writes())
	_, err := r.plan(file).Apply(r.Context())
	must(r, err)
	r.same(strings.Join(r.writes()[before:], "\n"), strings.Join(want, "\n"))
	if again := r.plan(file); again.Requests != 0 {
		r.Errorf("a second sync would do:\n%v", again)
	}
}

// ServeHTTP notes each write on its way to the fake.
func (r *rig) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.Method != http.MethodGet && req.URL.Path != "/v1/token" {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		r.mu.Lock()
		r.written = append(r.written, strings.TrimSpace(fmt.Sprintf("%s %s %s", req.Method, req.URL.RequestURI(), body)))
		r.mu.Unlock()
	}
	r.server.ServeHTTP(w, req)
}

func (r *rig) writes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.written
}

// refuses checks that a file gives no plan, and an error with all the parts.
func (r *rig) refuses(file string, parts ...string) {
	r.Helper()
	plan, err := r.tryPlan(file)
	if plan != nil || !errors.Is(err, sheet.ErrInvalid) {
		r.Fatalf("got %v, %v; want ErrInvalid", plan, err)
	}
	r.holds(err.Error(), parts...)
}

func (r *rig) holds(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func (r *rig) same(got, want string) {
	r.Helper()
	if got != want {
		r.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
