package harborkit_test

import (
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

func TestConstructionNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		id, secret string
		opt        harborkit.Option
		want       string
	}{
		{" ", "secret", harborkit.WithJitter(0), "key id is empty"},
		{"id", "\n", harborkit.WithJitter(0), "key secret is empty"},
		{"id", "a\nb", harborkit.WithJitter(0), "line break"},
		{"id", "secret", nil, "option is nil"},
		{"id", "secret", harborkit.WithBaseURL(""), "base URL is empty"},
		{"id", "secret", harborkit.WithBaseURL("service.test"), "https://"},
		{"id", "secret", harborkit.WithBaseURL("http://service.test"), "plain http"},
		{"id", "secret", harborkit.WithBaseURL("https://u:hunter22@service.test"), "user name"},
		{"id", "secret", harborkit.WithHTTPClient(nil), "WithHTTPClient"},
		{"id", "secret", harborkit.WithMaxRetries(-1), "WithMaxRetries"},
		{"id", "secret", harborkit.WithBackoff(time.Minute, time.Second), "WithBackoff"},
		{"id", "secret", harborkit.WithJitter(-1), "WithJitter"},
		{"id", "secret", harborkit.WithMaxWait(-1), "WithMaxWait"},
		{"id", "secret", harborkit.WithTimeout(0), "WithTimeout"},
		{"id", "secret", harborkit.WithMaxResponseBytes(0), "WithMaxResponseBytes"},
		{"id", "secret", harborkit.WithSlowdownThreshold(math.NaN()), "WithSlowdownThreshold"},
		{"id", "secret", harborkit.WithReserve(600), "WithReserve"},
		{"id", "secret", harborkit.WithStore(nil), "WithStore"},
		{"id", "secret", harborkit.WithBudgetName(" "), "WithBudgetName"},
		{"id", "secret", harborkit.WithLogger(nil), "WithLogger"},
		{"id", "secret", harborkit.WithHook(nil), "WithHook"},
	} {
		_, err := harborkit.NewLinkHarbor(tc.id, tc.secret, tc.opt)
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("got %v, want an error about %q", err, tc.want)
		}
	}
	if _, err := harborkit.NewClient(harborkit.Service{BaseURL: "https://service.test"}); err == nil {
		t.Error("a service without a credential was accepted")
	}
}

func TestConstructionFromTheEnvironment(t *testing.T) {
	t.Setenv("LH_KEY_ID", " my-id\r\n")
	t.Setenv("LH_KEY_SECRET", "")
	t.Setenv("LH_BASE_URL", "http://127.0.0.1:1/prefix/")
	if _, err := harborkit.NewLinkHarborFromEnv(); err == nil || !strings.Contains(err.Error(), "LH_KEY_SECRET") {
		t.Errorf("got %v, want it to name LH_KEY_SECRET", err)
	}

	t.Setenv("LH_KEY_SECRET", "\tmy-secret ")
	s := rig.NewScript(rig.Reply(200, `{"token":"t"}`), rig.Okay)
	lh, err := harborkit.NewLinkHarborFromEnv(harborkit.WithHTTPClient(&http.Client{Transport: s}))
	expect.NoError(t, err)
	expect.NoError(t, rig.Get(t.Context(), lh))
	expect.Equal(t, "exchange URL", s.Requests[0].URL.String(), "http://127.0.0.1:1/prefix/v1/token")
	expect.Equal(t, "exchange's Authorization", s.Requests[0].Header.Get("Authorization"), "")
	expect.Equal(t, "exchange body", bodyOf(t, s.Requests[0]), `{"key_id":"my-id","key_secret":"my-secret"}`)
	expect.Equal(t, "Authorization", s.Requests[1].Header.Get("Authorization"), "Bearer t")
}

// Journals are bound to this value, so it must never change.
func TestIdentityIsPinned(t *testing.T) {
	t.Parallel()
	expect.Equal(t, "identity", rig.Connect(t, rig.NewScript()).Identity(), "95f4a12c788b82583a8e65e9f1230e13")
}

func TestNewLinkHarborHonoursTheBaseURLVariable(t *testing.T) {
	t.Setenv("LH_BASE_URL", "http://127.0.0.1:1")
	lh, err := harborkit.NewLinkHarbor("id", "secret")
	expect.NoError(t, err)
	expect.Equal(t, "base URL", lh.BaseURL(), "http://127.0.0.1:1")
	expect.Equal(t, "base URL with the option", rig.Connect(t, rig.NewScript()).BaseURL(), load.BaseURL)
}
