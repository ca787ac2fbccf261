//go:build unix

package compress_test

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/harborkit/harborkit/bulk"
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
