//go:build unix

package bulk_test

import (
	"net/http/httptest"
	"os"
	"testing"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/disk"
)

// The client is not harbortest's, whose turns would be in memory anyway.
func TestASyncWithNoBaseWorksOnAReadOnlyFileSystem(t *testing.T) {
	workspace := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	server := httptest.NewServer(workspace)
	defer server.Close()
	client, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(server.URL))
	must(t, err)
	m := &merger{rig: &rig{t: t, client: client, records: workspace.Collection(route)}, routes: harborkit.Routes{Path: route, Key: "slug"}}

	dir := t.TempDir()
	t.Chdir(dir)
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "TMPDIR"} {
		t.Setenv(name, dir)
	}
	t.Setenv("HARBORKIT_CACHE_DIR", "")
	disk.Chmod(t, dir, 0o500)
	if err := os.WriteFile("probe", nil, 0o600); err == nil {
		t.Fatal("the folder can be written")
	}

	m.mustSync("a=1 b=1")
	m.mustSync("a=2 b=1")
	m.has("a=2 b=1")

	m.options.Base = "base"
	if _, err := m.sync("a=2 b=1 c=1"); err == nil {
		t.Error("a sync whose base cannot be saved succeeded")
	}
	m.has("a=2 b=1")
}
