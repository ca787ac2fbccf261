package main

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

func TestOnlyTheRevokedWorkspaceFailsAndNoLinkIsDoubled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		harbor := fake.NewLinkHarbor(fake.LinkHarborConfig{})
		var out strings.Builder
		if err := run(t.Context(), &out, harbor, t.TempDir(), harborkit.WithBaseURL("https://harbor.invalid"), harbortest.Connect(t, harbor)); err != nil {
			t.Fatal(err)
		}
		want := regexp.MustCompile(`customer-31 has its key rotated.*\nFirst run: 49 done, 1 failed\n.*customer-18.*401.*\n.*\nSecond run: 50 done\n.* 300 links of 300, and refused 0 `)
		if !want.MatchString(out.String()) {
			t.Errorf("got:\n%s", &out)
		}
	})
}
