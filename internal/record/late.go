package record

import (
	"net/http"
	"time"
)

// Lag is how long a listing may take to show a write that has ended. Assumption: 5 s.
const Lag = 5 * time.Second

// LateWrite is how long a write may still be running after its failure. Assumption: 30 s.
const LateWrite = 30 * time.Second

// StillRuns returns how long a failed write may take to show, given its response's status
// and error code, which are zero if there was none. Only a reading that begins after that
// can show that it was not applied.
//
// A 5xx in the service's JSON comes only when it has stopped working on the request, so
// that takes [Lag]. A 502, a 504 and a 52x are a gateway's, whatever their body.
func StillRuns(status int, code string) time.Duration {
	fromGateway := code == "" || status == http.StatusBadGateway || status == http.StatusGatewayTimeout || status >= 520
	if status >= 500 && !fromGateway {
		return Lag
	}
	return LateWrite
}
