package doctor_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/cmd/harborkit/internal/doctor"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
)

// private stands for a record's value. Servers put it wherever they can.
const private = "Private Value"

// A world is the fakes behind a gateway that can change their responses.
type world struct {
	*testing.T
	harbor *fake.LinkHarbor
	files  *fake.FreeFileTools
	store  harborkit.Store
	path   string
	alter  func(path string, w *httptest.ResponseRecorder)
}

func inWorld(t *testing.T, name string, f func(*world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(400 * time.Millisecond)
			f(&world{
				T: t, harbor: fake.NewLinkHarbor(fake.LinkHarborConfig{}), files: fake.NewFreeFileTools(fake.FreeFileToolsConfig{}),
				store: harborkit.NewMemoryStore(), alter: func(string, *httptest.ResponseRecorder) {},
			})
		})
	})
}

func (w *world) ServeHTTP(to http.ResponseWriter, r *http.Request) {
	recorded := httptest.NewRecorder()
	if strings.HasPrefix(r.URL.Path, "/api/") {
		w.files.ServeHTTP(recorded, r)
	} else {
		w.harbor.ServeHTTP(recorded, r)
	}
	w.alter(r.URL.Path, recorded)
	recorded.Header().Del("Content-Length")
	maps.Copy(to.Header(), recorded.Header())
	to.WriteHeader(recorded.Code)
	_, _ = recorded.Body.WriteTo(to)
}

// respond replaces the responses to the paths with a prefix, keeping their headers.
func (w *world) respond(prefix string, status int, body string) {
	w.alter = func(path string, r *httptest.ResponseRecorder) {
		if strings.HasPrefix(path, prefix) {
			r.Code = status
			r.Header().Del("Content-Type")
			r.Body.Reset()
			r.Body.WriteString(body)
		}
	}
}

// headers changes the headers of the responses to the paths with a prefix.
func (w *world) headers(prefix string, change func(http.Header)) {
	w.alter = func(path string, r *httptest.ResponseRecorder) {
		if strings.HasPrefix(path, prefix) {
			change(r.Header())
		}
	}
}

// exchange replaces the exchange's "expires_in":900.
func (w *world) exchange(field string) {
	w.alter = func(_ string, r *httptest.ResponseRecorder) {
		body, _ := io.ReadAll(r.Body)
		r.Body.WriteString(strings.Replace(string(body), `"expires_in":900`, field, 1))
	}
}

// run also checks what must hold of every run.
func (w *world) run() (doctor.Report, error) {
	w.Helper()
	opts := []harborkit.Option{harborkit.WithBaseURL("https://harbor.invalid"), harborkit.WithMaxRetries(0), harbortest.Connect(w, w)}
	files, err := freefiletools.New(freefiletools.Config{APIKey: fake.APIKey}, opts...)
	if err != nil {
		w.Fatal(err)
	}
	report, err := doctor.Run(w.Context(), doctor.Config{Store: w.store, LinkHarbor: harbortest.LinkHarborFor(w.T, w, opts...), Path: w.path, Files: files})
	for _, hidden := range []string{private, strings.ReplaceAll(private, " ", "%20"), fake.KeySecret, fake.APIKey} {
		if text := fmt.Sprint(report.Checks, report.Settings, err); strings.Contains(text, hidden) {
			w.Errorf("%q is in %s", hidden, text)
		}
	}
	calls := w.harbor.Calls()
	for _, call := range calls {
		if call.Method != http.MethodGet && call.Path != "/v1/token" {
			w.Errorf("it sent %s %s", call.Method, call.Path)
		}
	}
	if uploads := w.files.Stats().Requests; len(calls) > 25 || uploads > 1 {
		w.Errorf("it made %d requests and %d uploads", len(calls), uploads)
	}
	return report, err
}

// findings returns a line for each check that is not OK.
func findings(r doctor.Report) string {
	var lines []string
	for _, c := range r.Checks {
		if c.Result != doctor.OK {
			lines = append(lines, fmt.Sprintf("%s %s: %s", c.Result, c.Name, c.Saw))
		}
	}
	return strings.Join(lines, "\n")
}

type storeFunc func(change func([]byte) ([]byte, error)) error

func (f storeFunc) Update(_ context.Context, _ string, _ time.Duration, change func([]byte) ([]byte, error)) error {
	return f(change)
}

func TestEachBrokenAssumptionIsNamed(t *testing.T) {
	const pages, missing, upload, uncounted = "/v1/pages", "/v1/harborkit-doctor", "/api/", "\nskipped count: no successful response with a count"
	set := func(prefix, name, value string) func(*world) {
		return func(w *world) { w.headers(prefix, func(h http.Header) { h.Set(name, value) }) }
	}
	remove := func(prefix, name string) func(*world) {
		return func(w *world) { w.headers(prefix, func(h http.Header) { h[http.CanonicalHeaderKey(name)] = nil }) }
	}
	respond := func(prefix string, status int, body string) func(*world) {
		return func(w *world) { w.respond(prefix, status, body) }
	}
	spend := func(amounts ...int) func(*world) {
		return func(w *world) {
			w.headers(pages, func(http.Header) {
				w.harbor.Spend(amounts[0])
				amounts = append(amounts[1:], amounts[0])
			})
		}
	}
	for name, tc := range map[string]struct {
		change func(*world)
		want   string
	}{
		"nothing":                   {func(*world) {}, ""},
		"a second of skew":          {func(w *world) { w.harbor.SetSkew(time.Second) }, ""},
		"others spend now and then": {spend(3, 2, 0), ""},
		"the minute ends": {func(w *world) {
			w.harbor.Spend(100)
			w.harbor.Inject(fake.Fault{Times: 2}, fake.Fault{Delay: 700 * time.Millisecond})
			time.Sleep(59 * time.Second)
		}, ""},
		"others spend all the time": {spend(1, 2), "skipped count: 597, 594, 592, 589, 587, 584: other programs are spending too; try again when they are idle"},
		"no scope for pages":        {respond(pages, 403, `{"error":"insufficient_scope"}`), uncounted[1:] + "\nskipped listing: 403 Forbidden: insufficient_scope"},

		"no exchange":      {respond("/v1/token", 404, `{}`), "mismatch token: POST /v1/token: 404 Not Found"},
		"a renamed token":  {respond("/v1/token", 200, `{"access_token":"`+private+`"}`), "mismatch token: POST /v1/token: 200 OK with a body that cannot be used"},
		"a useless token":  {respond(pages, 401, `{"error":"`+private+`"}`), "mismatch token: a token, and then 401 Unauthorized"},
		"no expires_in":    {func(w *world) { w.exchange(`"ttl":900`) }, "mismatch token life: none that is a number of seconds"},
		"milliseconds":     {func(w *world) { w.exchange(`"expires_in":900000`) }, "mismatch token life: 250h0m0s"},
		"a lower limit":    {set(pages, "X-RateLimit-Limit", "300"), "mismatch limit header: 300"},
		"no limit":         {remove(pages, "X-RateLimit-Limit"), "mismatch limit header: no such header"},
		"a limit in words": {set(pages, "X-RateLimit-Limit", private), "mismatch limit header: a value of another form"},
		"a renamed count": {func(w *world) {
			w.headers(pages, func(h http.Header) { h.Set("RateLimit-Left", "9"); h.Del("X-RateLimit-Remaining") })
		}, "mismatch remaining header: no such header, but Ratelimit-Left" + uncounted},
		"no bucket":            {remove(pages, "X-RateLimit-Bucket"), "mismatch bucket header: no such header"},
		"another bucket":       {set(pages, "X-RateLimit-Bucket", "workspace"), "mismatch bucket header: workspace"},
		"a count that stands":  {set(pages, "X-RateLimit-Remaining", "599"), "mismatch count: 599, 599, 599, 599, 599, 599"},
		"a request costs two":  {spend(1), "mismatch count: 597, 595, 593, 591, 589, 587"},
		"a clock ahead":        {func(w *world) { w.harbor.SetSkew(40 * time.Second) }, "mismatch clock: the server is about 40s ahead"},
		"a clock behind":       {func(w *world) { w.harbor.SetSkew(-40 * time.Second) }, "mismatch clock: the server is about 40s behind"},
		"no Date":              {remove(pages, "Date"), "mismatch clock: no Date that can be read"},
		"nested errors":        {respond(missing, 404, `{"error":{"code":"`+private+`"}}`), `mismatch error format: 404 Not Found with no text under "error"`},
		"errors with no words": {respond(missing, 404, `{"error":"not_found"}`), `mismatch error format: 404 Not Found with no "message"`},
		"errors in HTML":       {respond(missing, 404, "<html>"+private), "mismatch error format: 404 Not Found with a web page"},
		"errors with a 200":    {respond(missing, 200, `{"error":"no","message":"no"}`), "mismatch error format: 200 OK"},
		"a renamed list":       {respond(pages, 200, `{"data":[{"title":"`+private+`"}]}`), `mismatch listing: 1 item under "data" in one response, with no sign of paging`},
		"no list":              {respond(pages, 200, `{"title":"`+private+`"}`), "mismatch listing: no list in the response"},
		"unknown paging": {
			respond(pages, 200, `{"items":[{"id":1}],"next_cursor":"`+private+`"}`),
			`mismatch listing: GET /v1/pages: the listing is cut short after 1 items: the field "next_cursor" shows that there is more; no usual parameter gets further`,
		},
		"a next link elsewhere": {
			respond(pages, 200, `{"items":[{"id":1}],"next":"https://other.invalid/`+private+`"}`),
			`mismatch listing: GET /v1/pages: the listing is cut short after 1 items: its next link cannot be followed; no usual parameter gets further`,
		},
		"a store that is down": {func(w *world) {
			w.store = storeFunc(func(func([]byte) ([]byte, error)) error { return errors.New("refused") })
		}, "mismatch store: refused"},
		"a store that forgets": {func(w *world) {
			w.store = storeFunc(func(change func([]byte) ([]byte, error)) error { _, err := change(nil); return err })
		}, "mismatch store: a value did not come back as it was written"},
		"a slow store": {func(w *world) {
			var value []byte
			w.store = storeFunc(func(change func([]byte) ([]byte, error)) (err error) {
				time.Sleep(200 * time.Millisecond)
				value, err = change(value)
				return err
			})
		}, "mismatch store: an update took 200ms"},
		"an upload gives JSON":  {respond(upload, 200, `{"url":"`+private+`"}`), "mismatch upload: 200 OK with a body that cannot be used"},
		"another hourly limit":  {set(upload, "X-RateLimit-Limit", "20"), "mismatch upload limit header: 20"},
		"no count for the hour": {remove(upload, "X-RateLimit-Remaining"), "mismatch upload remaining header: no such header"},
	} {
		inWorld(t, name, func(w *world) {
			tc.change(w)
			report, err := w.run()
			if got := findings(report); got != tc.want || err != nil {
				w.Errorf("got:\n%s\nwant:\n%s\nerror: %v", got, tc.want, err)
			}
			for _, c := range report.Checks {
				if c.Expected == "" || c.Saw == "" || (c.Consequence != "") != (c.Result == doctor.Mismatch) {
					w.Errorf("incomplete: %+v", c)
				}
			}
		})
	}
}

func TestTroubleIsNoMismatch(t *testing.T) {
	const body = `{"error":"no","message":"` + private + `"}`
	for name, tc := range map[string]struct {
		prefix string
		status int
		want   error
	}{
		"a rejected key":        {"/v1/token", 401, harborkit.ErrUnauthorized},
		"a rejected upload key": {"/api/", 401, harborkit.ErrUnauthorized},
		"a failing exchange":    {"/v1/token", 503, harborkit.ErrServer},
		"an outage":             {"/v1/pages", 502, harborkit.ErrServer},
		"a 429":                 {"/v1/pages", 429, harborkit.ErrRateLimited},
	} {
		inWorld(t, name, func(w *world) {
			w.respond(tc.prefix, tc.status, body)
			if report, err := w.run(); !errors.Is(err, tc.want) || findings(report) != "" {
				w.Errorf("got %v, and found %s", err, findings(report))
			}
		})
	}
}
