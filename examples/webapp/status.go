package main

import (
	"errors"
	"math"
	"net/http"
	"strconv"

	"github.com/harborkit/harborkit"
)

// respondTo answers your own caller after a call to LinkHarbor has failed.
func respondTo(w http.ResponseWriter, err error) {
	wait, later := harborkit.RetryAfter(err)
	if later {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	}
	status := http.StatusBadGateway // Your caller can do nothing about a rejected key, for one.
	switch {
	case errors.Is(err, harborkit.ErrOutcomeUnknown): // First, as it also matches the failure behind it.
	case later && errors.Is(err, harborkit.ErrRateLimited):
		status = http.StatusTooManyRequests
	case later:
		status = http.StatusServiceUnavailable
	case errors.Is(err, harborkit.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, harborkit.ErrConflict):
		status = http.StatusConflict
	case errors.Is(err, harborkit.ErrValidation):
		status = http.StatusUnprocessableEntity
	}
	http.Error(w, http.StatusText(status), status)
}
