package calls_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/calls"
	"github.com/harborkit/harborkit/fake"
)

func Example() {
	harbor := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	harbor.Collection("/demo/records") // An illustration, not a real route.
	server := httptest.NewServer(harbor)
	client, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(server.URL))
	if err != nil {
		log.Fatal(err)
	}
	list, err := calls.Read(strings.NewReader(`
		{"method": "POST", "path": "/demo/records", "body": {"title": "Shop"}}
		{"method": "POST", "path": "/demo/records", "body": {"title": "Blog"}}
	`), client.BaseURL())
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "calls")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is temporary.
	defer server.Close()

	job, err := calls.Job(client, list, calls.Options{})
	if err != nil {
		fmt.Println(err)
		return
	}
	job.Journal = filepath.Join(dir, "journal")
	for range 2 {
		report, err := bulk.Run(context.Background(), bulk.Values(list), job)
		fmt.Println(report.Done, "done,", report.Skipped, "skipped,", err)
	}
	// Output:
	// 2 done, 0 skipped, <nil>
	// 0 done, 2 skipped, <nil>
}

func ExampleRead() {
	_, err := calls.Read(strings.NewReader(`{"method": "get", "path": "/v1/pages"}
{"method": "POST", "path": "/demo/records", "boddy": {}}
{"method": "DELETE"}`), "https://dock.at-harbor.com")
	fmt.Println(err)
	// Output:
	// line 2: unknown field "boddy": a call has "method", "path", "body" and "id"
	// line 3: "path" is missing
}
