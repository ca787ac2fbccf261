package route

import (
	"net/url"
	"strings"
	"testing"
)

var base = &url.URL{Scheme: "https", Host: "service.test", Path: "/api"}

func TestResolve(t *testing.T) {
	for path, want := range map[string]string{
		"":                                "https://service.test/api",
		"v1/x/":                           "https://service.test/api/v1/x/",
		"/a%2Fb c/é?q=a b&r=%26":          "https://service.test/api/a%2Fb%20c/%C3%A9?q=a%20b&r=%26",
		"https://SERVICE.test/api/x?p=2":  "https://service.test/api/x?p=2",
		"/@elsewhere.test":                "https://service.test/api/@elsewhere.test",
		`\\elsewhere.test`:                "https://service.test/api/%5C%5Celsewhere.test",
		"http://service.test/x":           "",
		"https://service.test:8443/x":     "",
		"https://user@service.test/x":     "",
		"https://service.test.other.test": "",
		"/a/../b":                         "",
		"/a#b":                            "",
		"/100%":                           "",
	} {
		got := ""
		if u, err := Resolve(base, path, nil); err == nil {
			got = u.String()
		}
		if got != want {
			t.Errorf("Resolve(%q) = %q, want %q", path, got, want)
		}
	}
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	for raw, ok := range map[string]bool{
		"http://localhost:1": true, "http://127.0.0.2": true, "http://[::1]:1/": true,
		"http://localhost.service.test": false, "http://127.0.0.1.service.test": false,
	} {
		if _, err := ParseBase(raw); (err == nil) != ok {
			t.Errorf("ParseBase(%q): %v", raw, err)
		}
	}
}

func FuzzResolve(f *testing.F) {
	for _, seed := range []string{"/v1/pages?a=b", "//x", "https:x", "///x", "%2e%2e/x", "a b?c d", "*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		u, err := Resolve(base, path, nil)
		if err != nil {
			return
		}
		again, err := url.Parse(u.String())
		target := u.RequestURI()
		if err != nil || again.Scheme != base.Scheme || again.Host != base.Host || len(target) > MaxTarget || strings.ContainsAny(target, " \r\n#") {
			t.Errorf("Resolve(%q) = %q (%v)", path, u, err)
		}
	})
}
