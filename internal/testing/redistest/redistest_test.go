package redistest

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestRestartKeepsTheAddressAndLosesTheData(t *testing.T) {
	s := Start(t)
	client := s.Client()
	if err := client.Set(t.Context(), "k", "v", 0).Err(); err != nil {
		t.Fatal(err)
	}
	s.Restart()
	if n, err := client.DBSize(t.Context()).Result(); n != 0 || err != nil {
		t.Errorf("got %d keys, %v", n, err)
	}
}

// A verdict is a test that only notes how it ended.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Skipf(format string, args ...any)  { v.end("skip: " + fmt.Sprintf(format, args...)) }
func (v *verdict) Fatalf(format string, args ...any) { v.end("fail: " + fmt.Sprintf(format, args...)) }

func (v *verdict) end(text string) {
	v.text = text
	runtime.Goexit()
}

func TestAMissingServerSkipsUnlessRequired(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for required, want := range map[string]string{"": "skip: ", "1": "fail: "} {
		t.Setenv(requireVar, required)
		v := &verdict{TB: t}
		var wg sync.WaitGroup
		wg.Go(func() { Start(v) })
		wg.Wait()
		if !strings.HasPrefix(v.text, want) || !strings.Contains(v.text, "redis-server") {
			t.Errorf("with %s=%q: got %q, want %q and the cause", requireVar, required, v.text, want)
		}
	}
}
