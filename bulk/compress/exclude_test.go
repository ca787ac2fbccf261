package compress_test

import (
	"errors"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harborkit/harborkit/bulk/compress"
)

func TestThumbnailAndRecycleFoldersAreIgnored(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("in/a.jpg", "in/@eaDir/a.jpg/THUMB_M.jpg", "in/#recycle/b.jpg", "in/sub/$Recycle.Bin/c.jpg", "in/thumbnails/d.jpg")
		if got := r.wantOutputs("in", "out/a.jpg out/thumbnails/d.jpg").Ignored; len(got) != 3 || got[0].Reason != "a thumbnail or recycle folder" {
			r.Errorf("got %v", got)
		}
		r.wantOutputs("in/#recycle in/@eaDir in/a.jpg", "out/a.jpg")                 // in/*
		r.wantOutputs("in/@eaDir/a.jpg in/thumbnails/d.jpg", "out/thumbnails/d.jpg") // in/*/*.jpg
		r.wantOutputs("in/#recycle", "out/b.jpg")
	})
}

func TestExclude(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("in/2024/raw/a.jpg", "in/[x]/b.jpg", "in/c.GIF", "in/cafe\u0301/d.jpg", "in/raw/e.jpg")
		abs, err := filepath.Abs("in/raw")
		r.must(err)
		for _, tc := range []struct {
			paths    string
			patterns []string
			want     string // the first letter of each file's name
		}{
			{"in", []string{"raw"}, "bcd"},
			{"in", []string{"RAW/"}, "bcd"},
			{"in", []string{"raw/*"}, "bcd"},
			{"in", []string{"**/raw/**"}, "bcd"},
			{"in", []string{"in/**/raw"}, "bcd"},
			{"in", []string{"in/**/a.jpg", "2024/**/e.jpg"}, "bcde"},
			{"in/2024/raw", []string{"**/in/**"}, "a"},
			{"in", []string{"ra"}, "abcde"},
			{"in", []string{"20??/raw"}, "bcde"},
			{"in", []string{"./in/raw"}, "abcd"},
			{"in", []string{abs}, "abcd"},
			{"in", []string{"*.gif", "[x]", "caf\u00e9"}, "ae"},
			{"in/c.GIF in/raw/e.jpg", []string{"raw"}, "c"},
			{"in/raw", []string{"raw", "in"}, "e"},
		} {
			tree, err := compress.Find(strings.Fields(tc.paths), "out", tc.patterns...)
			r.must(err)
			got := ""
			for _, f := range tree.Files {
				got += filepath.Base(f.Input)[:1]
			}
			if got != tc.want {
				r.Errorf("%s less %q: got %s, want %s", tc.paths, tc.patterns, got, tc.want)
			}
		}

		tree, err := compress.Find([]string{"in/2024", "in/raw"}, "out", "2024")
		r.must(err)
		if got := tree.Files[0].Output; got != filepath.FromSlash("out/raw/e.jpg") {
			r.Errorf("a pattern moved another output to %s", got)
		}
		for _, bad := range []string{"", "a/[b"} {
			if _, err := compress.Find([]string{"in"}, "out", bad); !errors.Is(err, path.ErrBadPattern) {
				r.Errorf("%q gave %v", bad, err)
			}
		}
	})
}
