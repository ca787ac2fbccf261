//go:build simulation

package sheet_test

import "testing"

func TestALargeSyncThroughFaultsEndsExactInOneRun(t *testing.T) {
	syncThroughFaults(t, faultScene{rows: 5000, pageSize: 200, faultEvery: 100})
}
