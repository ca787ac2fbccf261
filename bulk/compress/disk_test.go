//go:build unix

package compress_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/compress"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/disk"
)

func TestOnlyTheHiddenFolderIsPrivate(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	withRig(t, func(r *rig) {
		r.photos("in/sub/a.jpg")
		r.run(bulk.Counts{Done: 1}, "site/img/small", "in")
		for path, want := range map[string]fs.FileMode{
			"site": 0o755, "site/img": 0o755, "site/img/small": 0o755, "site/img/small/sub": 0o755,
			"site/img/small/sub/a.jpg": 0o644, "site/img/small/.harborkit": 0o700,
		} {
			info, err := os.Stat(path)
			r.must(err)
			if got := info.Mode().Perm(); got != want {
				r.Errorf("%s has mode %o, want %o", path, got, want)
			}
		}
	})
}

func TestWhatCannotBeReadIsReportedAndTheRestDone(t *testing.T) {
	for name, tc := range map[string]struct {
		mode        fs.FileMode
		paths, want string
	}{
		"a folder":                         {0, "in", "in/lost+found"},
		"a folder that a shell named":      {0, "in/a.jpg in/lost+found in/z", "in/lost+found"},
		"a folder that can only be listed": {0o444, "in", "in/lost+found/b.jpg"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.photos("in/a.jpg", "in/lost+found/b.jpg", "in/z/c.jpg")
				disk.Chmod(r.T, "in/lost+found", tc.mode)
				tree := r.run(bulk.Counts{Done: 2}, "out", strings.Fields(tc.paths)...)
				if len(tree.Unreadable) != 1 || !errors.Is(tree.Unreadable[0], fs.ErrPermission) || tree.Ignored[0].Path != tc.want {
					r.Errorf("got %v and %v", tree.Unreadable, tree.Ignored)
				}
			})
		})
	}
}

func TestAnUnreadableFileOrOutputFailsAlone(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("in/closed/a.jpg", "in/file/a.jpg", "in/good.jpg", "in/secret.jpg", "out/closed/x", "out/file")
		disk.Chmod(r.T, "in/secret.jpg", 0)
		disk.Chmod(r.T, "out/closed", 0)
		r.run(bulk.Counts{Done: 1, Failed: 3}, "out", "in")
		if _, err := compress.Find([]string{"out/closed"}, "elsewhere"); !errors.Is(err, fs.ErrPermission) {
			r.Errorf("the only path cannot be read, but the error is %v", err)
		}
	})
}

func TestTheFirstFailedWriteStopsTheUploads(t *testing.T) {
	for cause, spoil := range map[error]func(*rig) (repair func()){
		syscall.EFBIG: func(r *rig) func() {
			r.must(os.Truncate("in/0.jpg", 3<<20))
			r.server.Inject(fake.Fault{Status: http.StatusOK, Header: http.Header{"Content-Type": {"image/jpeg"}}, Body: string(make([]byte, 2<<20))})
			return disk.LimitFiles(r.T)
		},
		fs.ErrPermission: func(r *rig) func() {
			disk.Chmod(r.T, "out", 0o555)
			return func() { r.must(os.Chmod("out", 0o777)) }
		},
	} {
		t.Run(cause.Error(), func(t *testing.T) {
			withRig(t, func(r *rig) {
				for i := range 6 {
					r.photos(fmt.Sprintf("in/%d.jpg", i))
				}
				r.must(os.MkdirAll("out/.harborkit", 0o777))
				repair := spoil(r)
				tree, err := compress.Find([]string{"in"}, "out")
				r.must(err)
				job := tree.Job(r.client, r.opts)
				job.Workers = 1
				_, err = bulk.Run(r.Context(), bulk.Values(tree.Files), job)
				if n := r.server.Stats().Requests; n != 1 || !errors.Is(err, bulk.ErrFatal) || !errors.Is(err, cause) {
					r.Errorf("got %v after %d uploads", err, n)
				}
				repair()
				r.run(bulk.Counts{Done: 6}, "out", "in")
			})
		})
	}
}

func TestANameThatCannotBeWrittenStopsNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("in/a/x.jpg", "in/b/x.jpg", "out/x")
		r.link("gone", "out/a")
		tree, err := compress.Find([]string{"in"}, "out")
		r.must(err)
		if report, err := bulk.Run(r.Context(), bulk.Values(tree.Files), tree.Job(r.client, r.opts)); report.Counts != (bulk.Counts{Done: 1, Failed: 1}) {
			r.Errorf("got %v, %v", report, err)
		}
	})
}
