package compress_test

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/compress"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

var unsupported = fake.Fault{Status: http.StatusUnsupportedMediaType, Body: `{"error":"Unsupported","message":"No CMYK."}`}

// one runs a job whose only file is in the folder in. It checks the requests that a dry
// run foresees and that the job makes, and returns the file's error, or else the job's.
func (r *rig) one(requests int) (failure error) {
	r.Helper()
	tree, err := compress.Find([]string{"in"}, "out")
	r.must(err)
	job := tree.Job(r.client, r.opts)
	job.OnResult = func(_ *compress.File, result bulk.Result) { failure = result.Err }
	before := r.server.Stats().Requests
	job.DryRun = true
	plan, err := bulk.Run(r.Context(), bulk.Values(tree.Files), job)
	r.must(err)
	job.DryRun = false
	_, err = bulk.Run(r.Context(), bulk.Values(tree.Files), job)
	if made := r.server.Stats().Requests - before; made != requests || plan.Requests != requests {
		r.Errorf("%d requests were planned and %d made, want %d (%v)", plan.Requests, made, requests, failure)
	}
	return cmp.Or(failure, err)
}

func TestARefusalIsReportedWithoutARequestUntilSomethingChanges(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"the content":  func(r *rig) { r.photos("in/a.jpg") },
		"the name":     func(r *rig) { r.must(os.Rename("in/a.jpg", "in/a.jpeg")) },
		"the quality":  func(r *rig) { r.opts.Quality = 30 },
		"RetryRefused": func(r *rig) { r.opts.RetryRefused = true },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.photos("in/a.jpg")
				r.server.Inject(unsupported)
				for _, requests := range []int{1, 0, 0} {
					api, ok := errors.AsType[*harborkit.APIError](r.one(requests))
					if !ok || api.StatusCode != unsupported.Status || api.Code != "Unsupported" || api.Message != "No CMYK." {
						r.Errorf("the failure is %v", api)
					}
				}
				change(r)
				r.must(r.one(1))

				r.opts.RetryRefused = false // A success has ended the refusal.
				r.must(os.Remove(r.run(bulk.Counts{Skipped: 1}, "out", "in").Files[0].Output))
				r.must(r.one(1))
			})
		})
	}
}

func TestOnlyARefusalOfTheFileIsRemembered(t *testing.T) {
	const page, locked = "<html>Blocked</html>", `{"error":"api_key_locked"}`
	for _, tc := range []struct {
		status     int
		body       string
		remembered bool
	}{
		{400, unsupported.Body, true}, {413, page, true}, {415, page, true}, {422, unsupported.Body, true},
		{400, page, false}, {400, locked, false}, {401, unsupported.Body, false}, {402, unsupported.Body, false},
		{403, unsupported.Body, false}, {404, unsupported.Body, false}, {408, unsupported.Body, false},
		{429, unsupported.Body, false}, {500, unsupported.Body, false},
	} {
		t.Run(fmt.Sprint(tc.status), func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.client, r.server = harbortest.FreeFileTools(r.T, harborkit.WithMaxRetries(0))
				r.photos("in/a.jpg")
				r.server.Inject(fake.Fault{Status: tc.status, Body: tc.body})
				if r.one(1) == nil {
					r.Error("the refusal was not reported")
				}
				if tc.remembered {
					r.run(bulk.Counts{Failed: 1}, "out", "in")
				} else {
					r.run(bulk.Counts{Done: 1}, "out", "in")
				}
			})
		})
	}
}

func TestOnlyWhatBeginsLikeAnImageIsUploaded(t *testing.T) {
	for head, requests := range map[string]int{
		"<!DOCTYPE html><title>404</title>": 0, "version https://git-lfs": 0, "BMW service notes": 0, "%PDF-1.7": 0, "PK\x03\x04": 0,
		"\x00\x00\x00\x00": 0, "\x00\x00\x00\x14ftypqt  ": 0,
		"\x89PNG\r\n\x1a\n": 1, "GIF89a\x01\x00": 1, "BM\x10\x00": 1, "RIFF\x00\x00\x00\x00WEBPVP8 ": 1, "II*\x00": 1, "MM\x00*": 1,
		"\x00\x00\x00\x18ftypheic": 1, "\x00\x00\x00\x18ftypmif1": 1, "\x00\x00\x00\x1cftypavis": 1,
	} {
		withRig(t, func(r *rig) {
			r.write("in/a.jpg", []byte(head))
			if err := r.one(requests); strings.Contains(fmt.Sprint(err), "not an image") != (requests == 0) {
				r.Errorf("%q gave %v", head, err)
			}
		})
	}
}

// Output folders hold these refusals, so their names and content must never change.
func TestTheRefusalsFormat(t *testing.T) {
	withRig(t, func(r *rig) {
		r.photos("in/sub/a.jpg")
		r.opts.Quality = 70
		r.server.Inject(unsupported)
		_ = r.one(1)
		digest := func(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s)))[:32] }
		path := "out/.harborkit/refusals/" + digest("sub/a.jpg") + ".json"
		want := fmt.Sprintf(`{"format":1,"input":%q,"content":%q,"client":%q,"quality":70,"status":415,"error":"Unsupported","message":"No CMYK."}`+"\n",
			digest("../in/sub/a.jpg"), digest(string(r.read("in/sub/a.jpg"))), r.client.Identity())
		if got := string(r.read(path)); got != want {
			r.Errorf("got %swant %s", got, want)
		}

		for _, unusable := range []string{want[:len(want)/2], strings.Replace(want, `"format":1`, `"format":2`, 1)} {
			r.write(path, []byte(unusable))
			r.server.Inject(unsupported)
			_ = r.one(1)
		}
	})
}
