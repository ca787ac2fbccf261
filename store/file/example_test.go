package file_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/store/file"
)

// Three runs of a program need one token between them.
func Example() {
	service := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	server := httptest.NewServer(service)
	defer server.Close()
	dir, _ := os.MkdirTemp("", "harborkit") // A real program would use a directory under os.UserCacheDir.
	defer func() { _ = os.RemoveAll(dir) }()

	run := func() error {
		store, err := file.New(dir)
		if err != nil {
			return err
		}
		lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithStore(store), harborkit.WithBaseURL(server.URL))
		if err != nil {
			return err
		}
		_, err = lh.Pages.List(context.Background())
		return err
	}
	for range 3 {
		if err := run(); err != nil {
			log.Print(err)
		}
	}
	fmt.Println("token exchanges:", service.Stats().Exchanges)
	// Output: token exchanges: 1
}
