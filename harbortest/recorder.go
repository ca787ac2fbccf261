package harbortest

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/go-cleanhttp"
	"go.yaml.in/yaml/v4"
	"gopkg.in/dnaeon/go-vcr.v4/pkg/cassette"

	"github.com/harborkit/harborkit/internal/plain"
)

// A recorder sends requests to the network, and adds them to a cassette.
type recorder struct {
	t       testing.TB
	network *http.Transport

	mu       sync.Mutex
	tape     *cassette.Cassette
	redactor *redactor
}

// newRecorder returns a recorder that saves its cassette after the test's own cleanup.
func newRecorder(t testing.TB, name string, redactor *redactor) *recorder {
	r := &recorder{t: t, network: cleanhttp.DefaultPooledTransport(), tape: cassette.New(name), redactor: redactor}
	r.tape.MarshalFunc = yaml.Marshal
	redactor.rememberEnv()
	t.Cleanup(func() {
		r.network.CloseIdleConnections()
		if t.Failed() || t.Skipped() {
			t.Logf("harbortest: %s was not written, as the test did not pass", r.tape.File)
			return
		}
		if err := r.save(); err != nil {
			t.Errorf("harbortest: %v", err)
		}
	})
	return r
}

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	req, sent, err := buffered(req)
	if err != nil {
		return nil, err
	}
	req.Header.Del("Accept-Encoding") // So that net/http decompresses the body, which can then be searched.
	var body []byte
	resp, err := r.network.RoundTrip(req)
	if err == nil {
		body, err = readAll(&resp.Body)
	}
	if err != nil {
		if !isExchange(req) {
			r.t.Errorf("harbortest: a %s got no whole response, which a cassette cannot replay; record again", req.Method)
		}
		return nil, err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	i := &cassette.Interaction{Request: summarize(req, sent), Response: cassette.Response{
		Proto: resp.Proto, ProtoMajor: resp.ProtoMajor, ProtoMinor: resp.ProtoMinor,
		Code: resp.StatusCode, Headers: resp.Header.Clone(), Body: string(body),
	}}
	r.redactor.maskInteraction(req.Header, i)
	if !isExchange(req) {
		r.tape.AddInteraction(i)
	}
	return resp, nil
}

// save writes the cassette, and lists the text fields that it kept. It scrubs the
// cassette only now, as a value may appear before it is known to be a secret.
func (r *recorder) save() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.redactor.scrub(r.tape.Interactions)
	if err := r.tape.Save(); err != nil {
		return err
	}
	if kept := keptFields(r.tape.Interactions); len(kept) > 0 {
		// Not the test's log, which is hidden when the test passes.
		fmt.Fprintf(os.Stderr, "harbortest: %s keeps the text of these fields: %s\n"+
			"\tIf one is a secret, name it in Cassette.Redact and record again.\n", r.tape.File, plain.Line(strings.Join(kept, ", ")))
	}
	return nil
}

// randomEventID is an id that package ingest gives an event, which differs in each run.
var randomEventID = regexp.MustCompile(`"event_id":"[0-9a-f]{32}"`)

// summarize returns what a cassette keeps of a request: what is the same in each run, and no header.
func summarize(req *http.Request, body []byte) cassette.Request {
	text := randomEventID.ReplaceAllString(string(body), `"event_id":"random"`)
	if form, err := summarizeForm(req.Header.Get("Content-Type"), body); err == nil {
		text = form
	} else if !utf8.Valid(body) {
		text = digest(body)
	}
	return cassette.Request{Method: req.Method, URL: req.URL.String(), Body: text}
}

// summarizeForm returns a multipart form as a line for each part, without its random boundary.
func summarizeForm(contentType string, body []byte) (string, error) {
	_, params, _ := mime.ParseMediaType(contentType) // With no boundary, the reader fails.
	var text strings.Builder
	parts := multipart.NewReader(bytes.NewReader(body), params["boundary"])
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped one means that the form is malformed.
			return text.String(), nil
		}
		if err != nil {
			return "", err
		}
		data, err := io.ReadAll(part)
		if err != nil {
			return "", err
		}
		value := url.QueryEscape(string(data))
		if part.FileName() != "" {
			value = "@" + part.FileName() + " " + digest(data)
		}
		fmt.Fprintf(&text, "%s=%s\n", part.FormName(), value)
	}
}

func digest(data []byte) string {
	return fmt.Sprintf("(%d bytes, SHA-256 %x)", len(data), sha256.Sum256(data))
}

// buffered consumes a request's body, as a transport must, and returns it with a copy of the request.
func buffered(req *http.Request) (_ *http.Request, body []byte, err error) {
	req = req.Clone(req.Context())
	if req.Body != nil {
		body, err = readAll(&req.Body)
	}
	return req, body, err
}

// readAll returns a body's content, and replaces the body with one in memory.
func readAll(body *io.ReadCloser) ([]byte, error) {
	data, err := io.ReadAll(*body)
	err = errors.Join(err, (*body).Close())
	*body = io.NopCloser(bytes.NewReader(data))
	return data, err
}
