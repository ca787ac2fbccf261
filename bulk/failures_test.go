package bulk_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/jarcoal/httpmock"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/harbortest"
)

// failures runs n items that each fail with a new error, and returns what the report keeps.
func failures(t *testing.T, n int, fail func() error) []bulk.Result {
	t.Helper()
	return slices.Collect(runJob(t, upTo(n), bulk.Job[int]{
		Workers: 1, Describe: describe(bulk.Item{}),
		Do: func(context.Context, int) error { return fail() },
	}, bulk.Counts{Failed: n}, bulk.ErrIncomplete).Failures())
}

func TestFailureKeepsLittleOfALargeResponse(t *testing.T) {
	large := strings.Repeat("\x1bé", 2000)
	for name, response := range map[string]harborkit.APIError{
		"code":       {Code: large},
		"message":    {Message: large},
		"request id": {RequestID: large},
		"details":    {Details: json.RawMessage(`"` + strings.Repeat("d", 5000) + `"`)},
		"header":     {Header: http.Header{"Large": {large}}},
		"all":        {Code: large, Message: large, RequestID: large, Details: json.RawMessage(`"` + strings.Repeat("d", 2046) + `"`)},
	} {
		t.Run(name, func(t *testing.T) {
			var original weak.Pointer[harborkit.APIError]
			kept := failures(t, 1, func() error {
				api := response
				api.StatusCode, original = http.StatusUnprocessableEntity, weak.Make(&api)
				return fmt.Errorf("saving: %w", errors.Join(context.DeadlineExceeded, &api))
			})[0].Err
			if runtime.GC(); original.Value() != nil {
				t.Error("the response is still in memory")
			}
			if wantText(t, kept.Error(), "saving", "422"); len(kept.Error()) > 4<<10 {
				t.Errorf("%d bytes are kept", len(kept.Error()))
			}
		})
	}
}

func TestFailureKeepsLittleOfALongText(t *testing.T) {
	kept := failures(t, 1, func() error { return errors.New(strings.Repeat("x", 5000)) })[0].Err
	if len(kept.Error()) > 4<<10 || errors.As(kept, new(*harborkit.APIError)) {
		t.Errorf("kept %#v", kept)
	}
}

func TestFailuresPastTheFirstThousandAreOnlyCounted(t *testing.T) {
	kept := failures(t, 1001, func() error {
		return &harborkit.APIError{StatusCode: http.StatusUnprocessableEntity, Message: strings.Repeat("é", 200), Details: []byte(`{"field":"title"}`)}
	})
	if api, ok := errors.AsType[*harborkit.APIError](kept[999].Err); len(kept) != 1000 || !ok || len(api.Message) != 400 {
		t.Errorf("%d are kept, and failure 1,000 is %v", len(kept), kept[999])
	}
}

func TestFailureShowsTheDetailsOfA422(t *testing.T) {
	client, mock := harbortest.MockLinkHarbor(t)
	long := strings.Repeat("long ", 2000)
	for body, want := range map[string]string{
		"{\"details\": {\n  \"field\": \"title\u009b\"\n}}":                    `Entity: {"field":"title\u009b"}`,
		`{"error": "` + long + `", "message": "` + long + `", "details": [1]}`: `...: [1]`,
		`{"details": ["title", "` + long + `"]}`:                               `Entity: ["title","long long`,
	} {
		mock.RegisterResponder(http.MethodPost, route, httpmock.NewStringResponder(http.StatusUnprocessableEntity, body))
		kept := failures(t, 1, func() error { return client.Do(t.Context(), http.MethodPost, route, 1, nil) })[0]
		for _, text := range []string{kept.String(), kept.Err.Error()} {
			if wantText(t, text, want); len(text) > 1100 || strings.Count(text, want) != 1 {
				t.Errorf("%d bytes: %s", len(text), text)
			}
		}
	}
}
