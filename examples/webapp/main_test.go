package main

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/harborkit/harborkit/harbortest"
)

func TestUsersAreServedWhileTheJobTakesTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, workspace := harbortest.LinkHarbor(t)
		var out strings.Builder
		if err := run(t.Context(), &out, client, workspace); err != nil {
			t.Fatal(err)
		}
		want := regexp.MustCompile(`450 done, in 1[78]s\n.* [67]\d requests, 0 failed; the slowest took (0s|[1-4]?\d?\dms)\n.* (59\d|600) of .*, 0 refused`)
		if !want.MatchString(out.String()) {
			t.Errorf("got:\n%s", &out)
		}
	})
}
