package fake

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"strconv"
	"time"
)

// response is a response that has not been sent yet. Holding it back lets the
// budget's headers depend on the status, and lets a fault spoil it.
type response struct {
	header http.Header
	status int
	body   bytes.Buffer

	workspace, bucket string
	charged           bool
}

func (w *response) Header() http.Header { return w.header }

func (w *response) WriteHeader(status int) {
	if w.status == 0 && status >= http.StatusOK {
		w.status = status
	}
}

func (w *response) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.body.Write(p)
}

func (w *response) sendHeader(to http.ResponseWriter) {
	if w.body.Len() > 0 && w.header.Get("Content-Length") == "" {
		w.header.Set("Content-Length", strconv.Itoa(w.body.Len()))
	}
	maps.Copy(to.Header(), w.header)
	to.WriteHeader(w.status)
}

// code returns the "error" field of a refusal, if it has one.
func (w *response) code() string {
	if w.status < http.StatusBadRequest {
		return ""
	}
	var body struct{ Error string }
	_ = json.Unmarshal(w.body.Bytes(), &body) // Any other body has no code.
	return body.Error
}

func (w *response) setBudget(limit, left int) {
	w.header.Set("X-RateLimit-Limit", strconv.Itoa(limit))
	w.header.Set("X-RateLimit-Remaining", strconv.Itoa(left))
}

func setRetryAfter(w http.ResponseWriter, wait time.Duration) {
	if wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(seconds(wait)))
	}
}

// seconds rounds up, so that a client that waits as told has waited enough.
func seconds(d time.Duration) int {
	return int((d + time.Second - 1) / time.Second)
}

// madeUpCode stands in where a service documents no code for a status.
func madeUpCode(status int) string {
	return "fake_" + strconv.Itoa(status)
}
