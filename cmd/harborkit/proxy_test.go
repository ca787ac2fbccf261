package main

import (
	"os"
	"testing"
)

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

func TestProxyServesBothServicesWithAReserveAboveTheSmallerLimit(t *testing.T) {
	setEnvironment(t, "http://127.0.0.1:1")
	r := newRig(t) // In real time, as the proxy listens on loopback.
	r.signals <- os.Interrupt
	r.run(exitOK, "proxy --reserve 100").shows("LH_BASE_URL", "FFT_BASE_URL").says("applies only to LinkHarbor")
}
