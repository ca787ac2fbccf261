package main

import (
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func pretendWindows(t *testing.T, is bool) {
	was := onWindows
	onWindows = is
	t.Cleanup(func() { onWindows = was })
}

func TestWildcardsAreExpandedOnWindows(t *testing.T) {
	withRig(t, func(r *rig) {
		for i, name := range []string{"a.jpg", "B.JPG", "._a.jpg", "c.png", "Trip [1]/d.jpg", "Trip 1/e.jpg"} {
			r.write(name, photo(i, 16))
		}
		pretendWindows(t, true)
		for pattern, want := range map[string]string{
			"*.jpg": "B.JPG|a.jpg", "?.PNG": "c.png", "Trip [1]/*": "Trip [1]/d.jpg",
			"trip*/*.jpg": "Trip 1/e.jpg|Trip [1]/d.jpg", "._*": "._a.jpg", "Trip [1]": "Trip [1]",
		} {
			if got, err := expandWildcards([]string{pattern}); filepath.ToSlash(strings.Join(got, "|")) != want {
				r.Errorf("%s gave %q, %v; want %s", pattern, got, err, want)
			}
		}
		r.run(exitOK, "compress *.jpg -o out").shows("2 done")
		r.run(exitUsage, "compress *.gif a.jpg -o out").says("no file matches *.gif")
		pretendWindows(t, false)
		r.run(exitUsage, "compress *.jpg -o out")
	})
}

func TestAClosedPipeIsNoFailureOnWindows(t *testing.T) {
	withRig(t, func(r *rig) {
		pretendWindows(t, true)
		const brokenPipe, diskFull, noData = 109, 112, 232
		for errno, code := range map[syscall.Errno]int{brokenPipe: exitOK, noData: exitOK, diskFull: exitFailed} {
			r.stdout = failingWriter{&fs.PathError{Op: "write", Path: "stdout", Err: errno}}
			r.run(code, "api GET /v1/pages")
		}
	})
}
