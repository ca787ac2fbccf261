package compress_test

import (
	"bytes"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/compress"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
)

// photo returns a JPEG of noise, which differs with the seed.
func photo(seed byte, quality int) []byte {
	img := image.NewGray(image.Rect(0, 0, 48, 48))
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(img.Pix)
	var b bytes.Buffer
	_ = jpeg.Encode(&b, img, &jpeg.Options{Quality: quality})
	return b.Bytes()
}

// A rig is an empty working directory, and a client with no cache.
type rig struct {
	*testing.T
	client *freefiletools.Client
	server *fake.FreeFileTools
	opts   compress.Options
	seed   byte
}

func withRig(t *testing.T, test func(*rig)) {
	t.Chdir(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		r.client, r.server = harbortest.FreeFileTools(t)
		test(r)
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(path string, data []byte) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(path), 0o777))
	r.must(os.WriteFile(path, data, 0o666))
}

// photos writes a different photo at each path.
func (r *rig) photos(paths ...string) {
	r.Helper()
	for _, path := range paths {
		r.seed++
		r.write(path, photo(r.seed, 100))
	}
}

func (r *rig) read(path string) []byte {
	r.Helper()
	data, err := os.ReadFile(path)
	r.must(err)
	return data
}

func (r *rig) link(target, name string) {
	if err := os.Symlink(target, name); err != nil {
		r.Skip(err)
	}
}

// run compresses paths into out, and checks the counts and that only what was done cost a request.
func (r *rig) run(want bulk.Counts, out string, paths ...string) *compress.Tree {
	r.Helper()
	tree, err := compress.Find(paths, out)
	r.must(err)
	before := r.server.Stats().Requests
	report, err := bulk.Run(r.Context(), bulk.Values(tree.Files), tree.Job(r.client, r.opts))
	if requests := r.server.Stats().Requests - before; report.Counts != want || requests != want.Done {
		r.Errorf("got %v (%v) by %d requests; want %+v", report, err, requests, want)
	}
	return tree
}
