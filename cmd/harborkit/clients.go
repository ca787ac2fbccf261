package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/internal/atomicfile"
	"github.com/harborkit/harborkit/store/file"
	"github.com/harborkit/harborkit/store/redis"
)

// go-redis would log each failed dial over the progress bar. The client warns once instead.
func init() { logging.Disable() }

// connect makes a client with the options that the flags ask for, and then more.
func connect[C interface{ Close() }](a *app, newClient func(...harborkit.Option) (C, error), more ...harborkit.Option) (client C, err error) {
	if a.shared == nil {
		a.shared, err = openStore(a)
		if err != nil {
			return client, err
		}
	}
	opts := []harborkit.Option{harborkit.WithStore(a.shared), harborkit.WithHook(a.warnOfStore)}
	if a.verbose {
		opts = append(opts, harborkit.WithLogger(a.screen.logger()))
	}
	client, err = newClient(slices.Concat(opts, a.pacing, more, a.options)...)
	if err != nil {
		return client, err
	}
	a.cleanup = append(a.cleanup, client.Close)
	return client, nil
}

// newFreeFileTools returns a client that keeps results in the cache folder, if there is one.
func newFreeFileTools(opts ...harborkit.Option) (*freefiletools.Client, error) {
	results, _ := atomicfile.CacheDir("results")
	return freefiletools.NewFromEnv(freefiletools.Config{CacheDir: results}, opts...)
}

func isSet(variable string) bool { return strings.TrimSpace(os.Getenv(variable)) != "" }

func openStore(a *app) (harborkit.Store, error) {
	where := strings.TrimSpace(cmp.Or(a.store, os.Getenv("HARBORKIT_STORE")))
	// A URL that lacks its scheme must not become a folder named after a password.
	hasPassword := strings.Contains(where, "@") && strings.Contains(where, ":") && !filepath.IsAbs(where)
	switch {
	case where == "":
		return defaultStore(a.screen), nil
	case where == "none":
		return harborkit.NewMemoryStore(), nil
	case strings.Contains(where, "://") || hasPassword:
		return openRedis(a, where)
	}
	return file.New(where)
}

// defaultStore is in the cache folder. A command can do without it, as under an account with no home.
func defaultStore(out *screen) harborkit.Store {
	store, err := storeInCache()
	if err != nil {
		out.note("warning: with no cache folder, runs share no budget, token or result; set HARBORKIT_CACHE_DIR (%v)", err)
		return harborkit.NewMemoryStore()
	}
	return store
}

func storeInCache() (*file.Store, error) {
	dir, err := atomicfile.CacheDir("store")
	if err != nil {
		return nil, err
	}
	return file.New(dir)
}

func openRedis(a *app, url string) (harborkit.Store, error) {
	opts, err := goredis.ParseURL(url)
	// A "#" in a password leaves the start of it where the address should be.
	if err != nil || strings.Contains(url, "#") {
		// The parser's error may quote the password.
		return nil, errors.New("the store's URL is not valid: write redis://HOST:PORT/DB, or rediss:// for TLS, " +
			"with any special character in a password percent-encoded")
	}
	client := goredis.NewClient(opts)
	a.cleanup = append(a.cleanup, func() { _ = client.Close() }) // Nothing is buffered.
	return redis.New(client)
}
