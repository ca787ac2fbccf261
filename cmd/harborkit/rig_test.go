package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

// A rig runs the command in process and in virtual time, in an empty working
// directory, against fakes in memory.
type rig struct {
	*testing.T
	harbor  *fake.LinkHarbor
	cards   *fake.Ingest
	files   *fake.FreeFileTools
	records *fake.Collection

	stdin   string
	stdout  io.Writer // if not nil, it replaces the buffer
	signals chan os.Signal
	options []harborkit.Option
}

// setEnvironment points every service at url, and the cache at a new folder.
func setEnvironment(t *testing.T, url string) {
	for name, value := range fakeVariables(url) {
		t.Setenv(name, value)
	}
	t.Setenv("LH_INGEST_SIGNING_KEY", "")
	t.Setenv("HARBORKIT_STORE", "")
	t.Setenv("HARBORKIT_STATE", "")
	t.Setenv("HARBORKIT_CACHE_DIR", t.TempDir())
	t.Chdir(t.TempDir())
}

const secondKeyID = "second-key"

func newRig(t *testing.T) *rig {
	r := &rig{
		T: t, signals: make(chan os.Signal, 2),
		harbor: fake.NewLinkHarbor(fake.LinkHarborConfig{ExtraKeys: map[string]string{secondKeyID: fake.KeySecret}}),
		cards:  fake.NewIngest(fake.IngestConfig{}),
		files:  fake.NewFreeFileTools(fake.FreeFileToolsConfig{}),
	}
	r.records = r.harbor.Collection(demoPath)
	return r
}

func (r *rig) handler() http.Handler { return oneAddress(r.harbor, r.cards, r.files) }

func withRig(t *testing.T, test func(*rig)) {
	setEnvironment(t, "http://127.0.0.1:1")
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.options = []harborkit.Option{harbortest.Connect(t, r.handler())}
		test(r)
	})
}

type output struct {
	t              *testing.T
	stdout, stderr string
}

// run runs a command line whose arguments hold no spaces, and checks its exit code.
func (r *rig) run(code int, line string) output {
	r.Helper()
	var stdout, stderr bytes.Buffer
	a := &app{
		stdin: strings.NewReader(r.stdin), stdout: &stdout, stderr: &stderr, options: r.options,
		listen: func() (<-chan os.Signal, func()) { return r.signals, func() {} },
	}
	if r.stdout != nil {
		a.stdout = r.stdout
	}
	if got := a.execute(r.Context(), strings.Split(line, " ")); got != code {
		r.Errorf("%s: exit code %d, want %d\n%s%s", line, got, code, &stdout, &stderr)
	}
	return output{r.T, stdout.String(), stderr.String()}
}

// prints checks the whole of stdout.
func (o output) prints(want string) output {
	o.t.Helper()
	if o.stdout != want {
		o.t.Errorf("stdout is %q, want %q", o.stdout, want)
	}
	return o
}

func (o output) shows(parts ...string) output { o.t.Helper(); return o.holds(o.stdout, parts) }
func (o output) says(parts ...string) output  { o.t.Helper(); return o.holds(o.stderr, parts) }

func (o output) holds(text string, parts []string) output {
	o.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			o.t.Errorf("no %q in:\n%s", part, text)
		}
	}
	return o
}

func (o output) hides(parts ...string) {
	o.t.Helper()
	for _, part := range parts {
		if strings.Contains(o.stdout+o.stderr, part) {
			o.t.Errorf("%q is in %q", part, o.stdout+o.stderr)
		}
	}
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return v
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(path, text string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(path), 0o777))
	r.must(os.WriteFile(path, []byte(text), 0o666))
}

func (r *rig) read(path string) string {
	r.Helper()
	data, err := os.ReadFile(path)
	r.must(err)
	return string(data)
}

func (r *rig) wantRecords(n int) {
	r.Helper()
	if got := len(r.records.Records()); got != n {
		r.Errorf("the server has %d records, want %d", got, n)
	}
}

func posts(n int) string {
	var file strings.Builder
	for i := range n {
		fmt.Fprintf(&file, `{"method":"POST","path":%q,"body":{"n":%d}}`+"\n", demoPath, i+1)
	}
	return file.String()
}

// photo returns a square JPEG of noise, which differs with the seed.
func photo(seed, side int) string {
	img := image.NewGray(image.Rect(0, 0, side, side))
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(img.Pix)
	var b strings.Builder
	_ = jpeg.Encode(&b, img, &jpeg.Options{Quality: 100})
	return b.String()
}
