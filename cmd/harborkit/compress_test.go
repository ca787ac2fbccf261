package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit/fake"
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

		r.run(exitOK, "compress in -o elsewhere --dry-run").shows("1 planned; 0 requests", "(cached)")
		r.run(exitOK, "compress in -o elsewhere --dry-run --quality 50").shows("1 planned; 1 request")
		r.run(exitOK, "compress in -o elsewhere").shows("(cached)")
		r.run(exitOK, "compress in -o out --restart --dry-run").shows("1 planned; 0 requests", "(cached)")
		r.run(exitOK, "compress in -o out --restart").shows("(cached)")
		if n := r.files.Stats().Requests; n != 1 {
			r.Errorf("%d requests", n)
		}
	})
}

func TestCompressFollowsARenameAndNamesOrphans(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("in/a.jpg", photo(1, 16))
		r.write("in/b.jpg", photo(2, 16))
		r.run(exitOK, "compress in -o out")
		r.must(os.Remove("in/b.jpg"))
		r.must(os.Rename("in", "moved"))
		r.run(exitOK, "compress moved -o out").shows("kept " + filepath.Join("out", "b.jpg") + ", whose input has been deleted")
		r.write("moved/a.jpg", photo(3, 16))
		r.run(exitOK, "compress moved -o out --json").shows(`"done":1`, fmt.Sprintf(`"orphans":[%q]`, filepath.Join("out", "b.jpg")))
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

func TestCompressKeepsReportingARefusalUntilItIsToldToRetry(t *testing.T) {
	for _, retry := range []string{"--retry-refused", "--restart"} {
		withRig(t, func(r *rig) {
			r.write("in/a.jpg", photo(1, 16))
			r.write("in/page.jpg", "<html>Not found</html>")
			r.files.Inject(fake.Fault{Status: http.StatusUnprocessableEntity, Body: `{"error":"No CMYK"}`})
			for range 2 {
				r.run(exitFailed, "compress in -o out").shows("No CMYK", "not an image: its content looks like text/html").says("--retry-refused")
			}
			r.run(exitOK, "compress in -o out --dry-run").shows("the service has refused it", "it is not an image", "0 requests")
			r.run(exitFailed, "compress in -o out --json").shows(`"refused":true`)
			r.run(exitOK, "compress in -o out --exclude page.jpg "+retry).shows("1 done")
			if n := r.files.Stats().Requests; n != 2 {
				r.Errorf("%d requests", n)
			}
		})
	}
}

func TestCompressCountsWhatItLeavesOut(t *testing.T) {
	withRig(t, func(r *rig) {
		for i := range 7 {
			r.write(fmt.Sprintf("in/%d/a.jpg", i), photo(i, 16))
			r.write(fmt.Sprintf("in/%d/@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg", i), photo(i+10, 16))
		}
		r.write("in/a,b.gif", photo(20, 16))
		r.run(exitOK, "compress in -o out --exclude 6 --exclude *,*.gif").shows("6 done").
			says("ignored 6: a thumbnail or recycle folder\nignored 2: excluded\n")
		r.run(exitUsage, "compress in -o out --exclude [").says(`cannot exclude "["`)
		if n := r.files.Stats().Requests; n != 6 {
			r.Errorf("%d requests", n)
		}
	})
}

func TestCompressSaysWhenAnOutputIsOfAnotherFormat(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("logo.png", "\x89PNG\r\n\x1a\n"+strings.Repeat("\x00", 5000))
		r.write("cat.JFIF", photo(1, 64))
		// The bytes count, and not the type that is declared.
		r.files.Inject(fake.Fault{Status: http.StatusOK, Header: http.Header{"Content-Type": {"image/png"}}, Body: photo(2, 16), Times: 2})
		r.run(exitOK, "compress logo.png -o out").shows("logo.png", "its format is JPEG")
		if r.read("out/logo.png") != photo(2, 16) {
			r.Error("the output is not the result")
		}
		r.run(exitOK, "compress logo.png -o other --json").shows(`"holds":"JPEG"`)
		r.run(exitOK, "compress cat.JFIF -o out").hides("format")
	})
}

func TestKeepTimes(t *testing.T) {
	withRig(t, func(r *rig) {
		taken := time.Date(1999, 7, 1, 12, 0, 0, 0, time.UTC)
		dated := func(path string) bool {
			info, err := os.Stat(path)
			r.must(err)
			return info.ModTime().Equal(taken)
		}
		r.write("in/a.jpg", photo(1, 64))
		r.must(os.Chtimes("in/a.jpg", taken, taken))
		r.run(exitOK, "compress in -o first --keep-times")
		r.run(exitOK, "compress in -o later")
		if !dated("first/a.jpg") || dated("later/a.jpg") {
			r.Error("the flag does not decide the time")
		}

		t.Setenv("HARBORKIT_CACHE_DIR", t.TempDir()) // An earlier output needs no cached result.
		r.run(exitOK, "compress in -o later --keep-times --dry-run --json").shows(`"planned":1`, `"requests":0`)
		if dated("later/a.jpg") {
			r.Error("the dry run set the time")
		}
		r.run(exitOK, "compress in -o later --keep-times").shows("1 done")
		r.run(exitOK, "compress in -o later --keep-times").shows("Nothing to do")
		if n := r.files.Stats().Requests; n != 1 || !dated("later/a.jpg") {
			r.Errorf("%d requests, or the earlier output has not got the time", n)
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
