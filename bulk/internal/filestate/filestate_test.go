package filestate_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/filestate"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/shared"
	"github.com/harborkit/harborkit/store"
	"github.com/harborkit/harborkit/store/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lock(t *testing.T, s store.State, scope string) store.Turn {
	t.Helper()
	turn, err := s.Lock(t.Context(), "turn", scope)
	must(t, err)
	t.Cleanup(turn.Unlock)
	return turn
}

func wantBusy(t *testing.T, s store.State) {
	t.Helper()
	if _, err := s.Lock(t.Context(), "turn", ""); !errors.Is(err, store.ErrBusy) {
		t.Errorf("got %v, want ErrBusy", err)
	}
}

// anyName makes a path of any name of bytes, as the conformance test's are not all paths.
type anyName struct {
	store.State
	store.Turn
	dir string
}

func (a anyName) path(name string) string { return filepath.Join(a.dir, shared.Digest(name)) }

func (a anyName) Read(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	return a.State.Read(ctx, a.path(name), offset)
}

func (a anyName) Lock(ctx context.Context, name, scope string) (_ store.Turn, err error) {
	a.Turn, err = a.State.Lock(ctx, name, scope)
	return a, err
}

func (a anyName) Append(ctx context.Context, name string, data []byte) (int64, error) {
	return a.Turn.Append(ctx, a.path(name), data)
}

func (a anyName) Swap(ctx context.Context, name string, old, data []byte) (bool, error) {
	return a.Turn.Swap(ctx, a.path(name), old, data)
}

func TestItKeepsTheContractAndTheVirtualClock(t *testing.T) {
	for place, lockDir := range map[string]string{"a folder": t.TempDir(), "memory": ""} {
		t.Run(place, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, _ := harbortest.LinkHarbor(t)
				dir := t.TempDir()
				open := func() store.State { return anyName{State: filestate.For(client, lockDir), dir: dir} }
				began := time.Now()
				must(t, storetest.CheckState(t.Context(), open(), open()))
				if took := time.Since(began); took != 0 {
					t.Errorf("it took %v", took)
				}
			})
		})
	}
}

func TestEachFakeHasItsOwnTurns(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("HARBORKIT_CACHE_DIR", cache)
	first, server := harbortest.LinkHarbor(t)
	second, _ := harbortest.LinkHarbor(t)
	firstMock, _ := harbortest.MockLinkHarbor(t)
	secondMock, _ := harbortest.MockLinkHarbor(t)
	function := harbortest.LinkHarborFor(t, http.HandlerFunc(server.ServeHTTP))
	for _, client := range []harborkit.Doer{first, second, firstMock, secondMock, function} {
		lock(t, filestate.For(client, ""), "")
	}
	t.Run("another test's function", func(t *testing.T) {
		lock(t, filestate.For(harbortest.LinkHarborFor(t, http.HandlerFunc(server.ServeHTTP)), ""), "")
	})

	own, err := harborkit.NewLinkHarbor("id", "secret", harborkit.WithBaseURL(first.BaseURL()), harbortest.Connect(t, server))
	must(t, err)
	wantBusy(t, filestate.For(own, ""))
	wantBusy(t, filestate.For(harbortest.LinkHarborFor(t, server), ""))
	if files, _ := os.ReadDir(cache); len(files) > 0 {
		t.Errorf("the user's cache holds %v", files)
	}
}

// unwritable returns a path at which not even root can make a folder.
func unwritable(t *testing.T) string {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	return filepath.Join(file, "folder")
}

func TestWithNoCacheTheLocksAreInTheTemporaryFolder(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("HARBORKIT_CACHE_DIR", unwritable(t))
	t.Setenv("TMPDIR", temp)
	lock(t, filestate.For(nil, ""), "")
	wantBusy(t, filestate.For(nil, filepath.Join(os.TempDir(), fmt.Sprint("harborkit-locks-", os.Getuid()))))
}

func TestWithNoFolderTurnsAreInMemoryAndWriteNoFile(t *testing.T) {
	base := filepath.Join(t.TempDir(), "base")
	must(t, os.WriteFile(base, []byte("old"), 0o600))
	t.Setenv("HARBORKIT_CACHE_DIR", unwritable(t))
	t.Setenv("TMPDIR", unwritable(t))
	state := filestate.For(nil, "")
	turn := lock(t, state, "")
	wantBusy(t, filestate.For(nil, ""))
	if _, err := turn.Append(t.Context(), base, []byte("new")); err == nil || !strings.Contains(err.Error(), "HARBORKIT_CACHE_DIR") {
		t.Errorf("got %v, want a refusal with a remedy", err)
	}
	r, err := state.Read(t.Context(), base, 0)
	must(t, err)
	if got, err := io.ReadAll(r); string(got) != "old" || errors.Join(err, r.Close()) != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestANamedFolderThatCannotBeWrittenIsAnError(t *testing.T) {
	dir := unwritable(t)
	if _, err := filestate.For(nil, dir).Lock(t.Context(), "turn", ""); err == nil || !strings.Contains(err.Error(), filepath.Dir(dir)) {
		t.Errorf("got %v", err)
	}
}

func TestADamagedLedgerCountsAsEmpty(t *testing.T) {
	locks := t.TempDir()
	state := filestate.For(nil, locks)
	lock(t, state, "").Unlock()
	ledgers, _ := filepath.Glob(filepath.Join(locks, "*.json"))
	for _, damage := range []string{"", "\x00\x00", "null", `{"":null}`} {
		must(t, os.WriteFile(ledgers[0], []byte(damage), 0o600))
		turn := lock(t, state, "")
		wantBusy(t, state)
		turn.Unlock()
	}
}

const childVar = "HARBORKIT_TEST_CHILD"

// TestMain makes a child of the test binary, which takes a turn with a scope and counts in two files.
func TestMain(m *testing.M) {
	if os.Getenv(childVar) == "" {
		m.Run()
		return
	}
	if err := child(os.Args[1], os.Args[2]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

const counts = 30

func child(dir, scope string) error {
	ctx := context.Background()
	turn, err := filestate.For(nil, filepath.Join(dir, "locks")).Lock(ctx, "turn", scope)
	if err != nil {
		return err
	}
	for done := 0; done < counts; {
		old, _ := os.ReadFile(filepath.Join(dir, "swapped"))
		n, _ := strconv.Atoi(string(old))
		swapped, err := turn.Swap(ctx, filepath.Join(dir, "swapped"), old, []byte(strconv.Itoa(n+1)))
		if swapped {
			done++
			_, err = turn.Append(ctx, filepath.Join(dir, "appended"), []byte("x"))
		}
		if err != nil {
			return err
		}
	}
	fmt.Println("done")
	_, _ = io.Copy(io.Discard, os.Stdin) // It waits to be killed.
	turn.Unlock()
	return nil
}

// startChild returns a function that waits until the child has counted, and one that kills it.
func startChild(t *testing.T, dir, scope string) (await, kill func()) {
	cmd := exec.Command(os.Args[0], dir, scope)
	cmd.Env = append(os.Environ(), childVar+"=1")
	_, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	return func() {
		if line, _ := bufio.NewReader(out).ReadString('\n'); line != "done\n" {
			t.Fatalf("the child said %q", line)
		}
	}, kill
}

func TestProcessesLoseNoWrite(t *testing.T) {
	dir := t.TempDir()
	first, _ := startChild(t, dir, "a")
	second, _ := startChild(t, dir, "b")
	first()
	second()
	swapped, _ := os.ReadFile(filepath.Join(dir, "swapped"))
	appended, _ := os.ReadFile(filepath.Join(dir, "appended"))
	if string(swapped) != strconv.Itoa(2*counts) || len(appended) != 2*counts {
		t.Errorf("got %s swaps and %d appends, want %d of each", swapped, len(appended), 2*counts)
	}
}

func TestAKilledTurnIsFreeAndAbandoned(t *testing.T) {
	dir := t.TempDir()
	state := filestate.For(nil, filepath.Join(dir, "locks"))
	await, kill := startChild(t, dir, "a")
	await()
	wantBusy(t, state)
	killed := time.Now()
	kill()

	other := lock(t, state, "b")
	if at := other.Abandoned(); !at.IsZero() {
		t.Errorf("a turn that is no rival found one abandoned at %v", at)
	}
	other.Unlock()
	successor := lock(t, state, "")
	at := successor.Abandoned()
	if at.Before(killed) || at.After(time.Now()) {
		t.Errorf("killed at %v, and abandoned at %v", killed, at)
	}
	successor.Unlock()
	if later := lock(t, state, "a").Abandoned(); !later.Equal(at) {
		t.Errorf("the next turn got %v, want %v", later, at)
	}
}

func TestATurnThatDiedLongAgoWasAbandonedThen(t *testing.T) {
	dir := t.TempDir()
	await, kill := startChild(t, dir, "a")
	await()
	kill()
	died := time.Now().Add(-time.Hour)
	files, _ := filepath.Glob(filepath.Join(dir, "locks", "*"))
	for _, file := range files {
		must(t, os.Chtimes(file, died, died))
	}
	at := lock(t, filestate.For(nil, filepath.Join(dir, "locks")), "").Abandoned()
	if after := at.Sub(died); after < 5*time.Second || after > 11*time.Second {
		t.Errorf("abandoned %v after its last sign of life", after)
	}
}

func TestALiveTurnKeepsItsFileFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks := t.TempDir()
		lock(t, filestate.For(nil, locks), "")
		time.Sleep(time.Minute + time.Second)
		files, _ := filepath.Glob(filepath.Join(locks, "*-.lock"))
		info, err := os.Stat(files[0])
		must(t, err)
		if age := time.Since(info.ModTime()); age != time.Second {
			t.Errorf("its file is %v old", age)
		}
	})
}
