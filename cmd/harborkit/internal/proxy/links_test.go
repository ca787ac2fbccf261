package proxy

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

func TestLinksLeadToTheProxy(t *testing.T) {
	const local = "http://127.0.0.1:8787"
	withRig(t, "in headers", setup{options: []harborkit.Option{harborkit.WithBaseURL("https://gateway.test/api")}}, func(r *rig) {
		for link, want := range map[string]string{
			"https://gateway.test/api/a%2Fb?c=1,2#d": local + "/a%2Fb?c=1,2#d",
			"HTTPS://Gateway.test:443/api?c":         local + "?c",
			"http://gateway.test/api/a":              local + "/a",
			"//gateway.test/api/a":                   local + "/a",
			"/api/a":                                 local + "/a",
			"?page=2":                                "", "a": "", "https://gateway.test/apiary": "", "https://gateway.test:8443/api/a": "",
			"https://gateway.test.example/api/a": "", "https://gateway.test@other.test/api/a": "", "https://other.test/?to=https://gateway.test/api/a": "",
		} {
			want = cmp.Or(want, link)
			const links = `<%s>; rel="next"; title="a, <https://gateway.test/api>", <%[1]s>; rel=last`
			r.files.Inject(fake.Fault{Header: http.Header{"Location": {link}, "Link": {fmt.Sprintf(links, link)}}})
			got := r.call("POST /tool", "", "Authorization", "", "X-Api-Key", r.apiKey).is(200, "")
			r.equal("Location", got.header.Get("Location"), want)
			r.equal("Link", got.header.Get("Link"), fmt.Sprintf(links, want))
		}
	})
	// In these bodies LINK is to be replaced, and KEPT is not.
	for _, text := range []string{
		`{"items": [{"url": "KEPT", "next": "KEPT", "n": 1.10}],  "next" : "LINK", "docs": "KEPT"}`,
		`{"links": {"prev": "LINK", "next": {"href": "LINK"}}, "data": []}`,
		`{"results": ["KEPT"], "@odata.nextLink": "LINK", "meta": {"next_page_url": "LINK"}}`,
		`{"links": [{"href": "LINK", "rel": "next"}, {"rel": "help", "href": "KEPT"}, {"id": 1, "rel": "next", "url": "KEPT"}]}`,
		`{"id": "list_1", "items": [{"id": 1, "next": "KEPT"}], "next": "LINK"}`,
		`{"id": 1, "tags": [], "next_url": "KEPT"}`, `{"next": "KEPT"}`, `{"items": [], "next": "KEPT"`, `["KEPT"]`,
	} {
		withRig(t, "in a listing", setup{options: []harborkit.Option{harborkit.WithBaseURL("https://service.test")}}, func(r *rig) {
			const link = `https:\/\/service.test\/things?a=1\u0026b=2`
			r.harbor.Handle("/things", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Digest", "sha-256=:AA==:")
				fmt.Fprint(w, strings.NewReplacer("LINK", link, "KEPT", link).Replace(text))
			}))
			req := r.request("GET /things", "")
			req.Host = "localhost:8787"
			req.URL.Opaque = "/things"
			got := r.do(req).is(200, "")
			r.equal("the body", got.text, strings.NewReplacer("LINK", "http://localhost:8787/things?a=1&b=2", "KEPT", link).Replace(text))
			r.equal("it has lost its digest", got.header.Get("Content-Digest") == "", strings.Contains(text, "LINK"))
		})
	}
}

func TestADecompressedBodyHasNoDigestAndAWeakTag(t *testing.T) {
	for _, tc := range []struct {
		compressed        bool
		tag, want, digest string
	}{{true, `"1"`, `W/"1"`, ""}, {true, `W/"1"`, `W/"1"`, ""}, {false, `"1"`, `"1"`, "sha-256=:AA==:"}} {
		withRig(t, fmt.Sprint(tc), setup{}, func(r *rig) {
			r.harbor.Handle("/thing", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if req.Method == http.MethodPut && req.Header.Get("If-Match") != `W/"other", `+tc.tag {
					w.WriteHeader(http.StatusPreconditionFailed)
					return
				}
				w.Header().Set("ETag", tc.tag)
				w.Header().Set("Content-Digest", "sha-256=:AA==:")
				if !tc.compressed {
					fmt.Fprint(w, "text")
					return
				}
				w.Header().Set("Content-Encoding", "gzip")
				zipped := gzip.NewWriter(w)
				fmt.Fprint(zipped, "text")
				r.must(zipped.Close())
			}))
			got := r.call("GET /thing", "").is(200, "")
			r.equal("the body", got.text, "text")
			r.equal("ETag", got.header.Get("ETag"), tc.want)
			r.equal("Content-Digest", got.header.Get("Content-Digest"), tc.digest)
			r.call("PUT /thing", "", "If-Match", `W/"other", `+tc.want).is(200, "")
		})
	}
}
