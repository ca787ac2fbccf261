package fake

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"strconv"
	"time"
)

// answer is a response that has not been sent yet. Holding it back lets the
// budget's headers depend on the status, and lets a fault spoil it.
type answer struct {
	header http.Header
	status int
	body   bytes.Buffer

	bucket  string
	charged bool
}

func (a *answer) Header() http.Header { return a.header }

func (a *answer) WriteHeader(status int) {
	if a.status == 0 && status >= http.StatusOK {
		a.status = status
	}
}

func (a *answer) Write(p []byte) (int, error) {
	a.WriteHeader(http.StatusOK)
	return a.body.Write(p)
}

func (a *answer) sendHeader(w http.ResponseWriter) {
	if a.body.Len() > 0 && a.header.Get("Content-Length") == "" {
		a.header.Set("Content-Length", strconv.Itoa(a.body.Len()))
	}
	maps.Copy(w.Header(), a.header)
	w.WriteHeader(a.status)
}

// code returns the "error" field of a refusal, if it has one.
func (a *answer) code() string {
	if a.status < http.StatusBadRequest {
		return ""
	}
	var body struct{ Error string }
	_ = json.Unmarshal(a.body.Bytes(), &body) // Any other body has no code.
	return body.Error
}

func (a *answer) setBudget(limit, left int) {
	a.header.Set("X-RateLimit-Limit", strconv.Itoa(limit))
	a.header.Set("X-RateLimit-Remaining", strconv.Itoa(left))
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
