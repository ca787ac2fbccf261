package compress

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/plain"
)

// A refusal records that the service would not take a file, so that no later run
// spends a request to hear it again. Its receipt says what was asked for.
type refusal struct {
	receipt
	Status  int    `json:"status"`
	Code    string `json:"error"`
	Message string `json:"message"`
}

var errRefused = errors.New("not uploaded, as the service refused it in an earlier run")

// refusalIn returns the service's response if err blames the file or the settings, and otherwise nil.
//
// Assumption: these statuses do; the vendor documents none. A 400 or a 422 that
// lacks the service's JSON may be a gateway's, and about anything.
func refusalIn(err error) *harborkit.APIError {
	api, ok := errors.AsType[*harborkit.APIError](err)
	if !ok || errors.Is(api, harborkit.ErrKeyLocked) {
		return nil
	}
	switch api.StatusCode {
	case http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType:
		return api
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		if api.Code != "" {
			return api
		}
	}
	return nil
}

func refusalPath(out string, f *File) string {
	return filepath.Join(out, stateFolder, "refusals", digest([]byte(f.name))+".json")
}

func writeRefusal(out string, f *File, asked receipt, api *harborkit.APIError) error {
	const longest = 300 // as much as an APIError prints
	return writeRecord(out, refusalPath(out, f), refusal{asked, api.StatusCode, plain.Short(api.Code, longest), plain.Short(api.Message, longest)})
}

// earlierRefusal returns the error that the same request met in an earlier run, or
// nil. A record that cannot be read counts as none, which costs one request.
func earlierRefusal(out string, f *File, want receipt) error {
	text, err := os.ReadFile(refusalPath(out, f))
	var r refusal
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err == nil && r.sameResult(want) {
		return fmt.Errorf("%w: %w", errRefused, &harborkit.APIError{StatusCode: r.Status, Code: r.Code, Message: r.Message})
	}
	return nil
}
