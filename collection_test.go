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
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/rig"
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
	rig.Virtual(t, "creates, reads, updates and deletes", func(t *testing.T) {
		events := new(rig.Recorder)
		r := newLinks(t, linkRoutes, events.Option())
		r.stored.Paginate(1, fake.PageByLink)
		expect.NoError(t, r.stored.Seed(link{ID: "a/b ?", Slug: "blog"}))

		created, err := r.Create(t.Context(), link{Slug: "shop"})
		expect.NoError(t, err)
		expect.Equal(t, "created", created, link{ID: "rec_2", Slug: "shop"})
		expect.Equal(t, "a create's body", r.lastCall().Body, `{"slug":"shop"}`)
		updated, err := r.Update(t.Context(), "a/b ?", &link{Slug: "news"})
		expect.NoError(t, err)
		expect.Equal(t, "an update's body", r.lastCall().Body, `{"slug":"news"}`)
		got, err := r.Get(t.Context(), "a/b ?")
		expect.NoError(t, err)
		expect.Equal(t, "read", got, updated)
		all, err := r.List(t.Context())
		expect.NoError(t, err)
		expect.Equal(t, "listed", fmt.Sprint(all), fmt.Sprint([]link{updated, created}))
		expect.NoError(t, r.Delete(t.Context(), created.ID))
		expect.Is(t, r.Delete(t.Context(), created.ID), harborkit.ErrNotFound)

		expect.Equal(t, "requests", r.methods(), "POST PATCH GET GET GET DELETE DELETE")
		expect.Equal(t, "route", rig.Recorded[harborkit.CallEvent](events)[1].Route, "/links/{id}")
	})
	rig.Virtual(t, "repeats an update, and takes its own delete's 404 for success", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		expect.NoError(t, r.stored.Seed(link{Slug: "shop"}))
		r.server.Inject(fake.Fault{Method: "PATCH", Path: "/links/{id}", At: fake.AfterWrite, Status: 502, Times: 2},
			fake.Fault{Method: "DELETE", At: fake.AfterWrite, Drop: true})
		_, err := r.Update(t.Context(), "rec_1", map[string]string{"url": "x"}, harborkit.AtMostOnce())
		expect.Is(t, err, harborkit.ErrOutcomeUnknown)
		_, err = r.Update(t.Context(), "rec_1", map[string]string{"url": "x"})
		expect.NoError(t, err)
		expect.NoError(t, r.Delete(t.Context(), "rec_1"))
		expect.Equal(t, "requests", r.methods(), "PATCH PATCH PATCH DELETE DELETE")
	})
	rig.Virtual(t, "keeps every digit of an id, as a string or a number", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		r.stored.SetRules(fake.Rules{FirstID: 1<<53 + 1})
		r.server.Inject(fake.Fault{At: fake.AfterWrite, Status: 502})
		created, err := r.Create(t.Context(), link{Slug: "shop"})
		expect.NoError(t, err)
		expect.Equal(t, "id", created.ID, "9007199254740993")

		type numbered struct {
			ID int64 `json:"id"`
		}
		expect.NoError(t, r.stored.Seed(link{ID: "7"}))
		all, err := harborkit.NewCollection[numbered](r.client, linkRoutes).List(t.Context())
		expect.NoError(t, err)
		expect.Equal(t, "ids", fmt.Sprint(all), "[{9007199254740993} {7}]")

		expect.NoError(t, r.stored.Seed(link{ID: "x"}))
		_, err = harborkit.NewCollection[numbered](r.client, linkRoutes).List(t.Context())
		expect.Is(t, err, harborkit.ErrBadResponse)
	})
	rig.Virtual(t, "is nested, also where its item path is not", func(t *testing.T) {
		s := rig.NewScript(rig.Reply(204, ""), rig.Reply(200, `{"id":"9","slug":""}`))
		links := harborkit.NewCollection[link](rig.Connect(t, s), harborkit.Routes{Path: "/pages/{id}/links", ItemPath: "/links/{id}", UpdateMethod: "put"})
		page := harborkit.PathParam("id", "1/2")
		_, err := links.Update(t.Context(), "9", link{}, page, harborkit.Header("If-Match", "v1"))
		expect.NoError(t, err)
		_, err = links.Create(t.Context(), link{}, page)
		expect.NoError(t, err)
		var got []string
		for _, req := range s.Requests {
			got = append(got, req.Method+" "+req.URL.RequestURI()+req.Header.Get("If-Match"))
		}
		expect.Equal(t, "requests", strings.Join(got, ", "), "PUT /links/9v1, GET /links/9, POST /pages/1%2F2/links")
		_, err = links.Get(t.Context(), "9", harborkit.PathParam("other", "1"))
		expect.Is(t, err, harborkit.ErrInvalidRequest)
	})
}

func TestCollectionRefusesBeforeAnyRequest(t *testing.T) {
	s := rig.NewScript(rig.Okay)
	lh := rig.Connect(t, s)
	for _, id := range []string{"", ".", ".."} {
		expect.Is(t, harborkit.NewCollection[link](lh, linkRoutes).Delete(t.Context(), id), harborkit.ErrInvalidRequest)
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
			expect.Is(t, err, harborkit.ErrInvalidRequest)
			expect.Mentions(t, err, cause)
		}
	}
	expect.Equal(t, "requests", s.GetTotalCallCount(), 0)
}

func TestAWriteWithNoRecordInItsResponseFetchesIt(t *testing.T) {
	const shop = `{"id":"7","slug":"shop"}`
	for name, tc := range map[string]struct {
		key       string
		responses []httpmock.Responder
		then      string // the second request
	}{
		"at its Location":    {"", []httpmock.Responder{rig.Reply(201, "", "Location", "/links/7"), rig.Reply(200, shop)}, "/links/7"},
		"by its key":         {"slug", []httpmock.Responder{rig.Reply(200, `{"ok":true}`), rig.Reply(200, "["+shop+"]")}, "/links?draft=1"},
		"by the id alone":    {"", []httpmock.Responder{rig.Reply(200, `{"id":7}`), rig.Reply(200, shop)}, "/links/7?draft=1"},
		"by an id beside ok": {"slug", []httpmock.Responder{rig.Reply(200, `{"ok":true,"id":7}`), rig.Reply(200, shop)}, "/links/7?draft=1"},
		"not abroad":         {"slug", []httpmock.Responder{rig.Reply(201, "", "Location", "https://other.invalid/7"), rig.Reply(200, "["+shop+"]")}, "/links?draft=1"},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			s := rig.NewScript(tc.responses...)
			var response harborkit.Response
			got, err := harborkit.NewCollection[link](rig.Connect(t, s), harborkit.Routes{Path: "/links", Key: tc.key}).
				Create(t.Context(), link{Slug: "shop"}, harborkit.Query(url.Values{"draft": {"1"}}), harborkit.CaptureResponse(&response))
			expect.NoError(t, err)
			expect.Equal(t, "record", got, link{ID: "7", Slug: "shop"})
			expect.Equal(t, "then", s.Requests[1].URL.RequestURI(), tc.then)
			expect.Equal(t, "the captured response has the record", strings.Contains(string(response.Body), "shop"), false)
		})
	}
	for _, response := range []string{`{"ok":true,"id":7}`, `{"id":7,"url":"u","success":true}`, `{"id":7,"status":"updated"}`, `{"data":{"id":7}}`} {
		rig.Virtual(t, "after an update's "+response, func(t *testing.T) {
			s := rig.NewScript(rig.Reply(200, response), rig.Reply(200, `{"id":7,"slug":"shop","url":"u"}`))
			got, err := harborkit.NewCollection[link](rig.Connect(t, s), linkRoutes).Update(t.Context(), "7", map[string]string{"url": "u", "status": "live"})
			expect.NoError(t, err)
			expect.Equal(t, "record", got, link{"7", "shop", "u"})
		})
	}
	rig.Virtual(t, "or says that it was applied", func(t *testing.T) {
		s := rig.NewScript(rig.Reply(204, ""), rig.Reply(204, ""), rig.Reply(404, "{}"))
		links := harborkit.NewCollection[link](rig.Connect(t, s), harborkit.Routes{Path: "/links"})
		_, createErr := links.Create(t.Context(), link{})
		_, updateErr := links.Update(t.Context(), "7", link{})
		for _, err := range []error{createErr, updateErr} {
			expect.Is(t, err, harborkit.ErrBadResponse)
			expect.IsNot(t, err, harborkit.ErrNotFound, harborkit.ErrOutcomeUnknown)
			expect.Mentions(t, err, "was applied")
		}
	})
}

func TestAWriteWhoseResponseLacksAValueThatWasSentFetchesIt(t *testing.T) {
	type account struct {
		link
		Password string `json:"password,omitzero"`
		Admin    bool   `json:"admin"`
	}
	const partial, whole = `{"id":7,"slug":"shop"}`, `{"id":7,"slug":"shop","url":"u"}`
	for name, tc := range map[string]struct {
		sent     string
		then     httpmock.Responder
		url      string
		requests int
		err      error
	}{
		"to fill it in":                   {sent: `"url":"u"`, then: rig.Reply(200, whole), url: "u", requests: 2},
		"if the route can be read":        {sent: `"url":"u"`, then: rig.Reply(405, ""), requests: 2},
		"or says that it could not":       {sent: `"url":"u"`, then: rig.Reply(500, ""), requests: 2, err: harborkit.ErrBadResponse},
		"but not for a secret":            {sent: `"password":"p"`, then: rig.Okay, requests: 1},
		"or for a zero value":             {sent: `"admin":false`, then: rig.Okay, requests: 1},
		"or for a field that is not in T": {sent: `"notify":true`, then: rig.Okay, requests: 1},
	} {
		for _, write := range []string{"Create", "Update"} {
			rig.Virtual(t, write+" "+name, func(t *testing.T) {
				s := rig.NewScript(rig.Reply(200, partial), tc.then)
				accounts := harborkit.NewCollection[account](rig.Connect(t, s, harborkit.WithMaxRetries(0)), linkRoutes)
				body := []byte(`{"slug":"shop",` + tc.sent + `}`)
				var got account
				var err error
				if write == "Create" {
					got, err = accounts.Create(t.Context(), body)
				} else {
					got, err = accounts.Update(t.Context(), "7", body)
				}
				expect.Is(t, err, tc.err)
				expect.Equal(t, "url", got.URL, tc.url)
				expect.Equal(t, "requests", len(s.Requests), tc.requests)
			})
		}
	}
}

func TestAResponseIsTheRecordOrWrapsIt(t *testing.T) {
	for response, found := range map[string]bool{
		`{"id":7,"slug":"shop","owner":{"id":7}}`:          true,
		`{"actor":{"id":1},"data":{"id":7,"slug":"shop"}}`: true,
		`{"url":"/links/7","link":{"id":7,"slug":"shop"}}`: true,
		`{"ok":true,"actor":{"id":1}}`:                     false,
	} {
		links := harborkit.NewCollection[link](rig.Connect(t, rig.NewScript(rig.Reply(200, response))), harborkit.Routes{Path: "/links"})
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
	rig.Virtual(t, "shows it paths and JSON, and looks", func(t *testing.T) {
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
		expect.NoError(t, err)
		expect.NoError(t, links.Delete(t.Context(), created.ID))
		expect.Equal(t, "calls", strings.Join(seen, ", "), `POST /links{"slug":"shop"}, GET /links, DELETE /links/7`)
	})
}

func TestOpt(t *testing.T) {
	type changes struct {
		A, B, C harborkit.Opt[int] `json:",omitzero"`
	}
	want := changes{A: harborkit.Set(0), B: harborkit.Null[int]()}
	data, err := json.Marshal(want)
	expect.NoError(t, err)
	expect.Equal(t, "JSON", string(data), `{"A":0,"B":null}`)
	var got changes
	expect.NoError(t, json.Unmarshal(data, &got))
	expect.Equal(t, "decoded", got, want)
	_, setA := got.A.Get()
	_, setB := got.B.Get()
	expect.Equal(t, "states", [4]bool{setA, setB, got.B.IsNull(), got.C.IsNull()}, [4]bool{true, false, true, false})

	_, err = json.Marshal(struct{ Title harborkit.Opt[string] }{})
	expect.Mentions(t, err, "omitzero")
}

func TestOptPrintsAndLogsItsValue(t *testing.T) {
	set, null, absent := harborkit.Set("x"), harborkit.Null[string](), harborkit.Opt[string]{}
	expect.Equal(t, "printed", fmt.Sprintf("%v %s %+v", set, null, struct{ A harborkit.Opt[string] }{absent}), "x <null> {A:<absent>}")

	var log strings.Builder
	slog.New(slog.NewJSONHandler(&log, nil)).Info("m", "absent", absent, "set", set, "null", null, "number", harborkit.Set(7))
	_, attrs, _ := strings.Cut(log.String(), `"msg":"m",`)
	expect.Equal(t, "logged", attrs, `"set":"x","null":null,"number":7}`+"\n")
}

func TestAPathsLastSlashIsKeptInTheItemPath(t *testing.T) {
	for path, want := range map[string]string{"/links": "/links/{id}", "/links/": "/links/{id}/", "/links/?v=2": "/links/{id}/?v=2", "/": "/{id}"} {
		expect.Equal(t, path, harborkit.NewCollection[link](nil, harborkit.Routes{Path: path}).Routes().ItemPath, want)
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
	expect.NoError(t, r.stored.Seed(json.RawMessage(stored)))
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
		rig.Virtual(t, name, func(t *testing.T) {
			got, writes, err := edit(t, storedProduct, "", fake.Rules{}, tc.change)
			expect.NoError(t, err)
			expect.Equal(t, "writes", writes, tc.writes)
			expect.Equal(t, "id", got.ID, "7")
		})
	}
	rig.Virtual(t, "but a PUT has the whole record", func(t *testing.T) {
		got, writes, err := edit(t, storedProduct, "PUT", fake.Rules{}, func(p *product) { p.Stock++ })
		expect.NoError(t, err)
		expect.Equal(t, "writes", writes, "PUT "+strings.Replace(storedProduct, `"stock":5`, `"stock":6`, 1))
		expect.Equal(t, "stock", got.Stock, 6)
	})
	rig.Virtual(t, "in the server's letter case", func(t *testing.T) {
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
		expect.NoError(t, err)
		expect.Equal(t, "writes", writes, `PATCH {"labels":{"Team":"shop","team":"web"},"title":"b",`+
			`"variants":[{"id":2,"photo":"B","sku":"y"},{"id":1,"photo":"A","sku":"x"},{"id":3,"sku":"z"}]}`)
	})
	rig.Virtual(t, "of a map", func(t *testing.T) {
		_, writes, err := edit(t, `{"id":7,"big":12345678901234567890,"a":1,"b":2}`, "", fake.Rules{}, func(m *map[string]any) {
			delete(*m, "a")
			(*m)["c"] = false
		})
		expect.NoError(t, err)
		expect.Equal(t, "writes", writes, `PATCH {"a":null,"c":false}`)
	})
}

func TestEditSendsAChangeOfSpelling(t *testing.T) {
	type note struct {
		Text     string                `json:"text"`
		Values   []any                 `json:"values"`
		At       time.Time             `json:"at"`
		Password harborkit.Opt[string] `json:"password,omitzero"`
	}
	const stored = `{"id":7,"text":"a\r\nb","values":[1.50,{"on":1}],"at":"2030-01-01T10:00:00.000+02:00"}`
	for name, tc := range map[string]struct {
		change func(*note)
		writes string
	}{
		"but not the type's own":    {func(*note) {}, ""},
		"of a line end":             {func(n *note) { n.Text = "a\nb" }, `PATCH {"text":"a\nb"}`},
		"of a time's zone":          {func(n *note) { n.At = n.At.UTC() }, `PATCH {"at":"2030-01-01T08:00:00Z"}`},
		"of a kind, in a list":      {func(n *note) { n.Values[1] = map[string]bool{"on": true} }, `PATCH {"values":[1.50,{"on":true}]}`},
		"of a field never returned": {func(n *note) { n.Password = harborkit.Null[string]() }, `PATCH {"password":null}`},
	} {
		rig.Virtual(t, name, func(t *testing.T) {
			_, writes, err := edit(t, stored, "", fake.Rules{}, tc.change)
			expect.NoError(t, err)
			expect.Equal(t, "writes", writes, tc.writes)
		})
	}
}

func TestOmitLeavesFieldsOutOfAWrite(t *testing.T) {
	rig.Virtual(t, "so an Edit by PUT can pass a server that refuses read-only ones", func(t *testing.T) {
		r := newLinks(t, harborkit.Routes{Path: "/links", UpdateMethod: "PUT"})
		expect.NoError(t, r.stored.Seed(json.RawMessage(`{"id":7,"slug":"shop","clicks":3,"font":"serif"}`)))
		r.stored.SetRules(fake.Rules{ReadOnly: []string{"id", "clicks"}})
		rename := func(l *link) error {
			l.Slug = "store"
			return nil
		}
		_, err := r.Edit(t.Context(), "7", rename)
		expect.Is(t, err, harborkit.ErrValidation)
		_, err = r.Edit(t.Context(), "7", rename, harborkit.Omit("id"), harborkit.Omit("clicks"))
		expect.NoError(t, err)
		expect.Equal(t, "body", r.lastCall().Body, `{"font":"serif","slug":"store"}`)
	})
	rig.Virtual(t, "and Create does not look for them", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		r.server.Inject(fake.Fault{At: fake.AfterWrite, Status: 500})
		got, err := r.Create(t.Context(), link{Slug: "shop", URL: "u"}, harborkit.Omit("url"))
		expect.NoError(t, err)
		expect.Equal(t, "record", got, link{ID: "rec_1", Slug: "shop"})
	})
	rig.Virtual(t, "or refuses a body that has no fields", func(t *testing.T) {
		err := rig.Connect(t, rig.NewScript(rig.Okay)).Do(t.Context(), "POST", "/links", []int{1}, nil, harborkit.Omit("id"))
		expect.Is(t, err, harborkit.ErrInvalidRequest)
	})
}

func TestEditDoesNotSendAMaskBackAsTheSecret(t *testing.T) {
	rig.Virtual(t, "by PUT", func(t *testing.T) {
		r := newLinks(t, harborkit.Routes{Path: "/links", UpdateMethod: "PUT"})
		expect.NoError(t, r.stored.Seed(json.RawMessage(`{"id":7,"slug":"shop","password":"********","stars":"*****"}`)))
		rename := func(l *link) error {
			l.Slug = "store"
			return nil
		}
		_, err := r.Edit(t.Context(), "7", rename)
		expect.Is(t, err, harborkit.ErrInvalidRequest)
		_, err = r.Edit(t.Context(), "7", rename, harborkit.Omit("password"))
		expect.NoError(t, err)
		expect.Equal(t, "body", r.lastCall().Body, `{"id":7,"slug":"store","stars":"*****"}`)
	})
}

func TestEditSendsAZeroInTheFormOfItsTag(t *testing.T) {
	type item struct {
		Stock int `json:"stock,string,omitempty"`
	}
	_, writes, err := edit(t, `{"id":7,"stock":"5"}`, "", fake.Rules{}, func(i *item) { i.Stock = 0 })
	expect.NoError(t, err)
	expect.Equal(t, "writes", writes, `PATCH {"stock":"0"}`)
}

func TestEditClearsATimeWithNull(t *testing.T) {
	type offer struct {
		Starts time.Time `json:"starts"`
		Ends   time.Time `json:"ends,omitzero"`
		Seen   time.Time `json:"seen"`
	}
	const stored = `{"id":7,"starts":"2030-01-01T00:00:00Z","ends":"2030-02-01T00:00:00Z","seen":null}`
	_, writes, err := edit(t, stored, "", fake.Rules{}, func(o *offer) { *o = offer{} })
	expect.NoError(t, err)
	expect.Equal(t, "writes", writes, `PATCH {"ends":null,"starts":null}`)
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
	rig.Virtual(t, "by sending null", func(t *testing.T) {
		got, writes, err := edit(t, storedProduct, "", merging(false), remove)
		expect.NoError(t, err)
		expect.Equal(t, "writes", writes, both)
		expect.Equal(t, "labels", fmt.Sprint(got.Labels), "map[team:web]")
	})
	rig.Virtual(t, "or says that it is still there", func(t *testing.T) {
		_, writes, err := edit(t, storedProduct, "", merging(true), remove)
		expect.Is(t, err, harborkit.ErrBadResponse)
		expect.Mentions(t, err, "labels.promo")
		expect.Equal(t, "writes", writes, both)
	})
}

func TestEditThatFails(t *testing.T) {
	rig.Virtual(t, "as it would lose a field, sends nothing", func(t *testing.T) {
		_, writes, err := edit(t, storedProduct, "", fake.Rules{}, func(p *product) {
			p.Variants[0].SKU = "x"
			p.Variants[1].SKU = "y"
		})
		expect.Is(t, err, harborkit.ErrInvalidRequest)
		expect.Mentions(t, err, "variants[0].photo")
		expect.Equal(t, "writes", writes, "")
	})
	rig.Virtual(t, "in its function, or has none, sends nothing", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		expect.NoError(t, r.stored.Seed(shopLink))
		errNo := errors.New("no")
		_, err := r.Edit(t.Context(), "rec_1", func(l *link) error {
			l.URL = "changed"
			return errNo
		})
		expect.Is(t, err, errNo)
		_, err = r.Edit(t.Context(), "rec_1", nil)
		expect.Is(t, err, harborkit.ErrInvalidRequest)
		expect.Equal(t, "requests", r.methods(), "GET")
	})
	addSlash := func(l *link) error {
		l.URL += "/"
		return nil
	}
	rig.Virtual(t, "after a write that may have been applied, is not to be called again", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		expect.NoError(t, r.stored.Seed(shopLink))
		r.server.Inject(fake.Fault{Method: "PATCH", At: fake.AfterWrite, Status: 502, Times: 5})
		_, err := r.Edit(t.Context(), "rec_1", addSlash)
		expect.Is(t, err, harborkit.ErrOutcomeUnknown, harborkit.ErrServer)
		expect.Equal(t, "requests", r.methods(), "GET PATCH PATCH PATCH PATCH PATCH")
	})
	rig.Virtual(t, "later in its item, is not made again by a job", func(t *testing.T) {
		r := newLinks(t, linkRoutes)
		expect.NoError(t, r.stored.Seed(shopLink))
		report, _ := bulk.Run(t.Context(), bulk.Values([]string{"rec_1"}), bulk.Job[string]{
			Client:   r.client,
			Describe: func(id string) bulk.Item { return bulk.Item{Key: id} },
			Do: func(ctx context.Context, id string) error {
				_, err := r.Edit(ctx, id, addSlash)
				return errors.Join(err, errors.New("the next step failed"))
			},
		})
		expect.Equal(t, "counts", report.Counts, bulk.Counts{Partial: 1})
	})
	rig.Virtual(t, "on a condition, has put that on the write alone", func(t *testing.T) {
		s := rig.NewScript(rig.Reply(200, `{"id":7,"url":"u"}`), rig.Reply(412, ""))
		_, err := harborkit.NewCollection[link](rig.Connect(t, s), linkRoutes).Edit(t.Context(), "7", addSlash, harborkit.Header("If-Match", "v1"))
		expect.IsNot(t, err, harborkit.ErrOutcomeUnknown)
		expect.Equal(t, "conditions", s.Requests[0].Header.Get("If-Match")+","+s.Requests[1].Header.Get("If-Match"), ",v1")
	})
}
