//go:build unix

package main

import (
	"testing"

	"github.com/harborkit/harborkit/internal/testing/disk"
	"github.com/harborkit/harborkit/internal/testing/pgtest"
)

func TestASyncNeedsNoWritableDisk(t *testing.T) {
	url := pgtest.Start(t).URL()
	r := newLoopbackRig(t)
	r.write("links.csv", "slug\na\nb\n")
	t.Setenv("HARBORKIT_CACHE_DIR", "cache")
	t.Setenv("TMPDIR", ".")
	disk.Chmod(t, ".", 0o500)

	r.stdin = "slug\na\n"
	r.run(exitOK, "sync - --path "+demoPath+" --key slug").shows("1 done")
	r.run(exitOK, syncInState+" --state "+url).shows("1 done")
	r.wantRecords(2)
	r.run(exitOK, "undo links.csv --base links --state "+url).shows("1 done")
	r.wantRecords(1)
}
