package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
)

// runFake compresses the same photos twice, each time with a new client.
func runFake(ctx context.Context, out io.Writer) error {
	fmt.Fprintln(out, "Using made-up photos and a fake FreeFileTools on loopback. Pass -live and paths for your own.")
	dir, err := os.MkdirTemp("", "compress")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is temporary.
	paths, err := makePhotos(out, dir)
	if err != nil {
		return err
	}

	tools := fake.NewFreeFileTools(fake.FreeFileToolsConfig{})
	server := httptest.NewServer(tools)
	defer server.Close()
	fmt.Fprintln(out, "The fake will break the first upload halfway, so the client has to send again.")
	tools.Inject(fake.Fault{At: fake.MidUpload, Drop: true})

	config := freefiletools.Config{APIKey: fake.APIKey, CacheDir: filepath.Join(dir, "cache")}
	for _, run := range []string{"first", "second"} {
		fmt.Fprintf(out, "\nThe %s run:\n", run)
		before := tools.Stats().Requests
		client, err := freefiletools.New(config, harborkit.WithBaseURL(server.URL), showWaits(out))
		if err != nil {
			return err
		}
		if err := compress(ctx, out, client, paths, filepath.Join(dir, run)); err != nil {
			return err
		}
		fmt.Fprintf(out, "Requests seen: %d.\n", tools.Stats().Requests-before)
	}
	return nil
}

func makePhotos(out io.Writer, dir string) (paths []string, err error) {
	const side = 512
	for n := 1; n <= 3; n++ {
		rings := image.NewGray(image.Rect(0, 0, side, side))
		for i := range rings.Pix {
			x := i % side
			y := i / side
			rings.Pix[i] = byte((x*x + y*y) * n / 256)
		}
		var photo bytes.Buffer
		if err := jpeg.Encode(&photo, rings, &jpeg.Options{Quality: 100}); err != nil {
			return nil, err
		}
		path := filepath.Join(dir, fmt.Sprintf("photo%d.jpg", n))
		if err := os.WriteFile(path, photo.Bytes(), 0o600); err != nil {
			return nil, err
		}
		fmt.Fprintf(out, "%q: %d bytes\n", filepath.Base(path), photo.Len())
		paths = append(paths, path)
	}
	return paths, nil
}
