package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestCompressReportsWhatItSaved(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("in/a.jpg", photo(1, 64))
		r.write("in/notes.txt", "x")
		r.run(exitOK, "compress in -o out --dry-run").shows("1 planned; 1 request").says("notes.txt: not named as an image")
		if _, err := os.Stat("out"); err == nil {
			r.Error("the dry run made the output folder")
		}
		o := r.run(exitOK, "compress in -o out")
		before, after := int64(len(r.read("in/a.jpg"))), int64(len(r.read("out/a.jpg")))
		o.shows(size(before)+" to "+size(after), "1 done\nSaved "+size(before-after))
		r.run(exitOK, "compress in -o out --json").
			shows(`"skipped":1`, fmt.Sprintf(`"input_bytes":%d,"output_bytes":%d,"saved_bytes":%d,"items":[]`, before, after, before-after))

		r.run(exitOK, "compress in -o elsewhere").shows("(cached)")
		r.run(exitOK, "compress in -o out --restart").shows("(cached)")
		if n := r.files.Stats().Requests; n != 1 {
			r.Errorf("%d requests", n)
		}
	})
}

func TestSwappedFoldersLoseNoOriginal(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("in/a.jpg", photo(1, 64))
		r.run(exitOK, "compress in -o out")
		r.run(exitOK, "compress out -o in --dry-run").shows("in the way")
		r.run(exitFailed, "compress out -o in").shows("in the way").says("--overwrite")
		if r.read("in/a.jpg") != photo(1, 64) {
			r.Error("the original is lost")
		}
	})
}

func TestCompressWaitsForTheHourOrSaysToTryLater(t *testing.T) {
	withRig(t, func(r *rig) {
		for i := range 8 {
			r.write(fmt.Sprintf("in/%d.jpg", i), photo(i, 16))
		}
		r.files.Spend(47)
		r.run(exitTryLater, "compress in -o out --max-wait 1s").says("To resume")
		o := r.run(exitOK, "compress in -o out").says("/8, ", ": waiting ", " left\n")
		if lines := strings.Count(o.stderr, "\n"); lines > 20 {
			r.Errorf("%d lines of progress:\n%s", lines, o.stderr)
		}
	})
}

func TestSize(t *testing.T) {
	for bytes, want := range map[int64]string{0: "0 B", 999: "999 B", 1000: "1.0 kB", 999_999: "1.0 MB", 1<<63 - 1: "9.2 EB"} {
		if got := size(bytes); got != want {
			t.Errorf("%d is %s, want %s", bytes, got, want)
		}
	}
}
