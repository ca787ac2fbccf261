package compress_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/compress"
)

func TestAChangedPhotoOfARenamedFolderReplacesItsOwnOutput(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("in/a.jpg", "in/sub/b.jpg")
		r.run(bulk.Counts{Done: 2}, "out", "in")
		old := r.read("out/a.jpg")
		r.must(os.Rename("in", "moved"))
		r.photos("moved/a.jpg")
		r.run(bulk.Counts{Done: 1, Skipped: 1}, "out", "moved")
		if bytes.Equal(r.read("out/a.jpg"), old) {
			r.Error("the output is the old one")
		}

		r.must(os.Rename("moved", "again"))
		r.photos("again/sub/b.jpg") // Its receipt still names the first folder.
		r.run(bulk.Counts{Done: 1, Skipped: 1}, "out", "again")
	})
}

func TestARenameIsRememberedByARunWithNothingToDo(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("in/a.jpg")
		r.run(bulk.Counts{Done: 1}, "out", "in")
		r.must(os.Rename("in", "moved"))
		r.must(r.run(bulk.Counts{Skipped: 1}, "out", "moved").RecordSource())
		r.photos("moved/a.jpg")
		r.run(bulk.Counts{Done: 1}, "out", "moved")
	})
}

func TestAnotherFolderIsNotTakenForARenamedOne(t *testing.T) {
	for name, removeFirst := range map[string]bool{"the first is still there": false, "they share only a logo": true} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.photos("first/logo.jpg", "first/a.jpg", "first/b.jpg", "second/a.jpg", "second/b.jpg")
				r.write("second/logo.jpg", r.read("first/logo.jpg"))
				r.run(bulk.Counts{Done: 3}, "out", "first")
				want := bulk.Counts{Skipped: 1, Failed: 2}
				if removeFirst {
					r.must(os.RemoveAll("first"))
				} else {
					r.write("second/b.jpg", r.read("first/b.jpg"))
					want = bulk.Counts{Skipped: 2, Failed: 1}
				}
				r.run(want, "out", "second")
			})
		})
	}
}

func (r *rig) hasOrphans(path string, want ...string) {
	r.Helper()
	tree, err := compress.Find([]string{path}, "out", "excluded.jpg")
	r.must(err)
	for i := range want {
		want[i] = filepath.FromSlash(want[i])
	}
	if !slices.Equal(tree.Orphans, want) {
		r.Errorf("the orphans of %s are %q, want %q", path, tree.Orphans, want)
	}
}

func TestTheOutputsOfDeletedPhotosAreReportedAndKept(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("in/a.jpg", "in/excluded.jpg", "in/retouched.jpg", "in/sub/b.jpg", "other/c.jpg")
		r.run(bulk.Counts{Done: 4}, "out", "in")
		r.run(bulk.Counts{Done: 1}, "out", "other")
		r.photos("out/mine.jpg", "out/retouched.jpg")
		r.hasOrphans("in")

		for _, path := range []string{"in/sub", "in/retouched.jpg", "other"} { // The last may be a drive that is not plugged in.
			r.must(os.RemoveAll(path))
		}
		r.hasOrphans("in", "out/sub/b.jpg")
		r.hasOrphans("in/a.jpg", "out/sub/b.jpg")
		r.must(os.Rename("in", "moved"))
		r.hasOrphans("moved", "out/sub/b.jpg")
		r.run(bulk.Counts{Skipped: 2}, "out", "moved")
		r.read("out/sub/b.jpg")
	})
}

func TestTheFormatOfTheSources(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("in/a.jpg")
		r.run(bulk.Counts{Done: 1}, "out", "in")
		r.must(os.Rename("in", "moved"))
		r.must(r.run(bulk.Counts{Skipped: 1}, "out", "moved").RecordSource())
		const want = `{"format":1,"folders":{"../in":"../moved","../moved":"../moved"}}` + "\n"
		if got := r.read("out/.harborkit/sources.json"); string(got) != want {
			r.Errorf("got %swant %s", got, want)
		}

		r.write("out/.harborkit/sources.json", []byte("damaged"))
		r.run(bulk.Counts{Skipped: 1}, "out", "moved")
	})
}
