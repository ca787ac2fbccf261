package proxy

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/harborkit/harborkit/fake"
)

func key(id, secret string) string { return fmt.Sprintf(`{"key_id":%q,"key_secret":%q}`, id, secret) }

func TestAScriptNeedsOnlyTheNewVariables(t *testing.T) {
	withRig(t, "8 callers that never retry make 1,500 calls", setup{}, func(r *rig) {
		time.Sleep(17 * time.Second)
		start := time.Now()
		v := r.Variables()
		var callers sync.WaitGroup
		for caller := range 8 {
			callers.Go(func() {
				grant := r.call("POST /v1/token", key(v["LH_KEY_ID"], v["LH_KEY_SECRET"]), "Authorization", "").is(200, "")
				r.equal("expires_in", grant.ExpiresIn, 900)
				for n := caller; n < 1500; n += 8 {
					r.call("POST /records", "{}", "Authorization", "Bearer "+grant.Token).is(201, "")
				}
			})
		}
		callers.Wait()
		r.equal("the records", len(r.records.Records()), 1500)
		r.equal("the service's counts", r.harbor.Stats(), fake.Stats{Requests: 1501, Exchanges: 1})
		if took := time.Since(start); took > 110*time.Second { // The third minute starts after 103 s.
			r.Errorf("it took %v", took)
		}
	})
	withRig(t, "the credential picks the service", setup{}, func(r *rig) {
		r.useTool().is(200, "")
		r.call("POST /api/tool", "", "X-Api-Key", r.apiKey).is(200, "")
		r.call("GET /v1/pages", "", "X-Api-Key", r.apiKey).is(200, "")
		r.equal("requests to FreeFileTools", r.files.Stats().Requests, 2)
	})
	withRig(t, "the variables are new at each start, and only for what is served", setup{}, func(r *rig) {
		again := New(r.addr, r.cfg).Variables()
		for _, name := range []string{"LH_KEY_ID", "LH_KEY_SECRET", "FFT_API_KEY"} {
			if again[name] == r.Variables()[name] {
				r.Errorf("%s is %q twice", name, again[name])
			}
		}
		r.equal("variables", len(New(r.addr, Config{FreeFileTools: r.cfg.FreeFileTools}).Variables()), 2)
		r.equal("variables", len(New(r.addr, Config{LinkHarbor: r.cfg.LinkHarbor}).Variables()), 3)
	})
}

func TestStrangersReachNoService(t *testing.T) {
	withRig(t, "without the local credential", setup{}, func(r *rig) {
		for _, credential := range []string{"", "Bearer", "Bearer wrong", "Basic " + r.token, "Bearer " + r.keySecret, "Bearer " + r.apiKey} {
			r.call("GET /v1/pages", "", "Authorization", credential).is(401, "proxy_unauthorized")
		}
		r.call("POST /api/tool", "", "Authorization", "", "X-Api-Key", fake.APIKey).is(401, "proxy_unauthorized")
		for _, content := range []string{"", "{}", key(r.keyID, "wrong"), key("wrong", r.keySecret), key(fake.KeyID, fake.KeySecret)} {
			r.call("POST /v1/token", content).is(401, "proxy_unauthorized")
		}
		r.equal("requests", r.requests(), 0)
	})
	withRig(t, "from a web page", setup{}, func(r *rig) {
		for _, origin := range []string{"https://page.test", "null", r.URL()} {
			r.call("GET /v1/pages", "", "Origin", origin).is(403, "proxy_forbidden")
			r.call("POST /v1/token", key(r.keyID, r.keySecret), "Origin", origin).is(403, "proxy_forbidden")
		}
		withHost := func(host string) reply {
			req := r.request("GET /", "")
			req.Host = host
			req.URL.Opaque = ""
			req.URL.Path = "/v1/pages"
			return r.do(req)
		}
		for _, host := range []string{"page.test:8787", "localhost.page.test:8787", "127.0.0.1:8788", "127.0.0.1"} {
			withHost(host).is(403, "proxy_forbidden")
		}
		r.equal("requests", r.requests(), 0)
		withHost("LocalHost:8787").is(200, "")
	})
}

func TestNoSpellingOfTheTokenPathIsForwarded(t *testing.T) {
	withRig(t, "by any method", setup{}, func(r *rig) {
		for _, path := range []string{
			"/v1/token", "/v1/token/", "/v1/token?a=1", "//v1//token", "/V1/Token", "/v1/%74oken", "/v1%2Ftoken", "/v1/%2574oken",
			"/v1/./token", "/v1/x/../token", "/v1/token/x/..", "/v1/x%2F..%2Ftoken", "/v1%5Ctoken", "/v1;a/token;b", "/v1/x/..;/token",
			"/v1/token.json", "/v1/token.", "/v1/token%20", "/v1/token%00", "/v1/token%3Fa", "/v1/token%3Fa/b",
		} {
			r.call("POST "+path, key("wrong", "wrong")).is(401, "proxy_unauthorized")
			r.call("post "+path, key("wrong", "wrong")).is(400, "proxy_bad_request")
			r.call("GET "+path, "", "Authorization", "", "X-Api-Key", r.apiKey).is(400, "proxy_bad_request")
		}
		r.equal("requests", r.requests(), 0)
	})
	withRig(t, "but its neighbours are", setup{}, func(r *rig) {
		r.harbor.Handle("/", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		for _, path := range []string{"/v1/tokens", "/v1/token/usage", "/v1/links/token", "/v1/pages?path=/v1/token"} {
			r.call("POST "+path, "").is(200, "")
		}
	})
}
