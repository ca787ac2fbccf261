package bulk

import (
	"errors"
	"fmt"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/plain"
)

const (
	maxFailures = 1000    // how many a report lists
	maxError    = 4 << 10 // the bytes that each may hold
	maxLine     = 2000    // and may take in a line of output
)

// bounded returns r, but with only the start of its error's text if the error is large.
func bounded(r Result) Result {
	size := len(r.Err.Error())
	if api, ok := errors.AsType[*harborkit.APIError](r.Err); ok {
		size += len(api.Code) + len(api.Message) + len(api.RequestID) + len(api.Details) + len(fmt.Sprint(api.Header))
	}
	if size > maxError {
		r.Err = errors.New(plain.Short(r.Err.Error(), maxLine))
	}
	return r
}
