package listing

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// describe lists the signs of a response with two items, given its other fields or one header.
func describe(t *testing.T, given string) string {
	r := Response{Path: "/v1/widgets", Header: http.Header{}, Items: 2}
	if name, value, _ := strings.Cut(given, ": "); given[0] != '{' {
		r.Header.Set(name, value)
	} else if err := json.Unmarshal([]byte(given), &r.Fields); err != nil {
		t.Fatal(err)
	}
	s := ReadSigns(r)
	var found []string
	add := func(name string, is bool) {
		if is {
			found = append(found, name)
		}
	}
	add("more", s.More.Found())
	add("next", s.Next.Found())
	add("link "+s.Link.Value, s.Link.Found())
	add("cursor", s.Cursor.Found())
	add("full", s.Full.Found())
	add("last link", s.LastLink.Found())
	add("last", s.Last)
	add("no next", s.NoNext)
	add(fmt.Sprint("total ", s.Total.N), s.Total.Found())
	add(fmt.Sprint("pages ", s.Pages.N), s.Pages.Found())
	return strings.Join(found, ", ")
}

func TestSignsAreKnownByTheirWords(t *testing.T) {
	for want, responses := range map[string][]string{
		"more": {
			`{"pageInfo":{"hasNextPage":true}}`, `{"has_more":1}`, `{"more_widgets":"yes"}`, `{"isLast":false}`, `{"done":false}`, `{"no_more":false}`,
			`{"IsTruncated":true}`, `{"remaining_count":3}`, `{"current_page":1,"last_page":2}`, `X-Pagination: {"HasNext":true}`,
			`{"more_items_in_collection":true}`, `{"can_load_more":true}`, `{"hasAdditionalPages":true}`, `{"incomplete_results":true}`, `{"eof":false}`,
		},
		"last": {`{"has_more":"False"}`, `{"has_more":"no"}`, `{"last":true}`, `{"no_more":true}`, `{"next":false}`, `{"meta":{"page":2,"lastPage":2}}`},
		"next": {
			`{"next_max_id":7}`, `{"paging":{"next":{"after":"a"}}}`, `{"continue":"a"}`, `X-Next-Page: 2`, `X-Ms-Continuation: a`,
			`{"next_starting_after":"a"}`, `{"next_stream_position":7}`, `{"nextPageState":"a"}`, `{"next_before":7}`, `{"next_cursor":"no"}`, `Next-Range: id ..`,
		},
		"next, link /w?p=2": {
			`{"@odata.nextLink":"/w?p=2"}`, `{"hydra:view":{"hydra:next":"/w?p=2"}}`, `{"nextRecordsUrl":"/w?p=2"}`, `{"next_page":{"uri":"/w?p=2"}}`,
		},
		"no next": {`{"next":{"href":null}}`, `{"next_cursor_str":"0"}`, `{"next_offset":-1}`, `{"links":[{"rel":"next","href":""}]}`, `X-Next-Page: `},
		"cursor":  {`{"data":{"after":"a"}}`, `{"offset":"itr1"}`, `{"LastEvaluatedKey":{"id":1}}`, `{"_scroll_id":"a"}`, `{"page_token":"a"}`},
		"total 5": {
			`{"total":"5"}`, `{"totalSize":5.0}`, `{"nbHits":5}`, `{"hits":{"total":{"value":5}}}`, `{"count":2,"total":5}`, `{"widget_count":5}`,
			`X-WP-Total: 5`, `Content-Range: items 0-1/5`, `{"totalDocs":5}`, `{"estimatedTotalHits":5}`, `{"overall_count":5}`,
			`{"search":{"total":5}}`, `{"count":2,"search":{"total":5}}`, `{"total":5,"clicks":{"total":99}}`, `{"a":{"total":99},"meta":{"total":5}}`,
		},
		"full": {`{"page":1,"per_page":2}`, `{"limit":2,"offset":0}`, `{"meta":{"pageSize":"2"}}`, `{"page":0,"size":2}`, `{"maxResults":2}`, `X-Per-Page: 2`},
		"last link": {
			`Link: </w?page=3>; rel=last`, `Link: </w?page=0>; rel=first, </w?page=1>; rel=last`, `Link: </w?before=end>; rel=last`,
			`{"links":{"last":"/w?page[offset]=40"}}`, `{"_links":{"last":{"href":"/w?page=2"}}}`,
		},
		"total 1234": {`{"total":"1,234"}`},
		"pages 3":    {`{"pages":{"total":3}}`, `{"number_of_pages":3}`, `{"last_page":3}`, `X-Total-Pages: 3`},
		"": {
			`{"total_clicks":9,"page_size":9,"per_page":9,"offset":9,"total":9.5,"next_billing_date":"May","nextSyncToken":"a","has_previous":true}`,
			`{"included":[{"id":1,"count":9,"next":"/x"}],"rate_limit":{"remaining":9},"job":{"done":true},"truncated":false,"has_more":null}`,
			`{"rate_limit":{"total":600},"meta":{"quota":{"count":9,"next":"May"}}}`, `{"incomplete_results":false}`,
			`{"size":2,"owner":{"limit":2},"workspace":{"max_pages":10},"plan":{"total":9},"last":"Smith"}`, `X-RateLimit-Limit: 2`,
			`Link: </w>; rel=first, </w?page=1>; rel=last`, `Link: </w?c=a>; rel=first, </w?c=a>; rel=last`, `{"links":{"last":"/w?offset=0"}}`,
			`X-RateLimit-Remaining: 9`, `Retry-After: 9`, `X-Request-Count: 9`, `Content-Range: bytes 0-1/9`,
		},
	} {
		for _, response := range responses {
			if got := describe(t, response); got != want {
				t.Errorf("%s has the signs %q, want %q", response, got, want)
			}
		}
	}
}
