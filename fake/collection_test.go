package fake_test

import (
	"fmt"
	"testing"

	"github.com/harborkit/harborkit/fake"
)

func TestCollectionCreatesUpdatesAndDeletes(t *testing.T) {
	lh, c := workspace(t, fake.LinkHarborConfig{})
	lh.Collection("/things/")
	c.do("GET /things", "").want(200, "items=[]", "X-RateLimit-Remaining: 599")
	c.do("POST /things", `{"n":12345678901234567890123,"a":1.10}`).want(201, "id=rec_1")
	c.do("PATCH /things/rec_1", `{"b":2,"id":"other"}`).want(200, "id=rec_1")
	c.do("GET /things/rec_1", "").want(200, "n=12345678901234567890123", "a=1.10", "b=2")
	c.do("PUT /things/rec_1", `{"c":3}`).want(200)
	c.do("GET /things", "").want(200, `items=[{"c":3,"id":"rec_1"}]`)

	c.do("POST /things", `[]`).want(400)
	c.do("PUT /things/rec_1", `null`).want(400)
	c.do("DELETE /things/rec_1", `{"force":true}`).want(422, "error=validation_failed")
	c.do("DELETE /things/rec_1", `{}`).want(204)
	c.do("DELETE /things/rec_1", "").want(404)
	c.do("PUT /things/rec_1", `{}`).want(404)
}

func TestCollectionShowsDoubles(t *testing.T) {
	lh, c := workspace(t, fake.LinkHarborConfig{})
	things := lh.Collection("/things")
	if things.Seed(map[string]int{"lost": 1}, 7) == nil {
		t.Error("a number was seeded as a record")
	}
	equal(t, "error", things.Seed(map[string]string{"id": "rec_2"}), nil)
	for _, body := range []string{`{}`, `{}`, `{"id":7,"n":1}`, `{"id":7,"n":2}`, `{"id":"a/b"}`} {
		c.do("POST /things", body).want(201)
	}
	equal(t, "records", fmt.Sprintf("%s", things.Records()),
		`[{"id":"rec_2"} {"id":"rec_3"} {"id":"rec_4"} {"id":7,"n":1} {"id":7,"n":2} {"id":"a/b"}]`)
	c.do("GET /things/a%2Fb", "").want(200)
	c.do("DELETE /things/7", "").want(204)
	c.do("GET /things/7", "").want(200, "n=2")
}

func TestCollectionIsPagedInEachStyle(t *testing.T) {
	lh, c := workspace(t, fake.LinkHarborConfig{})
	things := lh.Collection("/things")
	equal(t, "error", things.Seed(struct{}{}, struct{}{}, struct{}{}), nil)
	const first, last = `items=[{"id":"rec_1"},{"id":"rec_2"}]`, `items=[{"id":"rec_3"}]`

	things.Paginate(2, fake.PageByNumber)
	c.do("GET /things?offset=2", "").want(200, first, "has_more=true")
	c.do("GET /things?page=2", "").want(200, last, "has_more=false")
	c.do("GET /things?page=9223372036854775807", "").want(200, "items=[]")
	c.do("GET /things?page=0", "").want(400)

	things.Paginate(2, fake.PageByOffset)
	c.do("GET /things?offset=2", "").want(200, last, "total=3")
	c.do("GET /things?offset=x", "").want(400)

	things.Paginate(2, fake.PageByLink|fake.PageByCursor)
	c.do("GET /things?a=b", "").want(200, first, "next_cursor=2", `Link: </things?a=b&cursor=2>; rel="next"`)
	c.do("DELETE /things/rec_1", "").want(204)
	c.do("GET /things?cursor=2", "").want(200, last, "next_cursor=null", "Link: ")
}
