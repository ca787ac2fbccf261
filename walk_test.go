package harborkit_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
)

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
		_, err := drain(harborkit.All[harborkit.Page](t.Context(), server, "/l", harborkit.ByPage("p").IDField("ref")))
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
		_, err := drain(harborkit.All[int](ctx, client, "/l", tc.paging))
		if want := (listing.Report{Responses: 2, Numbered: tc.numbered}); err != nil || len(reports) != 1 || reports[0] != want {
			t.Errorf("%s: got %+v, %v; want %+v", name, reports, err, want)
		}
	}
}
