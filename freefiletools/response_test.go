package freefiletools_test

import (
	"bytes"
	"image"
	"image/gif"
	"image/png"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
)

// images returns a whole file of each format whose end is checked.
func images(tb testing.TB) map[string][]byte {
	var asPNG, asGIF bytes.Buffer
	must(tb, png.Encode(&asPNG, noise(24)))
	must(tb, gif.Encode(&asGIF, noise(24), &gif.Options{NumColors: 4}))
	var animated bytes.Buffer
	frame, err := gif.Decode(bytes.NewReader(asGIF.Bytes()))
	must(tb, err)
	must(tb, gif.EncodeAll(&animated, &gif.GIF{Image: slices.Repeat([]*image.Paletted{frame.(*image.Paletted)}, 2), Delay: []int{1, 1}}))
	thumbnail := slices.Concat([]byte("Exif\x00\x00"), photo(1))
	exif := slices.Concat([]byte{0xff, 0xd8, 0xff, 0xe1, byte((len(thumbnail) + 2) >> 8), byte(len(thumbnail) + 2)}, thumbnail)
	return map[string][]byte{
		"JPEG": photo(24), "PNG": asPNG.Bytes(), "GIF": asGIF.Bytes(), "animated GIF": animated.Bytes(),
		"JPEG with a thumbnail": slices.Concat(exif, photo(24)[2:]),
		"WebP":                  slices.Concat([]byte("RIFF\x0c\x01\x00\x00WEBPVP8L\x00\x01\x00\x00"), make([]byte, 256)),
	}
}

func TestResponseThatIsNoResult(t *testing.T) {
	const page = "<!DOCTYPE html><title>Sign in</title>"
	for name, tc := range map[string]struct {
		contentType, body string
		image, file, html bool // whether CompressImage, Call, and Call with AllowHTML accept it
	}{
		"empty":                    {"image/jpeg", "", false, false, false},
		"page":                     {"text/html; charset=utf-8", "Sign in", false, false, true},
		"page called an image":     {"image/jpeg", "\ufeff\n" + page, false, false, true},
		"JSON":                     {"application/json", `{"error":"x"}`, false, true, true},
		"JSON called an image":     {"image/jpeg", `{"error":"x"}`, false, true, true},
		"JSON after space":         {"image/jpeg", "\n [{}]", false, true, true},
		"kind of JSON":             {"application/problem+json", "x", false, true, true},
		"text":                     {"text/plain", "BMW is unavailable", false, true, true},
		"XML":                      {"application/xml", "x", false, true, true},
		"blank":                    {"image/jpeg", "\n", false, true, true},
		"markup called an image":   {"image/jpeg", "<html\n lang=en>", false, true, true},
		"markup around an SVG":     {"image/svg+xml", "<!-- a --><meta><!-- b --><svg/>", false, true, true},
		"page with its type twice": {"text/html, text/html", "Sign in", false, false, true},
		"SVG called XML":           {"text/xml", "<?xml version=\"1.0\"?>\n<!DOCTYPE svg><svg/>", true, true, true},
		"bytes like a tag":         {"application/octet-stream", "<a\x00", true, true, true},
		"bytes of no type":         {"", "[small", true, true, true},
		"image called a page":      {"text/html", string(photo(8)), true, true, true},
		"SVG after a comment":      {"image/svg+xml", "<!-- logo --><svg/>", true, true, true},
		"SVG with a prefix":        {"text/xml", "<s:svg/>", true, true, true},
		"unknown format":           {"image/jxl", "\xff\x0a", true, true, true},
		"signature and then text":  {"image/jpeg", "\xff\xd8\xff\xe0 a mock", true, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			client, mock := harbortest.MockFreeFileTools(t)
			mock.RegisterNoResponder(harbortest.FileResponder(tc.contentType, []byte(tc.body)))
			check := func(accepted bool, got *freefiletools.Result, err error) {
				t.Helper()
				if !accepted {
					wantError(t, err, harborkit.ErrBadResponse, "200")
				} else if err != nil || string(got.Data) != tc.body {
					t.Errorf("got %+v, %v", got, err)
				}
			}
			got, err := client.CompressImage(t.Context(), text("x"), freefiletools.CompressParams{})
			check(tc.image, got, err)
			req := echoOf(text("x"))
			got, err = client.Call(t.Context(), req)
			check(tc.file, got, err)
			req.AllowHTML = true
			got, err = client.Call(t.Context(), req)
			check(tc.html, got, err)
			if got := mock.GetTotalCallCount(); got != 3 {
				t.Errorf("three calls made %d requests", got)
			}
		})
	}
}

// HTTP cannot show such a cut if the response has no length, or a proxy gave it a new one.
func TestImageThatStopsShortIsFetchedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		whole := photo(24)
		client, mock := harbortest.MockFreeFileTools(t)
		mock.RegisterResponder(http.MethodPost, "/api/image-compress", harbortest.Sequence(
			harbortest.FileResponder("image/jpeg", whole[:len(whole)/2]),
			harbortest.FileResponder("", whole),
			harbortest.FileResponder("image/jpeg", whole[:len(whole)-1]),
		))
		got, err := client.CompressImage(t.Context(), text("x"), freefiletools.CompressParams{})
		if err != nil || !bytes.Equal(got.Data, whole) || got.ContentType != "image/jpeg" {
			t.Errorf("got %+v, %v", got, err)
		}
		_, err = client.CompressImage(t.Context(), text("x"), freefiletools.CompressParams{})
		wantError(t, err, harborkit.ErrBadResponse, "stops short")
	})
}

func TestEveryCutPastTheFirstHeadersIsFound(t *testing.T) {
	const headers = 150
	for format, whole := range images(t) {
		if freefiletools.CutOff(whole) || freefiletools.CutOff(append(whole, "trailing bytes"...)) {
			t.Errorf("a whole %s counts as cut off", format)
		}
		for n := headers; n < len(whole); n++ {
			if !freefiletools.CutOff(whole[:n]) {
				t.Errorf("%d of the %d bytes of a %s count as whole", n, len(whole), format)
			}
		}
	}
}

func TestAMocksSignatureAndFillerIsNotCutOff(t *testing.T) {
	for _, signature := range []string{"\xff\xd8\xff", "\xff\xd8\xff\xe0\x00\x10JFIF\x00", "\x89PNG\r\n\x1a\n", "GIF89a", "RIFF....WEBPVP8 "} {
		for _, filler := range []string{"", "a mock", strings.Repeat("x", 5000), string(make([]byte, 5000))} {
			if freefiletools.CutOff([]byte(signature + filler)) {
				t.Errorf("%q and %.10q count as cut off", signature, filler)
			}
		}
	}
}
