package freefiletools_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
)

// A program that compresses one photo, with the key in FFT_API_KEY.
func Example() {
	client, err := freefiletools.NewFromEnv(freefiletools.Config{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := client.CompressImage(context.Background(), freefiletools.FromPath("cat.jpg"), freefiletools.CompressParams{Quality: 80})
	if err != nil {
		log.Fatal(err)
	}
	if err := result.Save(filepath.Join("small", "cat.jpg")); err != nil {
		log.Fatal(err)
	}
}

func ExampleClient_CompressImage() {
	server := httptest.NewServer(fake.NewFreeFileTools(fake.FreeFileToolsConfig{}))
	defer server.Close()
	client, err := freefiletools.New(freefiletools.Config{APIKey: fake.APIKey}, harborkit.WithBaseURL(server.URL))
	if err != nil {
		panic(err)
	}

	original := photo(64)
	result, err := client.CompressImage(context.Background(), freefiletools.FromBytes("cat.jpg", original), freefiletools.CompressParams{Quality: 80})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.ContentType, "smaller:", len(result.Data) < len(original))

	_, err = client.CompressImage(context.Background(), freefiletools.FromBytes("huge.jpg", make([]byte, 26<<20)), freefiletools.CompressParams{})
	fmt.Println(errors.Is(err, harborkit.ErrTooLarge), err)
	fmt.Println(client.Remaining().Left, "requests left")
	// Output:
	// image/jpeg smaller: true
	// true freefiletools: invalid request: huge.jpg: too large: the files of a request may total 26214400 bytes (25 MiB)
	// 49 requests left
}

// The route and its fields are made up. Take real ones from the vendor's reference.
func ExampleClient_Call() {
	tools := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
	tools.Handle("POST /made-up/convert", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, file, err := r.FormFile("file"); err == nil {
			fmt.Fprintf(w, "%s as %s", file.Filename, r.FormValue("to"))
		}
	}))
	server := httptest.NewServer(tools)
	defer server.Close()
	client, err := freefiletools.New(freefiletools.Config{APIKey: fake.APIKey}, harborkit.WithBaseURL(server.URL))
	if err != nil {
		panic(err)
	}

	result, err := client.Call(context.Background(), freefiletools.Request{
		Path:   "/made-up/convert",
		Fields: url.Values{"to": {"pdf"}},
		Files:  []freefiletools.Part{{Field: "file", File: freefiletools.FromReader("notes.txt", strings.NewReader("Hello"))}},
	})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s\n", result.Data)
	// Output: notes.txt as pdf
}

func ExampleConfig_cache() {
	server := httptest.NewServer(fake.NewFreeFileTools(fake.FreeFileToolsConfig{}))
	defer server.Close()
	dir, err := os.MkdirTemp("", "results")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	client, err := freefiletools.New(freefiletools.Config{APIKey: fake.APIKey, CacheDir: dir}, harborkit.WithBaseURL(server.URL))
	if err != nil {
		panic(err)
	}
	for range 2 {
		result, err := client.CompressImage(context.Background(), freefiletools.FromBytes("cat.jpg", photo(64)), freefiletools.CompressParams{})
		if err != nil {
			panic(err)
		}
		fmt.Printf("cached: %v, requests left: %d\n", result.Cached, client.Remaining().Left)
	}
	// Output:
	// cached: false, requests left: 49
	// cached: true, requests left: 49
}
