package file

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

// Format 1, as released. Every later release must read it.
const (
	goldenKey  = "abc"
	goldenName = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad.harborkit"
	goldenFile = "harborkit-store 1\naf87e3f6\n2000-01-01T01:00:00.5Z\none\ntwo"
)

func TestFormat1IsReadAndWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		path := filepath.Join(s.dir, goldenName)
		plant(t, path, goldenFile)
		if got := get(t, s, goldenKey); string(got) != "one\ntwo" {
			t.Errorf("read %q", got)
		}
		plant(t, path, "")
		put(t, s, goldenKey, time.Hour+time.Second/2, "one\ntwo")
		if got, _ := os.ReadFile(path); string(got) != goldenFile {
			t.Errorf("wrote %q, want %q", got, goldenFile)
		}
		expectFiles(t, s, goldenName, "harborkit.lock", "harborkit.next")
	})
}

func TestEveryCutAndFlippedBitIsNoticed(t *testing.T) {
	for i := range len(goldenFile) {
		if _, err := decode([]byte(goldenFile[:i])); !errors.Is(err, errDamaged) {
			t.Errorf("cut at %d: got %v", i, err)
		}
		for bit := range 8 {
			data := []byte(goldenFile)
			data[i] ^= 1 << bit
			if _, err := decode(data); err == nil {
				t.Errorf("%q passed", data)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{goldenFile, "", "harborkit-store 2\n", "harborkit-store 1\n00000000\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := decode(data); err == nil && (r.value == nil || !bytes.HasSuffix(data, r.value)) {
			t.Errorf("%q holds the value %q", data, r.value)
		}
		want := record{data, time.Unix(int64(len(data)), 1)}
		if got, err := decode(want.encode()); err != nil || !bytes.Equal(got.value, data) || !got.expires.Equal(want.expires) {
			t.Errorf("%q came back as %v, %v", data, got, err)
		}
	})
}
