package listing

import (
	"encoding/json"
	"testing"
)

func FuzzPageLinksAreStringsOfTheBodyInOrder(f *testing.F) {
	for _, seed := range []string{
		`{"items":[1,true,{"a":[null]}],"next":"a\"b\\"}`, ` {"links":[{"rel":"next","href":"a"}],"prev":{"url":"b"},"n":1} `, `{"a":[]`, `{}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		end := 0
		for _, link := range PageLinks(body) {
			var text string
			if link.Start < end || json.Unmarshal(body[link.Start:link.End], &text) != nil || text != link.URL {
				t.Errorf("%+v is not in its place in %s", link, body)
			}
			end = link.End
		}
	})
}
