//go:build unix

package main

import (
	"os"
	"testing"

	"github.com/harborkit/harborkit/internal/testing/disk"
)

func TestCompressReportsAnUnreadableFolder(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("in/lost+found/x", "")
		r.write("in/z.jpg", photo(1, 16))
		disk.Chmod(r.T, "in/lost+found", 0)
		r.run(exitOK, "compress in -o out --dry-run").says("lost+found: cannot be read")
		r.run(exitFailed, "compress in -o out").shows("1 done").says("lost+found: permission denied", "--exclude")
		r.run(exitFailed, "compress in -o out --json").shows(`"error":"open in/lost+found: permission denied`)
		r.run(exitOK, "compress in -o out --exclude lost+found")
		r.run(exitUsage, "compress in -o out --exclude z.jpg").says("no images", "lost+found: permission denied")
	})
}

func TestCompressNamesTheWriteThatStoppedIt(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("in/a.jpg", photo(1, 16))
		r.write("in/b.jpg", photo(2, 16))
		r.must(os.MkdirAll("out/.harborkit", 0o777))
		disk.Chmod(r.T, "out", 0o555)
		r.run(exitFailed, "compress in -o out --workers 1").says("out/a.jpg: permission denied", "resumes")
		r.must(os.Chmod("out", 0o777))
		r.run(exitOK, "compress in -o out").shows("2 done", "(cached)")
		if n := r.files.Stats().Requests; n != 2 {
			r.Errorf("%d requests", n)
		}
	})
}
