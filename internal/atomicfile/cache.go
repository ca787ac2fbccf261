package atomicfile

import (
	"os"
	"path/filepath"
)

// CacheDir returns a folder in harborkit's part of the user's cache. It need not exist.
func CacheDir(name string) (string, error) {
	if dir := os.Getenv("HARBORKIT_CACHE_DIR"); dir != "" {
		return filepath.Join(dir, name), nil
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "harborkit", name), nil
}
