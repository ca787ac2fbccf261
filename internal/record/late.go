package record

import (
	"net/http"
	"time"
)

// LateWrite is how long a write may still be running after its failure. Assumption: 30 s.
const LateWrite = 30 * time.Second

// StillRuns returns how long a write may go on after a response with this status and
// error code, which are zero if there was none. A 5xx in the service's JSON comes only when
// it has stopped working on the request. A 502, a 504 and a 52x are a gateway's, whatever their body.
func StillRuns(status int, code string) time.Duration {
	if code != "" && status >= 500 && status < 520 && status != http.StatusBadGateway && status != http.StatusGatewayTimeout {
		return 0
	}
	return LateWrite
}
