package harborkit_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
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

func drain[T any](all iter.Seq2[T, error]) (items []T, last error) {
	for item, err := range all {
		if last = err; err == nil {
			items = append(items, item)
		}
	}
	return items, last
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
			items, err := drain(harborkit.All[int](t.Context(), client, "/l", c.paging))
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
		_, err := drain(harborkit.All[int](t.Context(), client, "/{id}/l?p=7&z=1", paging,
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
	if items, err := drain(harborkit.All[harborkit.Page](t.Context(), client, "/things", harborkit.Paging{})); len(items) != 2 || err != nil {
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
		if items, err := drain(all); len(items) != 3 || err != nil {
			t.Errorf("a second pass gave %v, %v", items, err)
		}
		server.Inject(fake.Fault{}, fake.Fault{Status: 403})
		if items, err := drain(all); len(items) != 2 || !errors.Is(err, harborkit.ErrForbidden) {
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
	if items, err := drain(harborkit.All[int](t.Context(), mock, "/l", harborkit.Paging{})); len(items) != 2 || err != nil {
		t.Errorf("got %v, %v", items, err)
	}
	for _, p := range []harborkit.Paging{harborkit.ByPage(""), harborkit.ByOffset(""), harborkit.ByCursor("", "c")} {
		if _, err := drain(harborkit.All[int](t.Context(), mock, "/l", p)); !errors.Is(err, harborkit.ErrInvalidRequest) {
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
			items, err := drain(harborkit.All[harborkit.Page](t.Context(), client, "/l", cmp.Or(c.paging, harborkit.ByLastID("after"))))
			equal(t, "items", len(items), c.items)
			equal(t, "asked", strings.Join(*asked, " "), c.asked)
			if c.truncated == "" {
				must(t, err)
				return
			}
			matches(t, err, harborkit.ErrTruncated)
			mentions(t, err, c.truncated)
		})
	}
}

func TestACursorThatMeansNoneMayBeRefused(t *testing.T) {
	s := newScript(reply(200, `{"items":[1],"next":"none"}`), reply(400, ""))
	items, err := drain(harborkit.All[int](t.Context(), connect(t, s), "/l", harborkit.ByCursor("next", "c")))
	must(t, err)
	equal(t, "items", len(items), 1)

	s = newScript(reply(200, `{"items":[1],"next":"none","has_more":true}`), reply(400, ""))
	_, err = drain(harborkit.All[int](t.Context(), connect(t, s), "/l", harborkit.ByCursor("next", "c")))
	equal(t, "the status, where there is more", asAPIError(t, err).StatusCode, 400)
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
		must(t, err)
		equal(t, "text", string(written), text)
		var read harborkit.Paging
		must(t, read.UnmarshalText(written))
		equal(t, text, read, paging)
	}
}
