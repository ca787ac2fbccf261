package harborkit_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

// A link's id has no omitzero, so its zero id is encoded.
type link struct {
	ID   string `json:"id"`
	Slug string `json:"slug"`
	URL  string `json:"url,omitzero"`
}

var linkRoutes = harborkit.Routes{Path: "/links", Key: "slug"}

// A linkRig is a collection of links on a fake.
type linkRig struct {
	*harborkit.Collection[link]
	client *harborkit.LinkHarbor
	server *fake.LinkHarbor
	stored *fake.Collection
}

func newLinks(t *testing.T, routes harborkit.Routes, opts ...harborkit.Option) linkRig {
	client, server := harbortest.LinkHarbor(t, append([]harborkit.Option{harborkit.WithJitter(0)}, opts...)...)
	return linkRig{harborkit.NewCollection[link](client, routes), client, server, server.Collection(routes.Path)}
}

// methods lists the requests after the token exchange.
func (r linkRig) methods() string {
	var methods []string
	for _, call := range r.server.Calls()[1:] {
		methods = append(methods, call.Method)
	}
	return strings.Join(methods, " ")
}

func (r linkRig) lastCall() fake.Call {
	calls := r.server.Calls()
	return calls[len(calls)-1]
}

func TestCollection(t *testing.T) {
	virtual(t, "creates, reads, updates and deletes", func(t *testing.T) {
		events := new(recorder)
		r := newLinks(t, linkRoutes, events.option())
		r.stored.Paginate(1, fake.PageByLink)
		must(t, r.stored.Seed(link{ID: "a/b ?", Slug: "blog"}))

		created, err := r.Create(t.Context(), link{Slug: "shop"})
		must(t, err)
		equal(t, "created", created, link{ID: "rec_2", Slug: "shop"})
		equal(t, "a create's body", r.lastCall().Body, `{"slug":"shop"}`)
		updated, err := r.Update(t.Context(), "a/b ?", &link{Slug: "news"})
		must(t, err)
		equal(t, "an update's body", r.lastCall().Body, `{"slug":"news"}`)
		got, err := r.Get(t.Context(), "a/b ?")
		must(t, err)
		equal(t, "read", got, updated)
		all, err := r.List(t.Context())
		must(t, err)
		equal(t, "listed", fmt.Sprint(all), fmt.Sprint([]link{updated, created}))
		must(t, r.Delete(t.Context(), created.ID))
		matches(t, r.Delete(t.Context(), created.ID), harborkit.ErrNotFound)

		equal(t, "requests", r.methods(), "POST PATCH GET GET GET DELETE DELETE")
		equal(t, "route", recorded[harborkit.CallEvent](events)[1].Route, "/links/{id}")
	})
	virtual(t, "repeats an update, and takes its own delete's 404 for success", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		must(t, r.stored.Seed(link{Slug: "shop"}))
		r.server.Inject(fake.Fault{Method: "PATCH", Path: "/links/{id}", At: fake.AfterWrite, Status: 502, Times: 2},
			fake.Fault{Method: "DELETE", At: fake.AfterWrite, Drop: true})
		_, err := r.Update(t.Context(), "rec_1", map[string]string{"url": "x"}, harborkit.AtMostOnce())
		matches(t, err, harborkit.ErrOutcomeUnknown)
		_, err = r.Update(t.Context(), "rec_1", map[string]string{"url": "x"})
		must(t, err)
		must(t, r.Delete(t.Context(), "rec_1"))
		equal(t, "requests", r.methods(), "PATCH PATCH PATCH DELETE DELETE")
	})
	virtual(t, "keeps every digit of an id, as a string or a number", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		r.stored.SetRules(fake.Rules{FirstID: 1<<53 + 1})
		r.server.Inject(fake.Fault{At: fake.AfterWrite, Status: 502})
		created, err := r.Create(t.Context(), link{Slug: "shop"})
		must(t, err)
		equal(t, "id", created.ID, "9007199254740993")

		type numbered struct {
			ID int64 `json:"id"`
		}
		must(t, r.stored.Seed(link{ID: "7"}))
		all, err := harborkit.NewCollection[numbered](r.client, linkRoutes).List(t.Context())
		must(t, err)
		equal(t, "ids", fmt.Sprint(all), "[{9007199254740993} {7}]")

		must(t, r.stored.Seed(link{ID: "x"}))
		_, err = harborkit.NewCollection[numbered](r.client, linkRoutes).List(t.Context())
		matches(t, err, harborkit.ErrBadResponse)
	})
	virtual(t, "is nested, also where its item path is not", func(t *testing.T) {
		s := newScript(reply(204, ""), reply(200, `{"id":"9","slug":""}`))
		links := harborkit.NewCollection[link](connect(t, s), harborkit.Routes{Path: "/pages/{id}/links", ItemPath: "/links/{id}", UpdateMethod: "put"})
		page := harborkit.PathParam("id", "1/2")
		_, err := links.Update(t.Context(), "9", link{}, page, harborkit.Header("If-Match", "v1"))
		must(t, err)
		_, err = links.Create(t.Context(), link{}, page)
		must(t, err)
		var got []string
		for _, req := range s.requests {
			got = append(got, req.Method+" "+req.URL.RequestURI()+req.Header.Get("If-Match"))
		}
		equal(t, "requests", strings.Join(got, ", "), "PUT /links/9v1, GET /links/9, POST /pages/1%2F2/links")
		_, err = links.Get(t.Context(), "9", harborkit.PathParam("other", "1"))
		matches(t, err, harborkit.ErrInvalidRequest)
	})
}

func TestCollectionRefusesBeforeAnyRequest(t *testing.T) {
	s := newScript(okay)
	lh := connect(t, s)
	for _, id := range []string{"", ".", ".."} {
		matches(t, harborkit.NewCollection[link](lh, linkRoutes).Delete(t.Context(), id), harborkit.ErrInvalidRequest)
	}
	for cause, routes := range map[string]harborkit.Routes{
		"Path is empty":       {},
		"exactly one {id}":    {Path: "/pages/{id}/links"},
		"UpdateMethod":        {Path: "/links", UpdateMethod: "DELETE"},
		"without a PathParam": {Path: "/pages/{page}/links"},
	} {
		links := harborkit.NewCollection[link](lh, routes)
		_, listErr := links.List(t.Context())
		_, createErr := links.Create(t.Context(), link{})
		for _, err := range []error{listErr, createErr, links.Delete(t.Context(), "1")} {
			matches(t, err, harborkit.ErrInvalidRequest)
			mentions(t, err, cause)
		}
	}
	equal(t, "requests", s.GetTotalCallCount(), 0)
}

func TestAWriteWithNoRecordInItsResponseFetchesIt(t *testing.T) {
	const shop = `{"id":"7","slug":"shop"}`
	for name, tc := range map[string]struct {
		key       string
		responses []httpmock.Responder
		then      string // the second request
	}{
		"at its Location":    {"", []httpmock.Responder{reply(201, "", "Location", "/links/7"), reply(200, shop)}, "/links/7"},
		"by its key":         {"slug", []httpmock.Responder{reply(200, `{"ok":true}`), reply(200, "["+shop+"]")}, "/links?draft=1"},
		"by the id alone":    {"", []httpmock.Responder{reply(200, `{"id":7}`), reply(200, shop)}, "/links/7?draft=1"},
		"by an id beside ok": {"slug", []httpmock.Responder{reply(200, `{"ok":true,"id":7}`), reply(200, shop)}, "/links/7?draft=1"},
		"not abroad":         {"slug", []httpmock.Responder{reply(201, "", "Location", "https://other.invalid/7"), reply(200, "["+shop+"]")}, "/links?draft=1"},
	} {
		virtual(t, name, func(t *testing.T) {
			s := newScript(tc.responses...)
			var response harborkit.Response
			got, err := harborkit.NewCollection[link](connect(t, s), harborkit.Routes{Path: "/links", Key: tc.key}).
				Create(t.Context(), link{Slug: "shop"}, harborkit.Query(url.Values{"draft": {"1"}}), harborkit.CaptureResponse(&response))
			must(t, err)
			equal(t, "record", got, link{ID: "7", Slug: "shop"})
			equal(t, "then", s.requests[1].URL.RequestURI(), tc.then)
			equal(t, "the captured response has the record", strings.Contains(string(response.Body), "shop"), false)
		})
	}
	for _, response := range []string{`{"ok":true,"id":7}`, `{"id":7,"url":"u","success":true}`, `{"id":7,"status":"updated"}`, `{"data":{"id":7}}`} {
		virtual(t, "after an update's "+response, func(t *testing.T) {
			s := newScript(reply(200, response), reply(200, `{"id":7,"slug":"shop","url":"u"}`))
			got, err := harborkit.NewCollection[link](connect(t, s), linkRoutes).Update(t.Context(), "7", map[string]string{"url": "u", "status": "live"})
			must(t, err)
			equal(t, "record", got, link{"7", "shop", "u"})
		})
	}
	virtual(t, "or says that it was applied", func(t *testing.T) {
		s := newScript(reply(204, ""), reply(204, ""), reply(404, "{}"))
		links := harborkit.NewCollection[link](connect(t, s), harborkit.Routes{Path: "/links"})
		_, createErr := links.Create(t.Context(), link{})
		_, updateErr := links.Update(t.Context(), "7", link{})
		for _, err := range []error{createErr, updateErr} {
			matches(t, err, harborkit.ErrBadResponse)
			matchesNone(t, err, harborkit.ErrNotFound, harborkit.ErrOutcomeUnknown)
			mentions(t, err, "was applied")
		}
	})
}

func TestAResponseIsTheRecordOrWrapsIt(t *testing.T) {
	for response, found := range map[string]bool{
		`{"id":7,"slug":"shop","owner":{"id":7}}`:          true,
		`{"actor":{"id":1},"data":{"id":7,"slug":"shop"}}`: true,
		`{"url":"/links/7","link":{"id":7,"slug":"shop"}}`: true,
		`{"ok":true,"actor":{"id":1}}`:                     false,
	} {
		links := harborkit.NewCollection[link](connect(t, newScript(reply(200, response))), harborkit.Routes{Path: "/links"})
		check := func(got link, err error) {
			if found && (err != nil || got != link{ID: "7", Slug: "shop"}) || !found && !errors.Is(err, harborkit.ErrBadResponse) {
				t.Errorf("from %s: got %v, %v", response, got, err)
			}
		}
		check(links.Get(t.Context(), "7"))
		check(links.Create(t.Context(), link{Slug: "shop", URL: "u"}))
		check(links.Update(t.Context(), "7", link{Slug: "shop", URL: "u"}))
	}
}

type doerFunc func(method, path string, in any) (response string, err error)

func (f doerFunc) Do(_ context.Context, method, path string, in, out any, _ ...harborkit.CallOption) error {
	response, err := f(method, path, in)
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal([]byte(response), out)
}

func TestCollectionOverAMock(t *testing.T) {
	virtual(t, "shows it paths and JSON, and looks", func(t *testing.T) {
		var seen []string
		links := harborkit.NewCollection[link](doerFunc(func(method, path string, in any) (string, error) {
			body, _ := in.(json.RawMessage)
			seen = append(seen, fmt.Sprintf("%s %s%s", method, path, body))
			if method == http.MethodPost {
				return "", harborkit.ErrOutcomeUnknown
			}
			return `{"items":[{"id":7,"slug":"shop"}]}`, nil
		}), linkRoutes)
		created, err := links.Create(t.Context(), link{Slug: "shop"})
		must(t, err)
		must(t, links.Delete(t.Context(), created.ID))
		equal(t, "calls", strings.Join(seen, ", "), `POST /links{"slug":"shop"}, GET /links, DELETE /links/7`)
	})
}

func TestOpt(t *testing.T) {
	type changes struct {
		A, B, C harborkit.Opt[int] `json:",omitzero"`
	}
	want := changes{A: harborkit.Set(0), B: harborkit.Null[int]()}
	data, err := json.Marshal(want)
	must(t, err)
	equal(t, "JSON", string(data), `{"A":0,"B":null}`)
	var got changes
	must(t, json.Unmarshal(data, &got))
	equal(t, "decoded", got, want)
	_, setA := got.A.Get()
	_, setB := got.B.Get()
	equal(t, "states", [4]bool{setA, setB, got.B.IsNull(), got.C.IsNull()}, [4]bool{true, false, true, false})

	_, err = json.Marshal(struct{ Title harborkit.Opt[string] }{})
	mentions(t, err, "omitzero")
}

func TestOptPrintsAndLogsItsValue(t *testing.T) {
	set, null, absent := harborkit.Set("x"), harborkit.Null[string](), harborkit.Opt[string]{}
	equal(t, "printed", fmt.Sprintf("%v %s %+v", set, null, struct{ A harborkit.Opt[string] }{absent}), "x <null> {A:<absent>}")

	var log strings.Builder
	slog.New(slog.NewJSONHandler(&log, nil)).Info("m", "absent", absent, "set", set, "null", null, "number", harborkit.Set(7))
	_, attrs, _ := strings.Cut(log.String(), `"msg":"m",`)
	equal(t, "logged", attrs, `"set":"x","null":null,"number":7}`+"\n")
}

func TestAPathsLastSlashIsKeptInTheItemPath(t *testing.T) {
	for path, want := range map[string]string{"/links": "/links/{id}", "/links/": "/links/{id}/", "/links/?v=2": "/links/{id}/?v=2", "/": "/{id}"} {
		equal(t, path, harborkit.NewCollection[link](nil, harborkit.Routes{Path: path}).Routes().ItemPath, want)
	}
}

type product struct {
	ID    string `json:"id"`
	Title string `json:"title,omitempty"`
	Stock int    `json:"stock,omitempty"`
	Theme struct {
		Colour string `json:"colour"`
	} `json:"theme"`
	Labels   map[string]string `json:"labels,omitempty"`
	Variants []struct {
		SKU string `json:"sku"`
	} `json:"variants"`
}

const storedProduct = `{"clicks":3,"id":7,"labels":{"promo":"spring","team":"web"},"stock":5,"theme":{"colour":"red","font":"serif"},` +
	`"title":null,"variants":[{"photo":"A","sku":"a"},{"photo":"B","sku":"b"}]}`

// edit makes an Edit of a record on a fake. It returns each write as its method and body.
func edit[T any](t *testing.T, stored, method string, rules fake.Rules, change func(*T)) (_ T, writes string, _ error) {
	r := newLinks(t, linkRoutes)
	must(t, r.stored.Seed(json.RawMessage(stored)))
	r.stored.SetRules(rules)
	got, err := harborkit.NewCollection[T](r.client, harborkit.Routes{Path: "/links", UpdateMethod: method}).
		Edit(t.Context(), "7", func(v *T) error {
			change(v)
			return nil
		})
	var lines []string
	for _, call := range r.server.Calls()[2:] { // After the token and the GET.
		lines = append(lines, call.Method+" "+call.Body)
	}
	return got, strings.Join(lines, "; "), err
}

func TestEditWritesOnlyWhatDiffers(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*product)
		writes string
	}{
		"nothing":           {func(p *product) { p.Stock = 5 }, ""},
		"a field":           {func(p *product) { p.Title = "Shop" }, `PATCH {"title":"Shop"}`},
		"a zero value":      {func(p *product) { p.Stock = 0 }, `PATCH {"stock":0}`},
		"a nested field":    {func(p *product) { p.Theme.Colour = "blue" }, `PATCH {"theme":{"colour":"blue","font":"serif"}}`},
		"a key of a map":    {func(p *product) { delete(p.Labels, "promo") }, `PATCH {"labels":{"team":"web"}}`},
		"an element":        {func(p *product) { p.Variants[1].SKU = "c" }, `PATCH {"variants":[{"photo":"A","sku":"a"},{"photo":"B","sku":"c"}]}`},
		"an element's loss": {func(p *product) { p.Variants = p.Variants[1:] }, `PATCH {"variants":[{"photo":"B","sku":"b"}]}`},
		"an emptied id":     {func(p *product) { p.ID = "" }, ""},
	} {
		virtual(t, name, func(t *testing.T) {
			got, writes, err := edit(t, storedProduct, "", fake.Rules{}, tc.change)
			must(t, err)
			equal(t, "writes", writes, tc.writes)
			equal(t, "id", got.ID, "7")
		})
	}
	virtual(t, "but a PUT has the whole record", func(t *testing.T) {
		got, writes, err := edit(t, storedProduct, "PUT", fake.Rules{}, func(p *product) { p.Stock++ })
		must(t, err)
		equal(t, "writes", writes, "PUT "+strings.Replace(storedProduct, `"stock":5`, `"stock":6`, 1))
		equal(t, "stock", got.Stock, 6)
	})
	virtual(t, "in the server's letter case", func(t *testing.T) {
		type variant struct {
			ID  int
			SKU string
		}
		type untagged struct {
			Title    string
			Labels   map[string]string
			Variants []variant
		}
		const stored = `{"id":7,"title":"a","labels":{"team":"web"},"variants":[{"id":1,"sku":"a","photo":"A"},{"id":2,"sku":"b","photo":"B"}]}`
		_, writes, err := edit(t, stored, "", fake.Rules{}, func(v *untagged) {
			v.Title = "b"
			v.Labels["Team"] = "shop"
			v.Variants = []variant{{2, "y"}, {1, "x"}, {3, "z"}}
		})
		must(t, err)
		equal(t, "writes", writes, `PATCH {"labels":{"Team":"shop","team":"web"},"title":"b",`+
			`"variants":[{"id":2,"photo":"B","sku":"y"},{"id":1,"photo":"A","sku":"x"},{"id":3,"sku":"z"}]}`)
	})
	virtual(t, "of a map", func(t *testing.T) {
		_, writes, err := edit(t, `{"id":7,"big":12345678901234567890,"a":1,"b":2}`, "", fake.Rules{}, func(m *map[string]any) {
			delete(*m, "a")
			(*m)["c"] = false
		})
		must(t, err)
		equal(t, "writes", writes, `PATCH {"a":null,"c":false}`)
	})
}

func TestEditRemovesAKeyWhereAPatchMergesObjects(t *testing.T) {
	// merging keeps the labels that a write leaves out. Unless it is deaf to null, that removes one (RFC 7396).
	merging := func(deaf bool) fake.Rules {
		return fake.Rules{Check: func(record, old fake.Record) error {
			labels := old["labels"].(map[string]any)
			for name, value := range record["labels"].(map[string]any) {
				if value != nil {
					labels[name] = value
				} else if !deaf {
					delete(labels, name)
				}
			}
			record["labels"] = labels
			return nil
		}}
	}
	const both = `PATCH {"labels":{"team":"web"}}; PATCH {"labels":{"promo":null,"team":"web"}}`
	remove := func(p *product) { delete(p.Labels, "promo") }
	virtual(t, "by sending null", func(t *testing.T) {
		got, writes, err := edit(t, storedProduct, "", merging(false), remove)
		must(t, err)
		equal(t, "writes", writes, both)
		equal(t, "labels", fmt.Sprint(got.Labels), "map[team:web]")
	})
	virtual(t, "or says that it is still there", func(t *testing.T) {
		_, writes, err := edit(t, storedProduct, "", merging(true), remove)
		matches(t, err, harborkit.ErrBadResponse)
		mentions(t, err, "labels.promo")
		equal(t, "writes", writes, both)
	})
}

func TestEditThatFails(t *testing.T) {
	virtual(t, "as it would lose a field, sends nothing", func(t *testing.T) {
		_, writes, err := edit(t, storedProduct, "", fake.Rules{}, func(p *product) {
			p.Variants[0].SKU = "x"
			p.Variants[1].SKU = "y"
		})
		matches(t, err, harborkit.ErrInvalidRequest)
		mentions(t, err, "variants[0].photo")
		equal(t, "writes", writes, "")
	})
	virtual(t, "in its function, or has none, sends nothing", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		must(t, r.stored.Seed(shopLink))
		errNo := errors.New("no")
		_, err := r.Edit(t.Context(), "rec_1", func(l *link) error {
			l.URL = "changed"
			return errNo
		})
		matches(t, err, errNo)
		_, err = r.Edit(t.Context(), "rec_1", nil)
		matches(t, err, harborkit.ErrInvalidRequest)
		equal(t, "requests", r.methods(), "GET")
	})
	addSlash := func(l *link) error {
		l.URL += "/"
		return nil
	}
	virtual(t, "after a write that may have been applied, is not to be called again", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		must(t, r.stored.Seed(shopLink))
		r.server.Inject(fake.Fault{Method: "PATCH", At: fake.AfterWrite, Status: 502, Times: 5})
		_, err := r.Edit(t.Context(), "rec_1", addSlash)
		matches(t, err, harborkit.ErrOutcomeUnknown, harborkit.ErrServer)
		equal(t, "requests", r.methods(), "GET PATCH PATCH PATCH PATCH PATCH")
	})
	virtual(t, "later in its item, is not made again by a job", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		must(t, r.stored.Seed(shopLink))
		report, _ := bulk.Run(t.Context(), bulk.Values([]string{"rec_1"}), bulk.Job[string]{
			Client:   r.client,
			Describe: func(id string) bulk.Item { return bulk.Item{Key: id} },
			Do: func(ctx context.Context, id string) error {
				_, err := r.Edit(ctx, id, addSlash)
				return errors.Join(err, errors.New("the next step failed"))
			},
		})
		equal(t, "counts", report.Counts, bulk.Counts{Partial: 1})
	})
	virtual(t, "on a condition, has put that on the write alone", func(t *testing.T) {
		s := newScript(reply(200, `{"id":7,"url":"u"}`), reply(412, ""))
		_, err := harborkit.NewCollection[link](connect(t, s), linkRoutes).Edit(t.Context(), "7", addSlash, harborkit.Header("If-Match", "v1"))
		matchesNone(t, err, harborkit.ErrOutcomeUnknown)
		equal(t, "conditions", s.requests[0].Header.Get("If-Match")+","+s.requests[1].Header.Get("If-Match"), ",v1")
	})
}
