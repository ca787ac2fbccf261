package harborkit_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

// demo returns a client of a fake LinkHarbor on loopback, which has one page.
func demo(opts ...harborkit.Option) (lh *harborkit.LinkHarbor, harbor *fake.LinkHarbor, stop func()) {
	harbor = fake.NewLinkHarbor(fake.LinkHarborConfig{})
	server := httptest.NewServer(harbor)
	lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, append(opts, harborkit.WithBaseURL(server.URL))...)
	if err := errors.Join(err, harbor.SeedPages(map[string]string{"title": "Home"})); err != nil {
		log.Fatal(err)
	}
	return lh, harbor, server.Close
}

func Example() {
	// The fake stands in for LinkHarbor. With a real key, leave out WithBaseURL.
	server := httptest.NewServer(fake.NewLinkHarbor(fake.LinkHarborConfig{}))
	defer server.Close()

	lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithBaseURL(server.URL))
	if err != nil {
		fmt.Println(err)
		return
	}
	for page, err := range lh.Pages.All(context.Background(), harborkit.Paging{}) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(page)
	}
	fmt.Println(lh.Remaining().Limit, "requests a minute")
	// Output: 600 requests a minute
}

// The route and its fields are illustrations: take yours from the vendor's reference.
func ExampleCollection() {
	lh, harbor, stop := demo(harborkit.WithBackoff(time.Millisecond, time.Second))
	defer stop()
	stored := harbor.Collection("/v1/demo")
	harbor.Inject(fake.Fault{At: fake.AfterWrite, Status: http.StatusBadGateway}) // Applied, yet reported as failed.

	type link struct {
		ID    string                `json:"id,omitzero"`
		Slug  string                `json:"slug,omitzero"`
		Title harborkit.Opt[string] `json:"title,omitzero"`
	}
	ctx := context.Background()
	links := harborkit.NewCollection[link](lh, harborkit.Routes{Path: "/v1/demo", Key: "slug"})
	shop, err := links.Create(ctx, link{Slug: "shop", Title: harborkit.Set("Shop")})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("%s\n", stored.Records())

	_, err = links.Update(ctx, shop.ID, link{Title: harborkit.Null[string]()})
	fmt.Printf("%s %v\n", stored.Records(), err)
	// Output:
	// [{"id":"rec_1","slug":"shop","title":"Shop"}]
	// [{"id":"rec_1","slug":"shop","title":null}] <nil>
}

// The route and its paging are illustrations: take yours from the vendor's reference.
func ExampleCollection_Edit() {
	lh, harbor, stop := demo()
	defer stop()
	stored := harbor.Collection("/v1/demo")
	_ = stored.Seed(json.RawMessage(`{"id":"1","stock":1,"theme":{"colour":"red","font":"serif"}}`))

	type product struct { // It lacks the font.
		Stock int `json:"stock,omitempty"`
		Theme struct {
			Colour string `json:"colour"`
		} `json:"theme"`
	}
	products := harborkit.NewCollection[product](lh, harborkit.Routes{Path: "/v1/demo"})
	_, err := products.Edit(context.Background(), "1", func(p *product) error {
		p.Stock--
		p.Theme.Colour = "blue"
		return nil
	})
	fmt.Printf("%s %v\n", stored.Records(), err)
	// Output: [{"id":"1","stock":0,"theme":{"colour":"blue","font":"serif"}}] <nil>
}

func ExampleRetryAfter() {
	lh, harbor, stop := demo(harborkit.WithMaxRetries(0))
	defer stop()
	harbor.Inject(fake.Fault{Status: http.StatusServiceUnavailable, RetryAfter: time.Minute})

	_, err := lh.Pages.List(context.Background())
	if wait, ok := harborkit.RetryAfter(err); ok {
		fmt.Println("try again in", wait)
	}
	// Output: try again in 1m0s
}

func ExampleAll() {
	lh, harbor, stop := demo()
	defer stop()

	type link struct{ Slug string }
	links := harbor.Collection("/v1/demo")
	links.Paginate(2, fake.PageByCursor)
	if err := links.Seed(link{"shop"}, link{"blog"}, link{"jobs"}); err != nil {
		fmt.Println(err)
		return
	}
	for l, err := range harborkit.All[link](context.Background(), lh, "/v1/demo", harborkit.ByCursor("next_cursor", "cursor")) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(l.Slug)
	}
	// Output:
	// shop
	// blog
	// jobs
}

// A page's fields are not documented: take yours from the vendor's reference.
func ExampleList() {
	lh, _, stop := demo()
	defer stop()

	type page struct{ Title string }
	listing, err := harborkit.List[page](context.Background(), lh, "/v1/pages")
	fmt.Println(listing.Items, err)
	// Output: [{Home}] <nil>
}

// The route here is an illustration, mounted on the fake.
func ExampleClient_Do() {
	lh, harbor, stop := demo()
	defer stop()
	harbor.Collection("/v1/demo")

	type record struct {
		ID    string `json:"id"`
		Title string `json:"title"`
	}
	ctx := context.Background()
	if err := lh.Do(ctx, http.MethodPost, "/v1/demo", record{"a/b", "Shop"}, nil); err != nil {
		fmt.Println(err)
	}

	var got record
	var resp harborkit.Response
	err := lh.Do(ctx, http.MethodGet, "/v1/demo/{id}", nil, &got,
		harborkit.PathParam("id", "a/b"), harborkit.Query(url.Values{"lang": {"en"}}), harborkit.CaptureResponse(&resp))
	fmt.Println(resp.StatusCode, got.Title, err)
	// Output: 200 Shop <nil>
}

// A server can apply a write and still fail, so a POST is not sent again.
func ExampleClient_Do_outcomeUnknown() {
	lh, harbor, stop := demo()
	defer stop()
	records := harbor.Collection("/v1/demo")
	harbor.Inject(fake.Fault{At: fake.AfterWrite, Status: http.StatusBadGateway})

	err := lh.Do(context.Background(), http.MethodPost, "/v1/demo", map[string]string{"title": "Shop"}, nil)
	fmt.Println("unknown:", errors.Is(err, harborkit.ErrOutcomeUnknown), "stored:", len(records.Records()))
	// Output: unknown: true stored: 1
}

func ExampleAPIError() {
	lh, harbor, stop := demo()
	defer stop()
	harbor.Inject(fake.Fault{Status: http.StatusForbidden, Code: harborkit.CodeInsufficientScope})

	_, err := lh.Pages.List(context.Background())
	if api, ok := errors.AsType[*harborkit.APIError](err); ok {
		fmt.Println(api.StatusCode, api.Code, errors.Is(err, harborkit.ErrForbidden))
	}
	// Output: 403 insufficient_scope true
}

// A program that must not block learns how long the wait would be.
func ExampleWithMaxWait() {
	lh, harbor, stop := demo(harborkit.WithMaxWait(time.Second))
	defer stop()
	harbor.Inject(fake.Fault{Status: http.StatusTooManyRequests, RetryAfter: 40 * time.Second})

	_, err := lh.Pages.List(context.Background())
	if api, ok := errors.AsType[*harborkit.APIError](err); ok && errors.Is(err, harborkit.ErrWaitTooLong) {
		fmt.Println("try again in", api.RetryAfter)
	}
	// Output: try again in 40s
}

func ExampleWithHook() {
	lh, harbor, stop := demo(harborkit.WithBackoff(time.Millisecond, time.Second), harborkit.WithHook(func(_ context.Context, e harborkit.Event) {
		if attempt, ok := e.(harborkit.AttemptEvent); ok {
			fmt.Println(attempt.Method, attempt.Path, attempt.StatusCode)
		}
	}))
	defer stop()
	harbor.Inject(fake.Fault{Status: http.StatusServiceUnavailable})

	if _, err := lh.Pages.List(context.Background()); err != nil {
		fmt.Println(err)
	}
	// Output:
	// POST /v1/token 200
	// GET /v1/pages 503
	// GET /v1/pages 200
}

func ExampleWithStore() {
	shared := harborkit.WithStore(harborkit.NewMemoryStore())
	first, harbor, stop := demo(shared)
	defer stop()
	second, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, shared, harborkit.WithBaseURL(first.BaseURL()))
	if err != nil {
		fmt.Println(err)
		return
	}

	for _, lh := range []*harborkit.LinkHarbor{first, second} {
		if _, err := lh.Pages.List(context.Background()); err != nil {
			fmt.Println(err)
		}
	}
	fmt.Println("token exchanges:", harbor.Stats().Exchanges)
	// Output: token exchanges: 1
}

func ExampleNewClient() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "got %d bytes", r.ContentLength)
	}))
	defer server.Close()

	c, err := harborkit.NewClient(harborkit.Service{
		Name:       "notes",
		BaseURL:    server.URL,
		Credential: harborkit.HeaderKey("X-Api-Key", "my-key"),
		Window:     harborkit.RollingHour(100),
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	resp, err := c.Send(context.Background(), harborkit.Request{
		Method: http.MethodPut, Path: "/notes/1", Body: harborkit.BytesBody("text/plain", []byte("hello")),
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(string(resp.Body))
	// Output: got 5 bytes
}

func ExampleClient_HTTPClient() {
	lh, harbor, stop := demo()
	defer stop()
	harbor.Inject(fake.Fault{Status: http.StatusServiceUnavailable})

	resp, err := lh.HTTPClient().Get(lh.BaseURL() + "/v1/pages") // With a token, and retried.
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close() //nolint:errcheck // It is only read.
	fmt.Println(resp.Status)
	// Output: 200 OK
}
