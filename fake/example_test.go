package fake_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/harborkit/harborkit/fake"
)

// A fake is served like any handler, here on loopback. A client takes the
// server's URL as its base URL.
func ExampleNewLinkHarbor() {
	lh := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	server := httptest.NewServer(lh)
	defer server.Close()

	key := fmt.Sprintf(`{"key_id": %q, "key_secret": %q}`, fake.KeyID, fake.KeySecret)
	resp, err := http.Post(server.URL+"/v1/token", "application/json", strings.NewReader(key))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = resp.Body.Close() }()
	fmt.Println(resp.Status, resp.Header.Get("X-RateLimit-Bucket"), lh.Stats().Exchanges)
	// Output: 200 OK token 1
}

func ExampleLinkHarbor_Collection() {
	links := fake.NewLinkHarbor(fake.LinkHarborConfig{}).Collection("/example/links")
	if err := links.Seed(map[string]string{"title": "Shop"}); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("%s\n", links.Records())
	// Output: [{"id":"rec_1","title":"Shop"}]
}

// Another program has used up the hour.
func ExampleFreeFileTools_Spend() {
	fft := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
	fmt.Println(fft.Spend(80))

	req := httptest.NewRequest(http.MethodPost, "/api/image-compress", nil)
	req.Header.Set("X-Api-Key", fake.APIKey)
	fft.ServeHTTP(httptest.NewRecorder(), req)
	fmt.Println(fft.Calls()[0].Code)
	// Output:
	// 50
	// Rate limit exceeded
}

// An event is applied but reported as failed. Its id makes the retry harmless.
func ExampleFault() {
	in := fake.NewIngest(fake.IngestConfig{})
	in.Inject(fake.Fault{At: fake.AfterWrite, Status: http.StatusBadGateway})

	for range 2 {
		event := `{"event_id": "42", "state": {"type": "status", "title": "Shop"}}`
		req := httptest.NewRequest(http.MethodPost, fake.IngestPath, strings.NewReader(event))
		req.Header.Set("Authorization", "Bearer "+fake.IngestSecret)
		response := httptest.NewRecorder()
		in.ServeHTTP(response, req)
		fmt.Println(response.Code)
	}
	fmt.Printf("%d event: %s\n", len(in.Events()), in.Card())
	// Output:
	// 502
	// 200
	// 1 event: {"title":"Shop","type":"status"}
}
