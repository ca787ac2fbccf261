package freefiletools_test

import (
	"bytes"
	"image"
	"image/gif"
	"image/png"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/internal/testing/memnet"
)

// A PNG or GIF that the standard library decodes to its end is never called cut
// off. Its JPEG decoder is no judge, as it skips bytes that the format forbids.
func FuzzCutOff(f *testing.F) {
	for _, whole := range images(f) {
		f.Add(whole)
		f.Add(whole[:len(whole)/2])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if !freefiletools.CutOff(data) {
			return
		}
		config, format, err := image.DecodeConfig(bytes.NewReader(data))
		if err != nil || int64(config.Width)*int64(config.Height) > 1<<16 {
			return
		}
		if decodesWhole(format, data) {
			t.Errorf("a whole %s counts as cut off", format)
		}
	})
}

func decodesWhole(format string, data []byte) bool {
	switch format {
	case "png":
		_, err := png.Decode(bytes.NewReader(data))
		return err == nil
	case "gif":
		_, err := gif.DecodeAll(bytes.NewReader(data))
		return err == nil
	}
	return false
}

// An entry reads back as it was written, and is a miss once any byte differs.
func FuzzEntry(f *testing.F) {
	f.Add("image/jpeg", []byte("a\nb\n"), uint(0), byte(1))
	f.Add("", []byte{}, uint(83), byte(0xff))
	f.Add("text/plain; charset=utf-8", []byte(goldenEntry), uint(200), byte(' '))
	f.Fuzz(func(t *testing.T, contentType string, data []byte, at uint, flip byte) {
		if freefiletools.ParseEntry("key", data) != nil {
			t.Error("bytes with no checksum for this key were accepted")
		}
		if strings.Contains(contentType, "\n") { // No header holds one.
			return
		}
		entry := append(freefiletools.EntryHeader("key", &freefiletools.Result{Data: data, ContentType: contentType}), data...)
		if got := freefiletools.ParseEntry("key", entry); got == nil || got.ContentType != contentType || !bytes.Equal(got.Data, data) {
			t.Errorf("read back %+v", got)
		}
		entry[at%uint(len(entry))] ^= flip
		if flip != 0 && freefiletools.ParseEntry("key", entry) != nil {
			t.Error("a damaged entry was accepted")
		}
	})
}

// Whatever its name and content, a file arrives as one part with the same bytes.
func FuzzUpload(f *testing.F) {
	f.Add("写真.jpg", []byte("\xff\xd8\xff"))
	f.Add(`a\"; filename="b`, []byte("\r\n--"))
	f.Add("a\r\n\r\n\xff", []byte("\x00\x00\x00\x18ftypavif"))
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		if name == "" || len(data) == 0 {
			return
		}
		server := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
		server.Handle(echoPath, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("done")) }))
		client, err := freefiletools.New(freefiletools.Config{APIKey: fake.APIKey},
			harborkit.WithBaseURL("https://tools.invalid"), harborkit.WithHTTPClient(&http.Client{Transport: memnet.Direct(server)}))
		must(t, err)
		_, err = client.Call(t.Context(), echoOf(freefiletools.FromBytes(name, data)))
		must(t, err)
		got := server.Uploads()
		if len(got) != 1 || got[0].Field != "file" || got[0].SHA256 != sum(data) {
			t.Fatalf("the server got %+v", got)
		}
		if utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl) && got[0].Name != strings.ReplaceAll(filepath.Base(name), `"`, "%22") {
			t.Errorf("%q arrived as %q", name, got[0].Name)
		}
	})
}
