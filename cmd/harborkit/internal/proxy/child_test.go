package proxy

import (
	"net/netip"
	"runtime"
	"testing"
)

func TestNoProxyKeepsWhatWasThere(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the two names are one variable")
	}
	p := New(netip.MustParseAddrPort("127.0.0.1:8787"), Config{})
	for _, tc := range []struct{ upper, lower, want string }{
		{"", "", "127.0.0.1 127.0.0.1"},
		{"a.test", "", "a.test,127.0.0.1 a.test,127.0.0.1"},
		{"", "b.test", "b.test,127.0.0.1 b.test,127.0.0.1"},
		{"a.test", "127.0.0.10", "a.test,127.0.0.1 127.0.0.10,127.0.0.1"},
		{"*", "127.0.0.1,b.test", "* 127.0.0.1,b.test"},
	} {
		t.Setenv("NO_PROXY", tc.upper)
		t.Setenv("no_proxy", tc.lower)
		if got := p.NoProxy(); got["NO_PROXY"]+" "+got["no_proxy"] != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}
