package main

import (
	"strings"
	"testing"
	"time"

	"github.com/harborkit/harborkit/cmd/harborkit/internal/doctor"
	"github.com/harborkit/harborkit/fake"
)

func TestDoctorPassesAgainstTheFake(t *testing.T) {
	withRig(t, func(r *rig) {
		r.records.Paginate(1, fake.PageByCursor)
		r.must(r.records.Seed(map[string]string{"slug": "private-1"}, map[string]string{"slug": "private-2"}))
		for run := 1; run <= 2; run++ { // Neither the stored token nor a cached result stands in.
			r.run(exitOK, "doctor --upload --path "+demoPath).shows("14 ok, 0 mismatched, 0 skipped").hides("private-", fake.KeySecret)
			if exchanges, uploads := r.harbor.Stats().Exchanges, r.files.Stats().Requests; exchanges != run || uploads != run {
				r.Errorf("%d exchanges and %d uploads after %d runs", exchanges, uploads, run)
			}
		}
		r.run(exitOK, "doctor --path "+demoPath).shows("cursor\n\nIn Go:\n\nimport (\n", "\tSlug string `json:\"slug\"`\n}\n")
		report := decode[doctor.Report](t, r.run(exitOK, "doctor --json --store none --path "+demoPath).stdout)
		if report.Count(doctor.Skipped) != 1 {
			r.Errorf("want only the store skipped: %+v", report)
		}
		r.run(exitOK, strings.TrimPrefix(report.Settings.List, "harborkit ")).shows("private-1", "private-2")
	})
}

func TestDoctorsExitCodes(t *testing.T) {
	withRig(t, func(r *rig) {
		r.harbor.SetSkew(40 * time.Second)
		r.run(exitFailed, "doctor").shows("mismatch  clock", "effect:").says("1 of 10 checks")
		r.harbor.Inject(fake.Fault{Status: 503})
		r.run(exitTryLater, "doctor --json").shows(`"error":"the checks of LinkHarbor could not be finished: 503`)
		r.run(exitFailed, "doctor --path /mistyped").shows("404", "Take the path").hides("--unpaged")
		r.run(exitUsage, "doctor --path /a/{b}").says("{name}")
	})
	t.Run("with one service's key", func(t *testing.T) {
		withRig(t, func(r *rig) {
			t.Setenv("LH_KEY_ID", "")
			r.run(exitUsage, "doctor").says("LH_KEY_ID is not set")
			r.run(exitOK, "doctor --upload").shows("4 ok")
			t.Setenv("FFT_API_KEY", "wrong")
			r.run(exitUsage, "doctor --upload").says("FreeFileTools rejected the key")
		})
	})
}

func TestDoctorEndsARejectedKeysWait(t *testing.T) {
	withRig(t, func(r *rig) {
		r.harbor.RevokeKey(fake.KeyID)
		r.run(exitUsage, "pages")
		time.Sleep(time.Minute)
		r.run(exitUsage, "pages").says("6h0m0s", "harborkit doctor")
		r.run(exitUsage, "doctor").says("LinkHarbor rejected the key").shows("Stopped by an error")
		r.harbor.AddKey(fake.KeyID, fake.KeySecret)
		r.run(exitUsage, "pages").says("harborkit doctor")
		r.run(exitOK, "doctor")
		r.run(exitOK, "pages")
	})
}
