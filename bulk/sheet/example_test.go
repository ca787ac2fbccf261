package sheet_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/fake"
)

// The route is an illustration, mounted on the fake.
func Example() {
	workspace := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	_ = workspace.Collection("/demo/links").Seed(map[string]string{"slug": "shop", "title": "Shop"})
	server := httptest.NewServer(workspace)
	defer server.Close()
	lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(server.URL))
	if err != nil {
		fmt.Println(err)
		return
	}

	file := strings.NewReader("slug,title,rank:number\nshop,Our shop,\nblog,Blog,2\n")
	table, err := sheet.Read(file, sheet.Options{Path: "/demo/links", Key: "slug"})
	if err != nil {
		fmt.Println(err)
		return
	}
	plan, err := table.Plan(context.Background(), lh)
	if err != nil {
		fmt.Println(err)
		return
	}
	for change := range plan.Changes() {
		fmt.Println(change)
	}
	fmt.Println(plan.Apply(context.Background()))
	// Output:
	// create "blog" in /demo/links
	//   rank: 2
	//   slug: "blog"
	//   title: "Blog"
	// update "shop" in /demo/links
	//   title: "Shop" -> "Our shop"
	// 2 done <nil>
}
