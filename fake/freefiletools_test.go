package fake_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"math"
	"math/rand/v2"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit/fake"
)

const compress = "POST /api/image-compress"

func tools(t *testing.T, config fake.FreeFileToolsConfig) (*fake.FreeFileTools, *caller) {
	fft := fake.NewFreeFileTools(config)
	fft.Handle("/tool", respond(200, "done"))
	c := connect(t, fft)
	c.header.Set("X-Api-Key", fake.APIKey)
	return fft, c
}

// form returns a multipart body and sets the caller's Content-Type to suit it.
func (c *caller) form(quality, contentType string, files ...string) string {
	var body strings.Builder
	w := multipart.NewWriter(&body)
	for _, file := range files {
		part, _ := w.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition("file", `写真 "1"`)},
			"Content-Type":        {contentType},
		})
		_, _ = io.WriteString(part, file)
	}
	if quality != "" {
		_ = w.WriteField("quality", quality)
	}
	_ = w.Close()
	c.header.Set("Content-Type", w.FormDataContentType())
	return body.String()
}

// noise is a picture that is hard to compress.
func noise() *image.Gray {
	picture := image.NewGray(image.Rect(0, 0, 64, 48))
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture.Pix)
	return picture
}

func asJPEG(picture image.Image, quality int) string {
	var file strings.Builder
	_ = jpeg.Encode(&file, picture, &jpeg.Options{Quality: quality})
	return file.String()
}

func TestCompressReencodes(t *testing.T) {
	fft, c := tools(t, fake.FreeFileToolsConfig{MaxFileBytes: math.MaxInt64})
	photo := asJPEG(noise(), 100)
	decoded, _ := jpeg.Decode(strings.NewReader(photo))
	for asked, quality := range map[string]int{"10": 10, "95": 95, "": 80} {
		r := c.do(compress, c.form(asked, "image/jpeg", photo)).want(200, "Content-Type: image/jpeg")
		equal(t, "result at quality "+asked, sum(r.body), sum(asJPEG(decoded, quality)))
	}
	equal(t, "upload", last(fft.Uploads()),
		fake.Upload{Field: "file", Name: `写真 "1"`, ContentType: "image/jpeg", Size: len(photo), SHA256: sum(photo)})

	var drawing strings.Builder
	_ = png.Encode(&drawing, noise())
	r := c.do(compress, c.form("1", "image/png", drawing.String())).want(200, "Content-Type: image/png")
	if got, err := png.Decode(strings.NewReader(r.body)); err != nil || !bytes.Equal(got.(*image.Gray).Pix, noise().Pix) {
		t.Errorf("the PNG's pixels changed (error %v)", err)
	}
}

func TestCompressRefuses(t *testing.T) {
	photo := asJPEG(noise(), 90)
	huge := []byte(photo) // Its frame header claims 65,535 pixels each way.
	binary.BigEndian.PutUint32(huge[bytes.Index(huge, []byte{0xff, 0xc0})+5:], math.MaxUint32)

	_, c := tools(t, fake.FreeFileToolsConfig{})
	for _, tc := range []struct {
		body    func() string
		status  int
		message string
	}{
		{func() string { return c.form("80", "") }, 400, "needs a named file"},
		{func() string { return c.form("0", "image/jpeg", photo) }, 400, "from 1 to 100"},
		{func() string { return c.form("101", "image/jpeg", photo) }, 400, "from 1 to 100"},
		{func() string { return c.form("", "image/jpeg", photo)[:500] }, 400, "form cannot be read"},
		{func() string { return c.form("", "application/octet-stream", photo) }, 415, "declared as"},
		{func() string { return c.form("", "image/jpeg", "text") }, 415, "not a JPEG"},
		{func() string { return c.form("", "image/jpeg", photo[:len(photo)/2]) }, 415, "cannot be compressed"},
		{func() string { return c.form("", "image/jpeg", string(huge)) }, 415, "pixels"},
	} {
		if got := c.do(compress, tc.body()).want(tc.status).field("message"); !strings.Contains(got, tc.message) {
			t.Errorf("got %q, want it to say %q", got, tc.message)
		}
	}
}

func TestFileSizeLimit(t *testing.T) {
	bubble(t, "is 25 MiB", func(t *testing.T) {
		_, c := tools(t, fake.FreeFileToolsConfig{})
		file := strings.Repeat("x", 25<<20+1)
		c.do("POST /tool", c.form("80", "text/plain", file[1:])).want(200)
		c.do("POST /tool", c.form("80", "text/plain", file)).want(413)
	})
	bubble(t, "covers all the files of a request", func(t *testing.T) {
		fft, c := tools(t, fake.FreeFileToolsConfig{MaxFileBytes: 4})
		c.do("POST /tool", c.form("", "text/plain", "12", "34")).want(200)
		c.do("POST /tool", c.form("", "text/plain", "12", "345")).want(413)
		c.do("POST /tool", c.form("", "text/plain", strings.Repeat("x", 3<<20))).want(413)
		equal(t, "uploads", len(fft.Uploads()), 2)
	})
}

func TestRollingHour(t *testing.T) {
	bubble(t, "gives each request back an hour later", func(t *testing.T) {
		fft, c := tools(t, fake.FreeFileToolsConfig{})
		time.Sleep(30 * time.Minute)
		c.do("POST /tool", "").want(200, "X-RateLimit-Limit: 50", "X-RateLimit-Remaining: 49", "X-RateLimit-Bucket:")
		time.Sleep(20 * time.Minute)
		equal(t, "granted", fft.Spend(60), 49)
		c.do("POST /tool", "").want(429,
			"error=Rate limit exceeded", "retryAfter=2400", "Retry-After: 2400", "X-RateLimit-Remaining: 0")
		time.Sleep(40*time.Minute - 1)
		c.do("POST /tool", "").want(429, "Retry-After: 1")
		time.Sleep(time.Nanosecond)
		c.do("POST /tool", "").want(200, "X-RateLimit-Remaining: 0", "Retry-After:")
		c.do("POST /tool", "").want(429, "Retry-After: 1200")
		equal(t, "429s", fft.Stats().RateLimited, 3)
	})
	bubble(t, "charges failures, but not a wrong key or a fault", func(t *testing.T) {
		fft, c := tools(t, fake.FreeFileToolsConfig{Limit: 7})
		fft.Inject(fake.Fault{Status: 429})
		c.do("POST /tool", "").want(429, "error=Rate limit exceeded", "retryAfter=", "Retry-After:")
		c.do("POST /unmounted", "").want(404, "X-RateLimit-Remaining: 6")
		c.header.Set("X-Api-Key", "fft_wrong")
		c.do("POST /tool", "").want(401, "error=Unauthorized", "X-RateLimit-Limit: 7", "X-RateLimit-Remaining: 6")
	})
}

func TestMountedToolReadsTheForm(t *testing.T) {
	fft, c := tools(t, fake.FreeFileToolsConfig{})
	fft.Handle(compress, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"quality":%s}`, r.FormValue("quality"))
	}))
	c.do(compress, c.form("35", "text/plain", "not a picture")).want(200, "quality=35")
}
