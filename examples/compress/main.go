// Compress makes smaller copies of images, and keeps the results in a cache so
// that no image is paid for twice.
//
//	go run ./examples/compress                           # made-up photos and a fake on loopback
//	go run ./examples/compress -live -out small *.jpg    # FreeFileTools, with FFT_API_KEY
//
// For folders and long jobs, see the command "harborkit compress".
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/freefiletools"
)

func main() {
	live := flag.Bool("live", false, "send the named images to FreeFileTools, with FFT_API_KEY, instead of made-up ones to a fake")
	outDir := flag.String("out", "compressed", "the `folder` for the results of -live")
	flag.Parse()
	log.SetFlags(0)

	var err error
	switch {
	case *live != (flag.NArg() > 0):
		err = errors.New("give both -live and the paths of images, or neither")
	case *live:
		err = runLive(context.Background(), os.Stdout, flag.Args(), *outDir)
	default:
		err = runFake(context.Background(), os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func compress(ctx context.Context, out io.Writer, client *freefiletools.Client, paths []string, outDir string) error {
	for _, path := range paths {
		target := filepath.Join(outDir, filepath.Base(path))
		if _, err := os.Lstat(target); !errors.Is(err, fs.ErrNotExist) { // Save would replace it.
			fmt.Fprintf(out, "Skipped %q: %q exists\n", path, target)
			continue
		}
		result, err := client.CompressImage(ctx, freefiletools.FromPath(path), freefiletools.CompressParams{Quality: 80})
		if err != nil {
			return err
		}
		if err := result.Save(target); err != nil {
			return err
		}
		fmt.Fprintf(out, "%q: now %d bytes (cached: %v)\n", filepath.Base(path), len(result.Data), result.Cached)
		if result.CacheErr != nil {
			fmt.Fprintln(out, result.CacheErr)
		}
	}
	if budget := client.Remaining(); budget.Known {
		fmt.Fprintf(out, "%d of the hour's %d requests are left.\n", budget.Left, budget.Limit)
	}
	return nil
}

// showWaits reports each wait, as one can last an hour.
func showWaits(out io.Writer) harborkit.Option {
	return harborkit.WithHook(func(_ context.Context, e harborkit.Event) {
		if wait, ok := e.(harborkit.WaitEvent); ok {
			fmt.Fprintf(out, "Waiting %.1f s (%s)\n", wait.Duration.Seconds(), wait.Reason)
		}
	})
}

func runLive(ctx context.Context, out io.Writer, paths []string, outDir string) error {
	cacheDir, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	client, err := freefiletools.NewFromEnv(freefiletools.Config{CacheDir: filepath.Join(cacheDir, "harborkit-example")}, showWaits(out))
	if err != nil {
		return err
	}
	return compress(ctx, out, client, paths, outDir)
}
