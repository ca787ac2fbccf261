package compress_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/compress"
)

func (r *rig) wantOutputs(paths, want string) *compress.Tree {
	r.Helper()
	tree, err := compress.Find(strings.Fields(paths), "out")
	r.must(err)
	var got []string
	for _, f := range tree.Files {
		got = append(got, filepath.ToSlash(f.Output))
	}
	if !slices.Equal(got, strings.Fields(want)) {
		r.Errorf("%s: got %v, want %s", paths, got, want)
	}
	return tree
}

func TestOutputsKeepTheTree(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("a/x.jpg", "a/sub/y.JPG", "ab/x.jpg", "ab/.z.jpg")
		r.wantOutputs("a", "out/sub/y.JPG out/x.jpg")
		r.wantOutputs("./a/", "out/sub/y.JPG out/x.jpg")
		r.wantOutputs("a/sub a/x.jpg", "out/sub/y.JPG out/x.jpg")
		r.wantOutputs("a/x.jpg a ab/../a/sub", "out/x.jpg out/sub/y.JPG")
		r.wantOutputs("a/x.jpg ab/x.jpg", "out/a/x.jpg out/ab/x.jpg")
		r.wantOutputs(".", "out/a/sub/y.JPG out/a/x.jpg out/ab/x.jpg")
		r.wantOutputs("ab/.z.jpg", "out/.z.jpg")
		if _, err := os.Stat("out"); err == nil {
			r.Error("Find made the output folder")
		}
	})
}

func TestWhatIsIgnored(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("x.jpg", "._x.jpg", ".git/y.jpg", "notes.txt", "out/x.jpg", "earlier/in/y.jpg")
		r.run(bulk.Counts{Done: 1}, "earlier", "earlier/in")
		r.link("x.jpg", "link.jpg")
		r.link("gone", "broken.jpg")
		r.link(".", "loop")
		got := r.wantOutputs(".", "out/earlier/in/y.jpg out/link.jpg out/x.jpg").Ignored
		want := []compress.Ignored{
			{Path: "._x.jpg", Reason: "hidden"}, {Path: ".git", Reason: "hidden"}, {Path: "broken.jpg", Reason: "a broken link"},
			{Path: filepath.Join("earlier", ".harborkit"), Reason: "hidden"}, {Path: filepath.Join("earlier", "y.jpg"), Reason: "an earlier result"},
			{Path: "loop", Reason: "a link to a folder"}, {Path: "notes.txt", Reason: "not named as an image"}, {Path: "out", Reason: "the output folder"},
		}
		if !slices.Equal(got, want) {
			r.Errorf("got %v", got)
		}
	})
}

func TestFindRefuses(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("a/x.jpg", "a/a/x.jpg", "b/y.jpg")
		r.link("a", "alias")
		for _, tc := range []struct{ paths, out, want string }{
			{"a", "a", "both an input and the output folder"},
			{"a", "alias", "both an input and the output folder"},
			{"a b", "a", "both an input and the output folder"},
			{"a/x.jpg", "a", "would replace the input"},
			{"a/x.jpg", "alias", "would replace the input"},
			{"a/x.jpg b", ".", "would replace the input"},
			{"a", "b/y.jpg", "is a file"},
			{"a", "", "is empty"},
			{"a gone\x1b.jpg", "out", `gone\x1b.jpg`},
		} {
			if _, err := compress.Find(strings.Fields(tc.paths), tc.out); err == nil || !strings.Contains(err.Error(), tc.want) {
				r.Errorf("%q into %q: got %v, want %q", tc.paths, tc.out, err, tc.want)
			}
		}
	})
}
