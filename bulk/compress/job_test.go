package compress_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"testing"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/compress"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
)

func TestARerunDoesOnlyWhatChanged(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("in/a.jpg", "in/sub/b.jpg")
		r.run(bulk.Counts{Done: 2}, "out", "in")
		before, after := r.run(bulk.Counts{Skipped: 2}, "out", "in").Sizes()
		if int(before) != len(r.read("in/a.jpg"))+len(r.read("in/sub/b.jpg")) ||
			int(after) != len(r.read("out/a.jpg"))+len(r.read("out/sub/b.jpg")) || after >= before {
			r.Errorf("the sizes are %d and %d", before, after)
		}

		r.photos("in/a.jpg", "in/new.jpg")
		r.run(bulk.Counts{Done: 2, Skipped: 1}, "out", "in")
		r.must(os.Remove("out/a.jpg"))
		r.run(bulk.Counts{Done: 1, Skipped: 2}, "out", "in")
		r.must(os.Rename("in", "moved"))
		r.must(os.Rename("out", "moved/small"))
		r.run(bulk.Counts{Skipped: 3}, "moved/small", "moved")
		r.run(bulk.Counts{Skipped: 3}, "moved/small", "moved/a.jpg", "moved/new.jpg", "moved/small", "moved/sub")
		r.opts.Quality = 30
		r.run(bulk.Counts{Done: 3}, "moved/small", "moved")
	})
}

func TestAnotherClientsResultIsNotReused(t *testing.T) {
	withRig(t, func(r *rig) {
		trial := *r
		trial.server = fake.NewFreeFileTools(fake.FreeFileToolsConfig{APIKey: "fft_trial"})
		trial.client = harbortest.FreeFileToolsFor(r.T, trial.server, freefiletools.Config{APIKey: "fft_trial"})
		r.photos("in/a.jpg")
		for _, each := range []*rig{&trial, r, &trial, r} {
			each.run(bulk.Counts{Done: 1}, "out", "in")
		}
	})
}

func TestALargerResultIsReplacedByTheInput(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("in/a.jpg", photo(1, 5))
		r.opts.Quality = 100
		f := r.run(bulk.Counts{Done: 1}, "out", "in").Files[0]
		if !bytes.Equal(r.read("out/a.jpg"), photo(1, 5)) || f.OutputSize != f.Size {
			r.Errorf("%d bytes became %d", f.Size, f.OutputSize)
		}
		r.run(bulk.Counts{Skipped: 1}, "out", "in")
	})
}

func TestOtherFilesAreNotOverwritten(t *testing.T) {
	for name, prepare := range map[string]func(*rig){
		"the user's own":  func(r *rig) { r.photos("out/a.jpg") },
		"another input's": func(r *rig) { r.photos("other/a.jpg"); r.run(bulk.Counts{Done: 1}, "out", "other") },
		"retouched":       func(r *rig) { r.run(bulk.Counts{Done: 1}, "out", "in"); r.photos("out/a.jpg") },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.photos("in/a.jpg")
				prepare(r)
				precious := r.read("out/a.jpg")
				if f := r.run(bulk.Counts{Failed: 1}, "out", "in").Files[0]; !f.InTheWay || !bytes.Equal(r.read("out/a.jpg"), precious) {
					r.Errorf("InTheWay is %v, or the file was replaced", f.InTheWay)
				}
				r.opts.Overwrite = true
				r.run(bulk.Counts{Done: 1}, "out", "in")
			})
		})
	}
}

func TestTwoInputsNeverShareAnOutput(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("in/a/x.jpg", "in/b/x.jpg")
		r.must(os.MkdirAll("out/a", 0o777))
		r.link("a", "out/b") // The two are now one folder, as a and A are on a disk that ignores case.
		r.opts.Overwrite = true
		r.run(bulk.Counts{Done: 1, Failed: 1}, "out", "in")
		r.run(bulk.Counts{Skipped: 1, Failed: 1}, "out", "in")
	})
}

func TestNamesThatDifferInCaseAreKeptWhereTheDiskCan(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("in/a.jpg", "in/A.jpg")
		if entries, _ := os.ReadDir("in"); len(entries) == 1 {
			r.Skip("this disk ignores case")
		}
		r.run(bulk.Counts{Done: 2}, "out", "in")
	})
}

func TestABadFileCostsNoRequestAndStopsNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("in/empty.jpg", nil)
		r.photos("in/folder.jpg", "in/good.jpg", "out/folder.jpg/x")
		r.opts.Overwrite = true
		r.run(bulk.Counts{Done: 1, Failed: 2}, "out", "in")
	})
}

func TestADryRunCountsNoRequestForABadFile(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("in/empty.jpg", nil)
		r.photos("in/good.jpg", "in/huge.jpg")
		r.must(os.Truncate("in/huge.jpg", 25<<20+1))
		tree, err := compress.Find([]string{"in"}, "out")
		r.must(err)
		job := tree.Job(r.client, r.opts)
		job.DryRun = true
		if report, err := bulk.Run(r.Context(), bulk.Values(tree.Files), job); report.Requests != 1 {
			r.Errorf("got %v, %v", report, err)
		}
		r.run(bulk.Counts{Done: 1, Failed: 2}, "out", "in")
	})
}

// Output folders hold these receipts, so their names and content must never change.
func TestTheReceiptsFormat(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("in/sub/a.jpg")
		r.opts.Quality = 70
		r.run(bulk.Counts{Done: 1}, "out", "in")
		digest := func(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s)))[:32] }
		got := r.read("out/.harborkit/receipts/" + digest(digest(string(r.read("out/sub/a.jpg")))+"sub/a.jpg") + ".json")
		want := fmt.Sprintf(`{"format":1,"input":%q,"content":%q,"client":%q,"quality":70}`+"\n",
			digest("../in/sub/a.jpg"), digest(string(r.read("in/sub/a.jpg"))), r.client.Identity())
		if string(got) != want {
			r.Errorf("got %swant %s", got, want)
		}
		r.read("out/.harborkit/" + r.client.Identity()[:8] + ".journal")
	})
}
