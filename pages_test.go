package harborkit_test

import (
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

// serveListing answers every GET with the next of the answers, each a body and
// perhaps, after a "|", a Link header. It returns the targets asked for.
func serveListing(t *testing.T, answers ...string) (*harborkit.LinkHarbor, *[]string) {
	client, server := harbortest.LinkHarbor(t)
	asked := new([]string)
	server.Handle("GET /", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, link, _ := strings.Cut(answers[min(len(*asked), len(answers)-1)], "|")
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
		answers   string // one to a line
		items     string
		asked     string
		truncated string
	}{
		"one answer": {link, `{"items":[1],"total":1,"has_more":false,"next":null,"next_page":0,"next_cursor":""}`, "[1]", "/l", ""},
		"no sign":    {link, `{"items":[1],"total":"9","count":9,"cursor":"x","has_more":"true","meta":{"next":"x"}}|</x>; rel=prev`, "[1]", "/l", ""},
		"links": {link, `{"items":[1]}|</x>; title="a, <b>; rel=next"; rel=last, <?a=1,2#top>; REL="last Next"
			{"items":[]}|<https://linkharbor.invalid/m/n>;rel=next
			{"items":[2]}|<o>; rel=next
			{"items":[3]}`, "[1 2 3]", "/l /l?a=1,2 /m/n /m/o", ""},
		"cursors": {cursor, `{"items":[1],"meta":{"next":"a&b"}}
			{"items":[],"meta":{"next":12345678901234567890}}
			{"items":[2],"meta":{"next":null}}`, "[1 2]", "/l /l?c=a%26b /l?c=12345678901234567890", ""},
		"an empty cursor":  {cursor, `{"items":[1],"meta":{"next":""}}`, "[1]", "/l", ""},
		"a missing cursor": {cursor, `{"items":[1]}`, "[1]", "/l", ""},
		"pages":            {page, "{\"items\":[1,2]}\n{\"items\":[3]}\n{\"items\":[]}", "[1 2 3]", "/l?p=1 /l?p=2 /l?p=3", ""},
		"offsets":          {offset, "{\"items\":[1,2]}\n{\"items\":[3]}\n{\"items\":[]}", "[1 2 3]", "/l?o=0 /l?o=2 /l?o=3", ""},
		"has_more false":   {page, `{"items":[1],"has_more":false}`, "[1]", "/l?p=1", ""},
		"a null next":      {page, `{"items":[1],"next":null}`, "[1]", "/l?p=1", ""},
		"a total reached":  {offset, "{\"items\":[1],\"total\":2,\"next\":null}\n{\"items\":[2],\"total\":2}", "[1 2]", "/l?o=0 /l?o=1", ""},

		"has_more":         {link, `{"items":[1],"has_more": true}`, "[1]", "/l", `"has_more": true; say how it is paged, with ByCursor`},
		"next":             {link, `{"items":[1],"next":"/x"}`, "[1]", "/l", `"next"`},
		"next_cursor":      {cursor, `{"items":[1],"next_cursor":"x"}`, "[1]", "/l", `"next_cursor"; check the style`},
		"next_page":        {link, `{"items":[1],"next_page":2}`, "[1]", "/l", `"next_page"`},
		"next_page_token":  {link, `{"items":[1],"next_page_token":"x"}`, "[1]", "/l", `"next_page_token"`},
		"total":            {page, `{"items":[1],"has_more":false,"total":2}`, "[1]", "/l?p=1", `after 1 items: its last answer has "total": 2`},
		"an empty page":    {offset, `{"items":[],"has_more":true}`, "[]", "/l?o=0", "has_more"},
		"an unused link":   {cursor, `{"items":[1]}|</x>; rel=next`, "[1]", "/l", "Link header"},
		"another origin":   {link, `{"items":[1]}|<https://other.invalid/l?secret>; rel=next`, "[1]", "/l", "cannot be followed"},
		"a malformed link": {link, `{"items":[1]}|</%zz?secret>; rel=next`, "[1]", "/l", "malformed"},
		"an odd cursor":    {cursor, `{"items":[1],"meta":{"next":{"a":1}}}`, "[1]", "/l", "not a string or a number"},
		"a cursor again":   {cursor, `{"items":[],"meta":{"next":"a"}}`, "[]", "/l /l?c=a", "a second time"},
		"a link again":     {link, `{"items":[]}|</x>; rel=next`, "[]", "/l /x", "a second time"},
		"a page again":     {page, "{\"items\":[1],\"n\":1}\n{\"items\":[2]}\n{\"items\":[1],\"n\":3}", "[1 2]", "/l?p=1 /l?p=2 /l?p=3", "a page came a second time"},
	} {
		t.Run(name, func(t *testing.T) {
			client, asked := serveListing(t, strings.Split(c.answers, "\n")...)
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
		{}:                    "/a%2Fb/l?p=7&z=1&p=8&q=x /a%2Fb/l?p=2&q=x",
		harborkit.ByPage("p"): "/a%2Fb/l?z=1&p=1&q=x /a%2Fb/l?z=1&p=2&q=x",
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
