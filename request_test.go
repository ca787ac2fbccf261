package harborkit_test

import (
	"bytes"
	"encoding/json"
	"errors"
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
	"github.com/harborkit/harborkit/internal/testing/expect"
	"github.com/harborkit/harborkit/internal/testing/rig"
)

func TestDoSendsJSONAsItIs(t *testing.T) {
	const text = `{ "n": 9007199254740993, "s": "<&>" }`
	type named []byte
	path := filepath.Join(t.TempDir(), "body.json")
	expect.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	file, err := os.Open(path)
	expect.NoError(t, err)
	defer file.Close() //nolint:errcheck // It is only read.
	for _, in := range []any{
		file, strings.NewReader(text), bytes.NewBufferString(text), []byte(text), named(text), new([]byte(text)),
		new(strings.NewReader(text)), new(io.Reader(strings.NewReader(text))),
		harborkit.BytesBody("application/json", []byte(text)),
	} {
		s := rig.NewScript(rig.Reply(502, ""), rig.Okay)
		expect.NoError(t, rig.Connect(t, s, harborkit.WithBackoff(1, 1)).Do(t.Context(), "PUT", "/x", in, nil))
		for _, r := range s.Requests {
			expect.Equal(t, fmt.Sprintf("the body of a %T", in), r.Header.Get("Content-Type")+" "+bodyOf(t, r), "application/json "+text)
		}
	}
}

func TestDoRefusesABodyThatWouldBeChanged(t *testing.T) {
	for says, in := range map[string]any{
		"*strings.Reader, is not valid JSON": strings.NewReader("title=Shop"),
		"*bytes.Buffer, is not valid JSON":   new(bytes.Buffer),
		"[]uint8, is not valid JSON":         []byte("\x89PNG"),
		"nil *os.File":                       (*os.File)(nil),
		"bytes.Buffer, which has no":         *bytes.NewBufferString("{}"),
		"struct { title string }":            struct{ title string }{"Shop"},
		"json.RawMessage":                    `{"title": "Shop"}`,
		"needs its length":                   harborkit.Body{Open: harborkit.BytesBody("", []byte("{}")).Open},
		"32 MiB":                             io.LimitReader(zeros{}, 33<<20),
	} {
		s := rig.NewScript(rig.Okay)
		err := rig.Connect(t, s).Do(t.Context(), "PUT", "/x", in, nil)
		if !errors.Is(err, harborkit.ErrInvalidRequest) || !strings.Contains(err.Error(), says) || len(s.Times()) > 0 {
			t.Errorf("a %T gave %v after %d requests, want %q", in, err, len(s.Times()), says)
		}
	}
}

func TestDoKeepsEveryDigit(t *testing.T) {
	var out map[string]any
	expect.NoError(t, rig.Connect(t, rig.NewScript(rig.Reply(200, `{"id":9007199254740993}`))).Do(t.Context(), "GET", "/x", nil, &out))
	expect.Equal(t, "id", out["id"], any(json.Number("9007199254740993")))
	expect.Is(t, rig.Connect(t, rig.NewScript(rig.Reply(200, `{"id":1} {"id":2}`))).Do(t.Context(), "GET", "/x", nil, &out), harborkit.ErrBadResponse)
}

const pngHead = "\x89PNG\r\n\x1a\n"

func tempFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	expect.NoError(t, os.WriteFile(path, []byte(content), 0o600))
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
	rig.Virtual(t, "is sent whole, and the same on a retry", func(t *testing.T) {
		srv, rt := rig.Workspace(fake.LinkHarborConfig{})
		srv.Handle("/upload", http.HandlerFunc(describeForm))
		srv.Inject(fake.Fault{Status: 429, RetryAfter: time.Second})
		var got string
		expect.NoError(t, rig.Connect(t, rt).Do(t.Context(), "POST", "/upload", &harborkit.Form{
			Fields: url.Values{"alt": {"A cat"}},
			Files: []harborkit.FormFile{
				{Field: "image", Path: tempFile(t, "cat.jpg", pngHead+"more")},
				{Field: "note", Path: `dir/a"b`, Data: []byte{}},
			},
		}, &got))
		expect.Equal(t, "parts", got, "alt|||5 image|cat.jpg|image/png|12 note|a%22b|text/plain|0")
		calls := srv.Calls()
		expect.Equal(t, "the retry's body", calls[2].BodySHA256, calls[1].BodySHA256)
	})
	rig.Virtual(t, "is not resent once its file has changed", func(t *testing.T) {
		path := tempFile(t, "a.txt", "before")
		body, err := harborkit.Form{Files: []harborkit.FormFile{{Field: "file", Path: path}}}.Body()
		expect.NoError(t, err)
		s := rig.NewScript(func(r *http.Request) (*http.Response, error) {
			expect.NoError(t, os.WriteFile(path, []byte("after!"), 0o600))
			return rig.Reply(429, "", "Retry-After", "1")(r)
		})
		_, err = rig.Connect(t, s).Send(t.Context(), harborkit.Request{Method: "POST", Path: "/upload", Body: body})
		expect.Is(t, err, harborkit.ErrInvalidRequest)
		expect.Equal(t, "requests", len(s.Times()), 1)
	})
	for cause, file := range map[string]harborkit.FormFile{
		"Path is empty":     {Field: "file", Data: []byte("x")},
		"name is empty":     {Path: "a", Data: []byte("x")},
		"missing.png: ":     {Field: "file", Path: "missing.png"},
		"it is a directory": {Field: "file", Path: "."},
	} {
		rig.Virtual(t, "is refused: "+cause, func(t *testing.T) {
			s := rig.NewScript(rig.Okay)
			err := rig.Connect(t, s).Do(t.Context(), "POST", "/upload", harborkit.Form{Files: []harborkit.FormFile{file}}, nil)
			expect.Is(t, err, harborkit.ErrInvalidRequest)
			expect.Mentions(t, err, cause)
			expect.Equal(t, "requests", len(s.Times()), 0)
		})
	}
}

func TestSendTakesPathParams(t *testing.T) {
	s, events := rig.NewScript(rig.Okay), new(rig.Recorder)
	lh := rig.Connect(t, s, events.Option())
	send := func(params map[string]string) error {
		_, err := lh.Send(t.Context(), harborkit.Request{Path: "/pages/{page}/links/{id}?q=1", PathParams: params})
		return err
	}
	expect.NoError(t, send(map[string]string{"page": "{id}", "id": "a/b?"}))
	expect.Equal(t, "target", s.Requests[0].URL.RequestURI(), "/pages/%7Bid%7D/links/a%2Fb%3F?q=1")
	expect.Equal(t, "route", rig.Recorded[harborkit.CallEvent](events)[0].Route, "/pages/{page}/links/{id}")
	for _, bad := range []map[string]string{{"page": "1"}, {"page": "1", "id": ".."}, {"page": "1", "id": "2", "other": "3"}} {
		expect.Is(t, send(bad), harborkit.ErrInvalidRequest)
	}
	expect.Equal(t, "requests", len(s.Times()), 1)
}
