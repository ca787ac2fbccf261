package file

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit/store/storetest"
)

func TestConformsInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		if err := storetest.Check(t.Context(), open(t, dir), open(t, dir), open(t, dir)); err != nil {
			t.Error(err)
		}
	})
}

func TestNewRefusesWhatIsNoDirectory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "taken")
	plant(t, path, "")
	for dir, want := range map[string]string{"": "no directory", path: "taken"} {
		if _, err := New(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%q): got %v, want an error with %q", dir, err, want)
		}
	}
}

func TestARelativeDirectoryStaysPut(t *testing.T) {
	t.Chdir(t.TempDir())
	s := open(t, "state")
	put(t, s, "k", time.Hour, "v")
	t.Chdir(t.TempDir())
	if got := get(t, s, "k"); string(got) != "v" {
		t.Errorf("got %q", got)
	}
}

func TestAnyKeyStaysInTheDirectory(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "a", "b"))
	want := []string{lockName, nextName}
	for _, key := range []string{"", ".", "../x", "a/b", "NUL", "a\x00\xff", lockName, tempName, strings.Repeat("k", 5000)} {
		put(t, s, key, time.Hour, "a value to replace")
		put(t, s, key, time.Hour, key)
		if got := get(t, s, key); string(got) != key {
			t.Errorf("under %.20q: got %.20q", key, got)
		}
		want = append(want, fileName(key))
	}
	expectFiles(t, s, want...)
}

func TestOnlyTheOwnerCanRead(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	s := open(t, filepath.Join(t.TempDir(), "state"))
	plant(t, filepath.Join(s.dir, tempName), "open to all")
	plant(t, filepath.Join(s.dir, fileName("k")), "open to all")
	put(t, s, "k", time.Hour, "v")
	for name, want := range map[string]fs.FileMode{".": 0o700, fileName("k"): 0o600, lockName: 0o600, nextName: 0o600} {
		if info, err := os.Stat(filepath.Join(s.dir, name)); err != nil {
			t.Error(err)
		} else if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %v, want %v", name, got, want)
		}
	}
}

func TestADeletedDirectoryComesBack(t *testing.T) {
	parent := filepath.Join(t.TempDir(), "cache")
	s := open(t, filepath.Join(parent, "state"))
	put(t, s, "k", time.Hour, "before")
	if err := os.RemoveAll(parent); err != nil {
		t.Fatal(err)
	}
	if got := get(t, s, "k"); got != nil {
		t.Errorf("got %q, want nil", got)
	}
	put(t, s, "k", time.Hour, "after")
}

func TestANewerFileIsLeftAlone(t *testing.T) {
	const newer = "harborkit-store 2\nanything"
	s := open(t, t.TempDir())
	path := filepath.Join(s.dir, fileName("k"))
	plant(t, path, newer)
	if err := s.Update(t.Context(), "k", time.Hour, to("v")); !errors.Is(err, errNewer) || !strings.Contains(err.Error(), fileName("k")) {
		t.Errorf("got %v, want an error that names the newer file", err)
	}
	if got, _ := os.ReadFile(path); string(got) != newer {
		t.Errorf("the file now holds %q", got)
	}
}

func TestOnlyUselessFilesAreSwept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		put(t, s, "expired", time.Second, "v")
		put(t, s, "live", time.Hour, "v")
		longAgo := time.Now().Add(-keepDamaged)
		for _, f := range []struct {
			name, content string
			written       time.Time
		}{
			{fileName("long damaged"), "x", longAgo},
			{fileName("just damaged"), "x", time.Now()},
			{fileName("newer"), "harborkit-store 2\n", longAgo},
			{"notes.harborkit", "the user's", longAgo},
			{tempName, "a killed writer's", longAgo},
		} {
			path := filepath.Join(s.dir, f.name)
			plant(t, path, f.content)
			if err := os.Chtimes(path, f.written, f.written); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(sweepEvery)
		put(t, s, "live", time.Hour, "v")
		expectFiles(t, s, fileName("live"), fileName("just damaged"), fileName("newer"), "notes.harborkit", lockName, nextName)
	})
}

// hold keeps s's directory locked for d.
func hold(t *testing.T, s *Store, d time.Duration) {
	if err := s.Update(t.Context(), "k", time.Hour, func([]byte) ([]byte, error) { time.Sleep(d); return nil, nil }); err != nil {
		t.Error(err)
	}
}

func TestWaitingEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		holder := open(t, t.TempDir())
		var wg sync.WaitGroup
		wg.Go(func() { hold(t, holder, time.Second) })
		synctest.Wait()
		other := open(t, holder.dir)
		for _, s := range []*Store{holder, other} {
			start := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			err := s.Update(ctx, "k", time.Hour, to("v"))
			cancel()
			if took := time.Since(start); !errors.Is(err, context.DeadlineExceeded) || took > 52*time.Millisecond {
				t.Errorf("got %v after %v", err, took)
			}
		}
		wg.Wait()
		put(t, other, "k", time.Hour, "v")
	})
}

func TestABusyStoreDoesNotStarveAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each = 5 * time.Millisecond
		busy := open(t, t.TempDir())
		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() {
			for range 100 {
				hold(t, busy, each)
			}
		})
		synctest.Wait()
		start := time.Now()
		put(t, open(t, busy.dir), "k", time.Hour, "v")
		if took := time.Since(start); took > 2*each {
			t.Errorf("waited %v behind updates of %v", took, each)
		}
	})
}

func TestAPanicLeavesNoLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		func() {
			defer func() { _ = recover() }()
			_ = s.Update(t.Context(), "k", time.Hour, func([]byte) ([]byte, error) { panic("in change") })
		}()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := s.Update(ctx, "k", time.Hour, to("v")); err != nil {
			t.Error(err)
		}
	})
}
