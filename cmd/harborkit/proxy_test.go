package main

import "testing"

func TestProxyNeedsAWholeKey(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Setenv("LH_KEY_ID", "")
		r.run(exitUsage, "proxy").prints("").says("LH_KEY_ID is not set")
		r.Setenv("LH_KEY_SECRET", "")
		r.Setenv("FFT_API_KEY", " ")
		r.run(exitUsage, "proxy -- true").prints("").says("no key is set")
		r.run(exitUsage, "proxy --port 70000").prints("").says("--port")
	})
}
