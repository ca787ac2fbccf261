//go:build simulation

package engine_test

import "testing"

func TestWhatALargeSyncCosts(t *testing.T) {
	playCosts(t, sizes{oneEdit: 10000, updates: 3000, collections: 200, halved: 8000})
	playOneEdit(t, 100000)
}
