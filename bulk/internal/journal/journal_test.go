package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/harborkit/harborkit/bulk/internal/filestate"
	"github.com/harborkit/harborkit/store"
)

func FuzzDecodeRecord(f *testing.F) {
	for _, text := range []string{
		`{"state":"done"}`, `{"state":"failed","fingerprint":"00ff","edits":2,"outage":true}`,
		`{"state":"later"}`, `{"state":"sent","edits":1e99}`, `{"state":`, `null`, ``, `00000000 {}`,
	} {
		f.Add([]byte("key"), []byte(text))
	}
	f.Fuzz(func(t *testing.T, key, text []byte) {
		// A fuzzer would hardly ever find the checksum that lets it through to the JSON.
		for _, value := range [][]byte{text, append(checksum(key, text), text...)} {
			r, err := decodeEntry(key, value)
			if err != nil {
				if !errors.Is(err, ErrDamaged) || r != (Entry{}) {
					t.Fatalf("%q: got %+v, %v", value, r, err)
				}
				continue
			}
			if again, err := decodeEntry(key, seal(key, r)); r.Status == None || again != r || err != nil {
				t.Fatalf("%q gives %+v, and after saving that %+v, %v", value, r, again, err)
			}
			if _, err := decodeEntry(append([]byte("x"), key...), value); err == nil {
				t.Fatalf("%q passes under another key", value)
			}
		}
	})
}

func TestChangesDuringAWriteShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errDisk, results, sizes := errors.New("disk full"), make(chan error), make(chan int, 4)
		c := committer{write: func(changes []change) error { sizes <- len(changes); return <-results }}
		first := c.add(change{})
		synctest.Wait()
		for range fullCommit + 1 {
			c.add(change{})
		}
		last := c.add(change{})
		results <- nil
		results <- nil
		results <- errDisk
		if first.Wait() != nil || !errors.Is(last.Wait(), errDisk) || <-sizes != 1 || <-sizes != fullCommit || <-sizes != 2 {
			t.Error("want a write of one change, a full one, and a failed one of two")
		}
		if !errors.Is(c.add(change{}).Wait(), errDisk) || len(sizes) != 0 {
			t.Error("a write followed a failed one")
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, opts Options) *Journal {
	t.Helper()
	j, err := Open(t.Context(), opts)
	must(t, err)
	return j
}

func TestAFullDiskFailsEveryLaterWriteAlike(t *testing.T) {
	var told error
	opts := Options{Name: filepath.Join(t.TempDir(), "journal"), OnFailure: func(err error) { told = err }}
	j := mustOpen(t, opts)
	j.storage.(*file).db.MaxSize = 1
	key := strings.Repeat("a", MaxKeySize)
	err := j.Put(key, Entry{Status: Sent}).Wait()
	if !errors.Is(err, bolterrors.ErrMaxSizeReached) || strings.Count(err.Error(), opts.Name) != 1 {
		t.Errorf("got %v, want the cause, and the journal named once", err)
	}
	if !errors.Is(told, err) || !errors.Is(j.Put("b", Entry{Status: Sent}).Wait(), err) || !errors.Is(j.Close(), err) {
		t.Error("the failure was not reported everywhere")
	}
	j = mustOpen(t, opts)
	if e, _ := j.Get(key); e != (Entry{}) {
		t.Errorf("it holds %+v", e)
	}
	must(t, j.Put(key, Entry{Status: Sent}).Wait())
	must(t, j.Close())
}

// inState returns the options of a journal in a State, and the file in which that keeps it.
func inState(t *testing.T) (opts Options, path string) {
	dir := t.TempDir()
	return Options{Name: "job", State: folderState{filestate.For(nil, t.TempDir()), dir}}, filepath.Join(dir, "job")
}

// A folderState keeps its names as files in a folder.
type folderState struct {
	store.State
	dir string
}

type folderTurn struct {
	store.Turn
	dir string
}

func (s folderState) Read(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	return s.State.Read(ctx, filepath.Join(s.dir, name), offset)
}

func (s folderState) Lock(ctx context.Context, name, scope string) (store.Turn, error) {
	turn, err := s.State.Lock(ctx, name, scope)
	return folderTurn{turn, s.dir}, err
}

func (t folderTurn) Append(ctx context.Context, name string, data []byte) (int64, error) {
	return t.Turn.Append(ctx, filepath.Join(t.dir, name), data)
}

func (t folderTurn) Swap(ctx context.Context, name string, old, data []byte) (bool, error) {
	return t.Turn.Swap(ctx, filepath.Join(t.dir, name), old, data)
}

// goldenLog is of format 1. Users have such logs: it must never change.
const goldenLog = `harborkit-journal 1
33cc9665 header {"client":"me","job":"GOLDEN"}
dabf2573 put 1 {"state":"sent"}
6e477036 header {"client":"me","job":"GOLDEN"}
7bd98fa0 put a%20b%0A%FF%2F%C3%A9 {"state":"done","fingerprint":"3e23e8160039594a33894f6564e1b134","edits":1}
16bb667d put 3 {"state":"failed","outage":true}
025cd6f1 put 1
ef8096ed set-aside
1c3033c4 header {"client":"me","job":"RESTARTED"}
fae1b5a1 put 4 {"state":"failed"}
613de9af put-back
16523e80 forget
`

func TestALogOfFormat1IsReadAndWritten(t *testing.T) {
	opts, path := inState(t)
	opts.Client = "me"
	lines := strings.SplitAfter(goldenLog, "\n")
	must(t, os.WriteFile(path, []byte(strings.Join(lines[:3], "")), 0o600))
	j := mustOpen(t, opts)
	edited := Entry{Status: Done}.Next("b").With(Done)
	j.Put("a b\n\xff/é", edited)
	j.Put("3", Entry{Status: Failed, Outage: true})
	j.Put("1", Entry{})
	must(t, j.Close())
	if got, _ := os.ReadFile(path); !strings.HasPrefix(goldenLog, string(got)) || len(got) != len(strings.Join(lines[:7], "")) {
		t.Errorf("it wrote\n%s", got)
	}

	must(t, os.WriteFile(path, []byte(goldenLog), 0o600))
	j = mustOpen(t, opts)
	for key, want := range map[string]Entry{"1": {}, "a b\n\xff/é": edited, "3": {Status: Failed, Outage: true}, "4": {}} {
		if got, _ := j.Get(key); got != want {
			t.Errorf("%q has %+v, want %+v", key, got, want)
		}
	}
	if got, want := j.Seed("k", edited), "GOLDEN/1/3e23e8160039594a33894f6564e1b134/k"; got != want {
		t.Errorf("the seed is %s, want %s", got, want)
	}
	must(t, j.Close())
}

func TestADamagedLogIsRefusedAndLeftAlone(t *testing.T) {
	lines := strings.SplitAfter(goldenLog, "\n")
	damaged := []string{
		"notes", "notes\n", `{"harborkit_base":1}` + "\n",
		strings.Join(slices.Delete(slices.Clone(lines), 2, 3), ""),
	}
	for i := range len(goldenLog) - 1 { // Without its last byte, the last line is only torn.
		data := []byte(goldenLog)
		data[i] ^= 0x41
		damaged = append(damaged, string(data))
	}
	opts, path := inState(t)
	opts.Restart = true
	for _, data := range damaged {
		must(t, os.WriteFile(path, []byte(data), 0o600))
		_, err := Open(t.Context(), opts)
		if after, _ := os.ReadFile(path); !errors.Is(err, ErrDamaged) || string(after) != data {
			t.Fatalf("got %v for\n%s", err, data)
		}
	}
	must(t, os.WriteFile(path, []byte("harborkit-journal 2\n"), 0o600))
	if _, err := Open(t.Context(), opts); !errors.Is(err, ErrVersion) {
		t.Errorf("a later format gave %v", err)
	}
}

func TestATornLastLineIsDropped(t *testing.T) {
	opts, path := inState(t)
	j := mustOpen(t, opts)
	j.Put("1", Entry{Status: Sent})
	j.Put("1", Entry{Status: Done})
	must(t, j.Close())
	data, _ := os.ReadFile(path)
	must(t, os.WriteFile(path, data[:len(data)-3], 0o600))
	for range 2 {
		j = mustOpen(t, opts)
		if e, _ := j.Get("1"); e.Status != Sent {
			t.Errorf("got %+v", e)
		}
		must(t, j.Close())
	}
}

func TestALogDoesNotGrowWithItsRuns(t *testing.T) {
	const items = 300
	opts, path := inState(t)
	opts.Restart = true
	for range 5 {
		j := mustOpen(t, opts)
		for _, status := range []Status{Sent, Done} {
			for i := range items {
				j.Put(fmt.Sprint(i), Entry{Status: status})
			}
		}
		must(t, j.Close())
	}
	opts.Restart = false
	must(t, mustOpen(t, opts).Close())
	j := mustOpen(t, opts)
	defer j.Close() //nolint:errcheck // Nothing is written.
	data, _ := os.ReadFile(path)
	if e, _ := j.Get("7"); e.Status != Done || bytes.Count(data, []byte("\n")) > items+5 {
		t.Errorf("got %+v, from %d lines", e, bytes.Count(data, []byte("\n")))
	}
}

func TestCompactingKeepsAJobThatIsSetAside(t *testing.T) {
	opts, path := inState(t)
	j := mustOpen(t, opts)
	j.Put("old", Entry{Status: Done})
	must(t, j.Close())
	opts.Restart = true
	j = mustOpen(t, opts)
	for range 200 {
		j.Put("new", Entry{Status: Sent})
	}
	must(t, j.Put("new", Entry{Status: Failed}).Wait())
	crashed, _ := os.ReadFile(path)
	must(t, j.Close())
	must(t, os.WriteFile(path, crashed, 0o600))

	opts.Restart = false
	for range 2 {
		j = mustOpen(t, opts)
		old, _ := j.Get("old")
		if e, _ := j.Get("new"); old.Status != Done || e.Status != None {
			t.Errorf("got %+v and %+v", old, e)
		}
		must(t, j.Close())
	}
}

func TestHasSentCountsWhatMayHaveBeenApplied(t *testing.T) {
	opts := Options{Name: filepath.Join(t.TempDir(), "journal")}
	hasSent := func(keys ...string) bool {
		sent, err := HasSent(opts.Name, keys)
		must(t, err)
		return sent
	}
	if hasSent("done") {
		t.Error("a missing journal has sent something")
	}
	opts.Client = "another"
	j := mustOpen(t, opts)
	for _, status := range []Status{Sent, Partial, Failed, Done} {
		j.Put(string(status), Entry{Status: status})
	}
	must(t, j.Close())
	if hasSent("failed", "absent") || !hasSent("failed", "sent") || !hasSent("partial") || !hasSent("done") {
		t.Errorf("wrong for the journal %s", opts.Name)
	}
}

func FuzzParseChange(f *testing.F) {
	for line := range strings.Lines(goldenLog) {
		f.Add(strings.TrimSpace(line[9:]))
	}
	f.Fuzz(func(t *testing.T, line string) {
		c, err := parseChange(line)
		if err != nil {
			return
		}
		text := string(formatChange(c))
		if again, err := parseChange(strings.TrimSuffix(text, "\n")); again != c || err != nil || strings.Count(text, "\n") != 1 {
			t.Fatalf("%q gives %+v, and after saving that %+v, %v", line, c, again, err)
		}
	})
}
