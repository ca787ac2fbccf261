// Package scenes_test holds the client's tests that span subjects: pacing beside other
// programs, priorities, real connections, and creates and listings under many faults.
package scenes_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/harborkit/harborkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type link struct {
	ID   string `json:"id"`
	Slug string `json:"slug"`
}

var linkRoutes = harborkit.Routes{Path: "/links", Key: "slug"}
