package fake_test

import (
	"errors"
	"fmt"
	"strings"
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

func TestNestedCollectionKeepsParentsApart(t *testing.T) {
	lh, c := workspace(t, fake.LinkHarborConfig{})
	links := lh.Collection("/pages/{id}/links")
	links.SetRules(fake.Rules{Unique: []string{"slug"}, Max: 1})
	if links.Seed(struct{}{}) == nil {
		t.Error("a record with no parent was seeded")
	}
	equal(t, "error", links.Under("a/b").Seed(fake.Record{"slug": "shop"}), nil)
	c.do("GET /pages/c/links", "").want(200, "items=[]")
	c.do("GET /pages/c/links/rec_1", "").want(404)
	c.do("DELETE /pages/c/links/rec_1", "").want(404)
	c.do("POST /pages/c/links", `{"slug":"shop"}`).want(201, "id=rec_2")
	c.do("GET /pages/a%2Fb/links", "").want(200, `items=[{"id":"rec_1","slug":"shop"}]`)
	equal(t, "under one parent", len(links.Under("c").Records()), 1)
	equal(t, "under all", len(links.Records()), 2)
}

func TestCollectionRules(t *testing.T) {
	lh, c := workspace(t, fake.LinkHarborConfig{})
	links := lh.Collection("/links")
	links.SetRules(fake.Rules{FirstID: 1<<53 + 1, Unique: []string{"slug"}, ReadOnly: []string{"clicks"}, Max: 3})
	const first = "/links/9007199254740993"

	equal(t, "created", c.do("POST /links", `{"slug":"a"}`).want(201).body, `{"id":9007199254740993,"slug":"a"}`)
	c.do("POST /links", `{"slug":"a"}`).want(409)
	c.do("POST /links", `{"clicks":0}`).want(422, "details.field=clicks")
	c.do("POST /links", `{"slug":null}`).want(201)
	c.do("POST /links", `{"slug":null}`).want(201, "id=9007199254740995")
	c.do("POST /links", `{"slug":"b"}`).want(403)
	c.do("PATCH /links/9007199254740994", `{"slug":"a"}`).want(409)

	equal(t, "error", links.Edit("9007199254740993", fake.Record{"clicks": 7, "title": "A"}), nil)
	c.do("PATCH "+first, `{"clicks":7}`).want(422)
	c.do("PUT "+first, `{"slug":"a"}`).want(200, "clicks=7", "title=")
	equal(t, "error", links.Remove("9007199254740993"), nil)
	c.do("GET "+first, "").want(404)
	if links.Edit("9007199254740993", nil) == nil {
		t.Error("a removed record was edited")
	}
}

func TestCheckRefusesRewritesAndMovesOthers(t *testing.T) {
	lh, c := workspace(t, fake.LinkHarborConfig{})
	links := lh.Collection("/links")
	links.SetRules(fake.Rules{Unique: []string{"slug"}, Check: func(record, old fake.Record) error {
		slug, ok := record["slug"].(string)
		if !ok {
			return errors.New("it needs a slug")
		}
		record["slug"] = strings.ToLower(slug)
		delete(record, "titel")
		if old != nil && record["position"] != old["position"] {
			return errors.Join(links.Edit("rec_1", fake.Record{"position": old["position"]}), links.Edit("rec_2", fake.Record{"clicks": 1}))
		}
		return nil
	}})
	c.do("POST /links", `{}`).want(422, "error=validation_failed", "message=it needs a slug")
	c.do("POST /links", `{"slug":"Shop","titel":"x","position":1}`).want(201, "slug=shop", "titel=")
	c.do("POST /links", `{"slug":"SHOP"}`).want(409)
	c.do("POST /links", `{"slug":"blog","position":2,"n":12345678901234567890}`).want(201)
	c.do("PATCH /links/rec_2", `{"position":1}`).want(200)
	equal(t, "records", fmt.Sprintf("%s", links.Records()),
		`[{"id":"rec_1","position":2,"slug":"shop"} {"clicks":1,"id":"rec_2","n":12345678901234567890,"position":1,"slug":"blog"}]`)
}
