package harborkit_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

// serveListing serves every GET with the next of the responses, each a body and
// perhaps, after a "|", a Link header. It returns the targets asked for.
func serveListing(t *testing.T, responses ...string) (*harborkit.LinkHarbor, *[]string) {
	client, server := harbortest.LinkHarbor(t)
	asked := new([]string)
	server.Handle("GET /", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, link, _ := strings.Cut(responses[min(len(*asked), len(responses)-1)], "|")
		*asked = append(*asked, r.URL.RequestURI())
		w.Header().Set("Link", link)
		fmt.Fprint(w, body)
	}))
	return client, asked
}

func TestAllEndsWhereTheListingDoesOrSaysWhyNot(t *testing.T) {
	var link harborkit.Paging
	cursor, page, offset := harborkit.ByCursor("meta.next", "c"), harborkit.ByPage("p"), harborkit.ByOffset("o")
	for name, c := range map[string]struct {
		paging    harborkit.Paging
		responses string // one to a line
		items     string
		asked     string
		truncated string
	}{
		"one response": {link, `{"items":[1],"total":1,"has_more":false,"next":null,"next_page":0,"next_cursor":""}`, "[1]", "/l", ""},
		"no sign":      {link, `{"items":[1],"count":1,"total_clicks":9,"next_invoice":"x","prev_cursor":"x","more_info":"/x"}|</x>; rel=prev`, "[1]", "/l", ""},
		"links": {link, `{"items":[1]}|</x>; title="a, <b>; rel=next"; rel=last, <?a=1,2#top>; REL="last Next"
			{"items":[]}|<https://linkharbor.invalid/m/n>;rel=next
			{"items":[2]}|<o>; rel=next
			{"items":[3]}`, "[1 2 3]", "/l /l?a=1,2 /m/n /m/o", ""},
		"cursors": {cursor, `{"items":[1],"meta":{"next":"a&b"}}
			{"items":[],"meta":{"next":12345678901234567890}}
			{"items":[2],"meta":{"next":null}}`, "[1 2]", "/l /l?c=a%26b /l?c=12345678901234567890", ""},
		"a link about another resource": {link, `{"items":[1]}|</x>; rel=next; anchor="/other"`, "[1]", "/l", ""},
		"links in the body": {link, `{"items":[1],"links":{"next":"/a"}}
			{"items":[2],"_links":{"next":{"href":"https://linkharbor.invalid/b"}}}
			{"items":[3],"links":[{"rel":"self","href":"/b"},{"rel":"next","href":"?c"}]}
			{"items":[4],"links":{"next":null}}`, "[1 2 3 4]", "/l /a /b /b?c", ""},
		"a link in place of a cursor": {cursor, `{"items":[1]}|</x>; rel=next
			{"items":[2]}`, "[1 2]", "/l /x", ""},
		"an empty cursor":  {cursor, `{"items":[1],"meta":{"next":""}}`, "[1]", "/l", ""},
		"a missing cursor": {cursor, `{"items":[1]}`, "[1]", "/l", ""},
		"a cursor of 0":    {cursor, `{"items":[1],"meta":{"next":0}}`, "[1]", "/l", ""},
		"a cursor of 0 with more": {cursor, `{"items":[1],"meta":{"next":0,"more":true}}
			{"items":[2]}`, "[1 2]", "/l /l?c=0", ""},
		"a cursor that spells no": {cursor, `{"items":[1],"meta":{"next":"no"}}
			{"items":[2],"meta":{"next":"none"}}
			{"items":[3],"meta":{"next":"0"}}
			{"items":[4]}`, "[1 2 3 4]", "/l /l?c=no /l?c=none /l?c=0", ""},
		"a cursor that means none, and starts over": {cursor, `{"items":[1],"meta":{"next":"a"}}
			{"items":[2],"meta":{"next":"null"}}
			{"items":[0,1],"meta":{"next":"a"}}`, "[1 2]", "/l /l?c=a /l?c=null", ""},
		"a page that is not full":      {link, `{"items":[1],"page":1,"per_page":2}`, "[1]", "/l", ""},
		"a full page that is the last": {link, `{"items":[1,2],"limit":2,"offset":0,"total":2}`, "[1 2]", "/l", ""},
		"a full page with no cursor":   {cursor, `{"items":[1,2],"limit":2}`, "[1 2]", "/l", ""},
		"a link to the only page":      {link, `{"items":[1]}|</l?per_page=9&page=1>; rel=last`, "[1]", "/l", ""},
		"a plan's cap":                 {link, `{"items":[1],"workspace":{"max_pages":10},"plan":{"pages":10},"limits":{"pages":10}}`, "[1]", "/l", ""},
		"a cursor after the end":       {cursor, `{"items":[1],"has_more":false,"meta":{"next":"a"}}`, "[1]", "/l", ""},
		"another list's end": {cursor, `{"items":[1],"tags":{"has_more":false},"meta":{"next":"a"}}
			{"items":[2],"cursor":"a"}`, "[1 2]", "/l /l?c=a", ""},
		"a cursor that stands still": {cursor, `{"items":[1],"meta":{"next":"a"}}
			{"items":[],"meta":{"next":"a"}}`, "[1]", "/l /l?c=a", ""},
		"a link that stands still": {link, `{"items":[]}|</x>; rel=next`, "[]", "/l /x", ""},
		"pages from 0": {page, `[1,2]
			[3]
			[]`, "[1 2 3]", "/l /l?p=1 /l?p=2", ""},
		"pages from 1": {page, `[1,2]
			[1,2]
			[3]
			[]`, "[1 2 3]", "/l /l?p=1 /l?p=2 /l?p=3", ""},
		"everything without a page": {page, `[1,2,3]
			[1,2]
			[3]
			[]`, "[1 2 3]", "/l /l?p=1 /l?p=2 /l?p=3", ""},
		"nothing without a page": {page, `{"items":[],"has_more":false}
			{"items":[1],"has_more":false}`, "[1]", "/l /l?p=1", ""},
		"a last page counted from 0": {page, `{"items":[1],"page":0,"last_page":1}
			{"items":[2],"page":1,"last_page":1}`, "[1 2]", "/l /l?p=1", ""},
		"a count of pages that falls after the probe": {page, `{"items":[1],"pages":3}
			{"items":[2],"pages":2}
			{"items":[3],"pages":2}
			{"items":[],"pages":2}`, "[1 2 3]", "/l /l?p=1 /l?p=2 /l?p=3", ""},
		"a count of each page": {page, `{"items":[1,2],"count":2}
			{"items":[3],"count":1}
			{"items":[],"count":0}`, "[1 2 3]", "/l /l?p=1 /l?p=2", ""},
		"equal items without ids": {page, `[1,1]
			[2,3]
			[3,3]
			[]`, "[1 1 2 3 3 3]", "/l /l?p=1 /l?p=2 /l?p=3", ""},
		"offsets": {offset, `[1,2]
			[2,3]
			[3]`, "[1 2 3]", "/l?o=0 /l?o=1 /l?o=2", ""},
		"has_more false": {page, `{"items":[1],"has_more":false}`, "[1]", "/l", ""},
		"a null next":    {page, `{"items":[1],"next":null}`, "[1]", "/l", ""},
		"a total reached": {offset, `{"items":[1],"total":2,"next":null}
			{"items":[2],"total":2}`, "[1 2]", "/l?o=0 /l?o=1", ""},
		"unpaged": {harborkit.Unpaged().In("a.b"), `{"a":{"b":[1],"total":9}}|</x>; rel=next`, "[1]", "/l", ""},

		"has_more":               {link, `{"items":[1],"has_more": true}`, "[1]", "/l", `the field "has_more" shows that there is more; say how it is paged, with All and ByCursor`},
		"a cursor no, not named": {link, `{"items":[1],"next_cursor":"no"}`, "[1]", "/l", `"next_cursor"`},
		"a full numbered page":   {link, `{"items":[1,2],"page":1,"per_page":2}`, "[1 2]", "/l", `the field "per_page" shows a full page`},
		"a full page by offset":  {link, `{"items":[1,2],"limit":2,"offset":0}`, "[1 2]", "/l", `the field "limit" shows a full page`},
		"only a last link":       {link, `{"items":[1]}|</l?page=3&secret>; rel=last`, "[1]", "/l", `the header Link`},
		"a mistyped cursor":      {cursor, `{"items":[1],"next_cursor":"secret"}`, "[1]", "/l", `"next_cursor" shows that there is more; check the style`},
		"a token like a path":    {link, `{"items":[1],"nextPageToken":"/secret"}`, "[1]", "/l", `"nextPageToken"`},
		"another list's link":    {link, `{"items":[1],"tags":{"next":"/tags?secret"}}`, "[1]", "/l", `"tags.next"`},
		"total":                  {page, `{"items":[1],"has_more":false,"total":2}`, "[1]", "/l", `after 1 items: the field "total" says that there are 2`},
		"a total only at first": {cursor, `{"items":[1],"total":3,"meta":{"next":"a"}}
			{"items":[2]}`, "[1 2]", "/l /l?c=a", `there are 3`},
		"a total that falls": {page, `{"items":[1],"total":4}
			{"items":[3],"total":3}`, "[1]", "/l /l?p=1", `fell from 4 to 3`},
		"an empty page": {offset, `{"items":[],"has_more":true}`, "[]", "/l?o=0", `has_more`},
		"a shift": {offset, `[1,2]
			[3,4]`, "[1 2]", "/l?o=0 /l?o=1", `shifted`},
		"another origin":   {link, `{"items":[1],"next":"https://other.invalid/l?secret"}`, "[1]", "/l", `cannot be followed`},
		"a malformed link": {link, `{"items":[1]}|</%zz?secret>; rel=next`, "[1]", "/l", `malformed`},
		"an odd cursor":    {cursor, `{"items":[1],"meta":{"next":{"a":1}}}`, "[1]", "/l", `not a string or a number`},
		"a cursor again": {cursor, `{"items":[1],"meta":{"next":"a"}}
			{"items":[2],"meta":{"next":"a"}}`, "[1 2]", "/l /l?c=a", `a second time`},
		"a probe that moves": {page, `{"items":[1],"more":true}
			{"items":[1],"more":false}`, "[1]", "/l /l?p=1", "nothing new"},
		"an offset whose item has gone": {offset, `[1,2]
			[]`, "[1 2]", "/l?o=0 /l?o=1", `shifted`},
		"an insert after the probe, without ids": {page, `[1,2]
			[0,1]`, "[1 2]", "/l /l?p=1", `had come before`},
		"an insert that the total shows, without ids": {cursor, `{"items":[1,2],"total":3,"meta":{"next":"a"}}
			{"items":[2,3],"total":4}`, "[1 2]", "/l /l?c=a", `had come before`},
		"a page again": {page, `[1]
			[2]
			[1]`, "[1 2]", "/l /l?p=1 /l?p=2", `had come before`},
	} {
		t.Run(name, func(t *testing.T) {
			client, asked := serveListing(t, strings.Split(c.responses, "\n")...)
			items, err := rig.Drain(harborkit.All[int](t.Context(), client, "/l", c.paging))
			if fmt.Sprint(items) != c.items || strings.Join(*asked, " ") != c.asked {
				t.Errorf("got %v from %v, want %s from %s", items, *asked, c.items, c.asked)
			}
			text := fmt.Sprint(err)
			if c.truncated == "" && err != nil || c.truncated != "" && !errors.Is(err, harborkit.ErrTruncated) ||
				!strings.Contains(text, c.truncated) || strings.Contains(text, "secret") {
				t.Errorf("the error is %v, want %q", err, c.truncated)
			}
		})
	}
}

func TestAllKeepsTheCallersOptionsOnEveryPage(t *testing.T) {
	for paging, want := range map[harborkit.Paging]string{
		{}:                    "/a%2Fb/l?p=7&z=1&p=8&q=x /a%2Fb/l?p=2",
		harborkit.ByPage("p"): "/a%2Fb/l?z=1&q=x /a%2Fb/l?z=1&p=1&q=x",
	} {
		const last = `{"items":[2],"has_more":false}`
		client, asked := serveListing(t, `{"items":[1]}|<?p=2>; rel=next`, last)
		var resp harborkit.Response
		_, err := rig.Drain(harborkit.All[int](t.Context(), client, "/{id}/l?p=7&z=1", paging,
			harborkit.PathParam("id", "a/b"), harborkit.Query(url.Values{"q": {"x"}, "p": {"8"}}), harborkit.CaptureResponse(&resp)))
		if got := strings.Join(*asked, " "); err != nil || got != want || string(resp.Body) != last {
			t.Errorf("asked for %s and captured %s, %v; want %s", got, resp.Body, err, want)
		}
	}
}

func TestALinkIsNotBelowTheBaseURLsPath(t *testing.T) {
	server := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	things := server.Collection("/api/things")
	things.Paginate(1, fake.PageByLink)
	if err := things.Seed(struct{}{}, struct{}{}); err != nil {
		t.Fatal(err)
	}
	client := harbortest.LinkHarborFor(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = strings.Replace(r.URL.Path, "/api/v1/token", "/v1/token", 1)
		server.ServeHTTP(w, r)
	}), harborkit.WithBaseURL("https://linkharbor.invalid/api"))
	if items, err := rig.Drain(harborkit.All[harborkit.Page](t.Context(), client, "/things", harborkit.Paging{})); len(items) != 2 || err != nil {
		t.Errorf("got %v, %v", items, err)
	}
}

func TestPagesAreFetchedAsNeededAndRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := harbortest.LinkHarbor(t)
		pages := server.Collection("/v1/pages")
		pages.Paginate(2, fake.PageByNumber)
		if err := pages.Seed(struct{}{}, struct{}{}, struct{}{}); err != nil {
			t.Fatal(err)
		}
		all := client.Pages.All(t.Context(), harborkit.ByPage("page"))
		for _, err := range all {
			if err == nil {
				break
			}
		}
		if n := len(server.Calls()); n != 2 {
			t.Errorf("the first item took %d requests, want the token and one page", n)
		}
		server.Inject(fake.Fault{}, fake.Fault{Status: 503})
		if items, err := rig.Drain(all); len(items) != 3 || err != nil {
			t.Errorf("a second pass gave %v, %v", items, err)
		}
		server.Inject(fake.Fault{}, fake.Fault{Status: 403})
		if items, err := rig.Drain(all); len(items) != 2 || !errors.Is(err, harborkit.ErrForbidden) {
			t.Errorf("a refused page gave %v, %v", items, err)
		}
	})
}

type cannedDoer string

func (d cannedDoer) Do(_ context.Context, _, _ string, _, out any, _ ...harborkit.CallOption) error {
	return json.Unmarshal([]byte(d), out)
}

func TestAllTakesAMockAndRefusesEmptyNames(t *testing.T) {
	mock := cannedDoer(`{"items":[1,2]}`)
	if items, err := rig.Drain(harborkit.All[int](t.Context(), mock, "/l", harborkit.Paging{})); len(items) != 2 || err != nil {
		t.Errorf("got %v, %v", items, err)
	}
	for _, p := range []harborkit.Paging{harborkit.ByPage(""), harborkit.ByOffset(""), harborkit.ByCursor("", "c")} {
		if _, err := rig.Drain(harborkit.All[int](t.Context(), mock, "/l", p)); !errors.Is(err, harborkit.ErrInvalidRequest) {
			t.Errorf("%v gave %v", p, err)
		}
	}
}

func TestByLastID(t *testing.T) {
	for name, c := range map[string]struct {
		paging    harborkit.Paging
		responses []string
		items     int
		asked     string
		truncated string
	}{
		"until there is no more": {
			responses: []string{`{"items":[{"id":"a"},{"id":"b&\u00e9"}],"has_more":true}`, `{"items":[{"id":"c"}],"has_more":false}`},
			items:     3, asked: "/l /l?after=b%26%C3%A9",
		},
		"until an empty page": {responses: []string{`[{"id":9007199254740993}]`, `[]`}, items: 1, asked: "/l /l?after=9007199254740993"},
		"by a named id": {
			paging: harborkit.ByLastID("after").IDField("ref"), responses: []string{`[{"id":1,"ref":"x"}]`, `[]`}, items: 1, asked: "/l /l?after=x",
		},
		"that the server ignores": {responses: []string{`[{"id":1}]`}, items: 1, asked: "/l /l?after=1", truncated: "had come before"},
		"with no id":              {responses: []string{`[{"slug":"a"}]`}, items: 1, asked: "/l", truncated: "no id"},
		"with more, and no item":  {responses: []string{`{"items":[],"has_more":true}`}, asked: "/l", truncated: "has_more"},
	} {
		t.Run(name, func(t *testing.T) {
			client, asked := serveListing(t, c.responses...)
			items, err := rig.Drain(harborkit.All[harborkit.Page](t.Context(), client, "/l", cmp.Or(c.paging, harborkit.ByLastID("after"))))
			expect.Equal(t, "items", len(items), c.items)
			expect.Equal(t, "asked", strings.Join(*asked, " "), c.asked)
			if c.truncated == "" {
				expect.NoError(t, err)
				return
			}
			expect.Is(t, err, harborkit.ErrTruncated)
			expect.Mentions(t, err, c.truncated)
		})
	}
}

func TestACursorThatMeansNoneMayBeRefused(t *testing.T) {
	s := rig.NewScript(rig.Reply(200, `{"items":[1],"next":"none"}`), rig.Reply(400, ""))
	items, err := rig.Drain(harborkit.All[int](t.Context(), rig.Connect(t, s), "/l", harborkit.ByCursor("next", "c")))
	expect.NoError(t, err)
	expect.Equal(t, "items", len(items), 1)

	s = rig.NewScript(rig.Reply(200, `{"items":[1],"next":"none","has_more":true}`), rig.Reply(400, ""))
	_, err = rig.Drain(harborkit.All[int](t.Context(), rig.Connect(t, s), "/l", harborkit.ByCursor("next", "c")))
	expect.Equal(t, "the status, where there is more", expect.APIError(t, err).StatusCode, 400)
}

func TestACursorThatSpellsFalseIsSentBack(t *testing.T) {
	lh, _ := serveListing(t, `{"items":[1],"next":"false"}`, `{"items":[2],"next":false}`)
	items, err := rig.Drain(harborkit.All[int](t.Context(), lh, "/l", harborkit.ByCursor("next", "c")))
	expect.NoError(t, err)
	expect.Equal(t, "items", fmt.Sprint(items), "[1 2]")
}

// A sync's history holds these.
func TestAPagingsTextIsPinned(t *testing.T) {
	for text, paging := range map[string]harborkit.Paging{
		"by=link": {},
		"by=cursor&field=f&id=ref&in=data&param=p": harborkit.ByCursor("f", "p").In("data").IDField("ref"),
		"by=page&param=p":                          harborkit.ByPage("p"),
		"by=offset&param=p":                        harborkit.ByOffset("p"),
		"by=lastid&param=p":                        harborkit.ByLastID("p"),
		"by=unpaged":                               harborkit.Unpaged(),
	} {
		written, err := paging.MarshalText()
		expect.NoError(t, err)
		expect.Equal(t, "text", string(written), text)
		var read harborkit.Paging
		expect.NoError(t, read.UnmarshalText(written))
		expect.Equal(t, text, read, paging)
	}
}

func TestListingsKeepEverything(t *testing.T) {
	t.Parallel()
	const page = `{"id":12345678901234567890123, "title":"Café"}`
	lh := rig.Connect(t, rig.NewScript(rig.Reply(200, `{"items":[`+page+`],"name":"abc"}`)))
	pages, err := lh.Pages.List(t.Context())
	expect.NoError(t, err)
	expect.Equal(t, "page", pages[0].String(), page)
	var fields map[string]any
	expect.NoError(t, pages[0].Decode(&fields))
	expect.Equal[any](t, "id", fields["id"], json.Number("12345678901234567890123"))
	again, err := json.Marshal(pages)
	expect.NoError(t, err)
	expect.Equal(t, "encoded", string(again), `[{"id":12345678901234567890123,"title":"Café"}]`)

	listing, err := harborkit.List[struct{ Title string }](t.Context(), lh, "/v1/links")
	expect.NoError(t, err)
	expect.Equal(t, "title", listing.Items[0].Title, "Café")
	expect.Equal(t, "name", string(listing.Fields["name"]), `"abc"`)
}

// A counting Doer makes up each response from its number.
type counting struct {
	calls int
	body  func(n int) string
}

func (c *counting) Do(_ context.Context, _, _ string, _, out any, _ ...harborkit.CallOption) error {
	c.calls++
	return json.Unmarshal([]byte(c.body(c.calls)), out)
}

func TestAListingWithNoEndIsRefusedQuickly(t *testing.T) {
	for format, want := range map[string]int{
		`[{"id":1,"views":%d}]`:                        3,
		`[{"ref":7,"seen":"%d"}]`:                      3,
		`[{"slug":"a","views":%d},{"slug":"b","n":1}]`: 3,
		`{"items":[],"next_page":%d}`:                  100,
	} {
		server := &counting{body: func(n int) string { return fmt.Sprintf(format, n) }}
		_, err := rig.Drain(harborkit.All[harborkit.Page](t.Context(), server, "/l", harborkit.ByPage("p").IDField("ref")))
		if !errors.Is(err, harborkit.ErrTruncated) || server.calls != want {
			t.Errorf("%s gave %v after %d requests, want %d", format, err, server.calls, want)
		}
	}
}

func TestListIsWholeOrAnError(t *testing.T) {
	const (
		first   = `{"items":[{"id":1}],"total":3,"next":"/2"}`
		shifted = `{"items":[{"id":3}],"total":2}`
		rest    = `{"items":[{"id":2},{"id":3}],"total":3}`
	)
	for _, c := range []struct {
		responses       []string
		items, requests int
	}{
		{[]string{first, rest}, 3, 2},
		{[]string{first, shifted, first, shifted, first, rest}, 3, 6},
		{[]string{first, shifted, first, shifted, first, shifted, first, rest}, 0, 6},
		{[]string{`{"items":[{"id":1}],"hasMore":true}`}, 0, 1},
		{[]string{`[{"id":1},{"id":1},{"id":1,"kind":"other"}]`}, 2, 1},
	} {
		client, asked := serveListing(t, c.responses...)
		pages, err := client.Pages.List(t.Context())
		if len(pages) != c.items || len(*asked) != c.requests || errors.Is(err, harborkit.ErrTruncated) != (c.items == 0) {
			t.Errorf("%s gave %v, %v after %d requests", c.responses, pages, err, len(*asked))
		}
	}
}

func TestAMissingListIsAnErrorThatNamesTheOthers(t *testing.T) {
	client, _ := serveListing(t, `{"data":[{"tags":[]}],"meta":{"errors":[]}}`)
	_, err := harborkit.List[int](t.Context(), client, "/l")
	if !errors.Is(err, harborkit.ErrBadResponse) || !strings.Contains(err.Error(), `["data" "meta.errors"]; name the right one with Paging.In`) {
		t.Errorf("got %v", err)
	}
}

func TestHooksLearnHowAListingWasRead(t *testing.T) {
	const last = `{"items":[3],"has_more":false}`
	for name, tc := range map[string]struct {
		paging   harborkit.Paging
		first    string
		numbered bool
	}{
		"page numbers":          {harborkit.ByPage("p"), `[1,2]`, true},
		"a link with a page":    {harborkit.Paging{}, `[1,2]|<?page[number]=2>; rel=next`, true},
		"a link with an offset": {harborkit.Paging{}, `[1,2]|<?limit=2&offset=2>; rel=next`, true},
		"a page in the path":    {harborkit.Paging{}, `[1,2]|</l/page/2>; rel=next`, true},
		"a page as a cursor":    {harborkit.ByCursor("next_page", "page"), `{"items":[1,2],"next_page":2}`, true},
		"a link with a cursor":  {harborkit.Paging{}, `[1,2]|<?per_page=2&cursor=2>; rel=next`, false},
		"a cursor":              {harborkit.ByCursor("next", "from"), `{"items":[1,2],"next":"abc"}`, false},
		"offsets that overlap":  {harborkit.ByOffset("o"), `[2,3]`, false},
	} {
		client, _ := serveListing(t, tc.first, last)
		var reports []listing.Report
		ctx := callctx.WithHooks(t.Context(), callctx.Hooks{Listed: func(r listing.Report) { reports = append(reports, r) }})
		_, err := rig.Drain(harborkit.All[int](ctx, client, "/l", tc.paging))
		if want := (listing.Report{Responses: 2, Numbered: tc.numbered}); err != nil || len(reports) != 1 || reports[0] != want {
			t.Errorf("%s: got %+v, %v; want %+v", name, reports, err, want)
		}
	}
}
