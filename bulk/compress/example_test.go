package compress_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/compress"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
)

func Example() {
	server := httptest.NewServer(fake.NewFreeFileTools(fake.FreeFileToolsConfig{}))
	client, err := freefiletools.New(freefiletools.Config{APIKey: fake.APIKey}, harborkit.WithBaseURL(server.URL))
	if err != nil {
		log.Fatal(err)
	}
	photos, err := os.MkdirTemp("", "photos")
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(photos, "harbour.jpg"), photo(1, 100), 0o666); err != nil {
		log.Fatal(err)
	}
	tree, err := compress.Find([]string{photos}, filepath.Join(photos, "small"))
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(photos) //nolint:errcheck // It is temporary.
	defer server.Close()

	job := tree.Job(client, compress.Options{Quality: 80})
	report, err := bulk.Run(context.Background(), bulk.Values(tree.Files), job)
	before, after := tree.Sizes()
	fmt.Println(report, err)
	fmt.Println("smaller:", after < before)
	// Output:
	// 1 done <nil>
	// smaller: true
}
