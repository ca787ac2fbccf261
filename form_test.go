package harborkit_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

const pngHead = "\x89PNG\r\n\x1a\n"

func tempFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// describeForm responds with a JSON string that lists the parts of the request's form.
func describeForm(w http.ResponseWriter, r *http.Request) {
	var parts []string
	for reader, err := r.MultipartReader(); err == nil; {
		part, err := reader.NextPart()
		if err != nil {
			break
		}
		data, _ := io.ReadAll(part) // The fake has it in memory.
		parts = append(parts, fmt.Sprint(part.FormName(), "|", part.FileName(), "|", part.Header.Get("Content-Type"), "|", len(data)))
	}
	fmt.Fprintf(w, "%q", strings.Join(parts, " "))
}

func TestForm(t *testing.T) {
	virtual(t, "is sent whole, and the same on a retry", func(t *testing.T) {
		srv, rt := workspace(fake.LinkHarborConfig{})
		srv.Handle("/upload", http.HandlerFunc(describeForm))
		srv.Inject(fake.Fault{Status: 429, RetryAfter: time.Second})
		var got string
		must(t, connect(t, rt).Do(t.Context(), "POST", "/upload", &harborkit.Form{
			Fields: url.Values{"alt": {"A cat"}},
			Files: []harborkit.FormFile{
				{Field: "image", Path: tempFile(t, "cat.jpg", pngHead+"more")},
				{Field: "note", Path: `dir/a"b`, Data: []byte{}},
			},
		}, &got))
		equal(t, "parts", got, "alt|||5 image|cat.jpg|image/png|12 note|a%22b|text/plain|0")
		calls := srv.Calls()
		equal(t, "the retry's body", calls[2].BodySHA256, calls[1].BodySHA256)
	})
	virtual(t, "is not resent once its file has changed", func(t *testing.T) {
		path := tempFile(t, "a.txt", "before")
		body, err := harborkit.Form{Files: []harborkit.FormFile{{Field: "file", Path: path}}}.Body()
		must(t, err)
		s := newScript(func(r *http.Request) (*http.Response, error) {
			must(t, os.WriteFile(path, []byte("after!"), 0o600))
			return reply(429, "", "Retry-After", "1")(r)
		})
		_, err = connect(t, s).Send(t.Context(), harborkit.Request{Method: "POST", Path: "/upload", Body: body})
		matches(t, err, harborkit.ErrInvalidRequest)
		equal(t, "requests", len(s.times()), 1)
	})
	for cause, file := range map[string]harborkit.FormFile{
		"Path is empty":     {Field: "file", Data: []byte("x")},
		"name is empty":     {Path: "a", Data: []byte("x")},
		"missing.png: ":     {Field: "file", Path: "missing.png"},
		"it is a directory": {Field: "file", Path: "."},
	} {
		virtual(t, "is refused: "+cause, func(t *testing.T) {
			s := newScript(okay)
			err := connect(t, s).Do(t.Context(), "POST", "/upload", harborkit.Form{Files: []harborkit.FormFile{file}}, nil)
			matches(t, err, harborkit.ErrInvalidRequest)
			mentions(t, err, cause)
			equal(t, "requests", len(s.times()), 0)
		})
	}
}

func mentions(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %q does not mention %q", err, part)
		}
	}
}

func TestSendTakesPathParams(t *testing.T) {
	s, events := newScript(okay), new(recorder)
	lh := connect(t, s, events.option())
	send := func(params map[string]string) error {
		_, err := lh.Send(t.Context(), harborkit.Request{Path: "/pages/{page}/links/{id}?q=1", PathParams: params})
		return err
	}
	must(t, send(map[string]string{"page": "{id}", "id": "a/b?"}))
	equal(t, "target", s.requests[0].URL.RequestURI(), "/pages/%7Bid%7D/links/a%2Fb%3F?q=1")
	equal(t, "route", recorded[harborkit.CallEvent](events)[0].Route, "/pages/{page}/links/{id}")
	for _, bad := range []map[string]string{{"page": "1"}, {"page": "1", "id": ".."}, {"page": "1", "id": "2", "other": "3"}} {
		matches(t, send(bad), harborkit.ErrInvalidRequest)
	}
	equal(t, "requests", len(s.times()), 1)
}
