package pgtest

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit/store"
	"github.com/harborkit/harborkit/store/storetest"
)

func TestABridgeServesABubble(t *testing.T) {
	bridge := Start(t).Bridge(t)
	synctest.Test(t, func(t *testing.T) {
		must(t, storetest.CheckState(t.Context(), bridge.NewState()))
	})
	synctest.Test(t, func(t *testing.T) {
		state := bridge.NewState()
		dead, err := state.Lock(t.Context(), "turn", "a")
		must(t, err)
		time.Sleep(time.Hour)
		must(t, dead.Check())
		killed := time.Now()
		Kill(dead)
		if _, err := dead.Append(t.Context(), "k", []byte("v")); !errors.Is(err, store.ErrTurnLost) {
			t.Errorf("a killed turn's Append gave %v", err)
		}
		time.Sleep(time.Hour)
		for scope, want := range map[string]time.Time{"": killed, "a": killed, "b": {}} {
			successor, err := state.Lock(t.Context(), "turn", scope)
			must(t, err)
			Kill(dead)
			must(t, successor.Check())
			if got := successor.Abandoned(); !got.Equal(want) {
				t.Errorf("the scope %q: abandoned at %v, want %v", scope, got, want)
			}
			successor.Unlock()
		}
	})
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
	defer func(was string) { debianPrograms = was }(debianPrograms)
	debianPrograms = ""
	for required, want := range map[string]string{"": "skip: ", "1": "fail: "} {
		t.Setenv(requireVar, required)
		v := &verdict{TB: t}
		var wg sync.WaitGroup
		wg.Go(func() { Start(v) })
		wg.Wait()
		if !strings.HasPrefix(v.text, want) || !strings.Contains(v.text, "initdb") {
			t.Errorf("with %s=%q: got %q, want %q and the cause", requireVar, required, v.text, want)
		}
	}
}
