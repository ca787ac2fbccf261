package freefiletools

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/harborkit/harborkit/internal/atomicfile"
)

// abandonedAfter is the age at which an unfinished write is taken for a dead process's.
const abandonedAfter = 10 * time.Minute

// A cache is a folder with a file for each result. It needs no lock: an entry
// appears whole, is never edited, and may vanish at any moment.
type cache struct {
	dir      string
	maxBytes int64
	disk     *semaphore.Weighted // the client's
}

func (c *cache) path(k key) string { return filepath.Join(c.dir, string(k)+entrySuffix) }

// get returns a stored result, or nil. Any trouble is a miss.
func (c *cache) get(ctx context.Context, k key) *Result {
	if err := c.disk.Acquire(ctx, 1); err != nil {
		return nil
	}
	defer c.disk.Release(1)
	info, err := os.Stat(c.path(k))
	if err != nil || !info.Mode().IsRegular() || info.Size() > c.maxBytes {
		return nil
	}
	entry, err := os.ReadFile(c.path(k))
	if err != nil {
		return nil
	}
	result := parseEntry(k, entry)
	if result != nil {
		c.markUsed(k)
	}
	return result
}

// put stores a result, and then brings the cache back within its bound.
func (c *cache) put(ctx context.Context, k key, r *Result) error {
	header := entryHeader(k, r)
	if size := int64(len(header) + len(r.Data)); size > c.maxBytes {
		return fmt.Errorf("it takes %d bytes, and MaxCacheBytes is %d", size, c.maxBytes)
	}
	if err := c.disk.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.disk.Release(1)
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(c.path(k), 0o600, header, r.Data); err != nil {
		return err
	}
	c.markUsed(k)
	return c.trim(k)
}

// markUsed sets an entry's modification time, by which trim orders the entries.
func (c *cache) markUsed(k key) {
	_ = os.Chtimes(c.path(k), time.Time{}, time.Now()) // A read-only cache still serves.
}

// trim removes the least recently used entries, other than keep, until the rest fit.
func (c *cache) trim(keep key) error {
	entries, total, err := c.scan()
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, e := range entries {
		if total <= c.maxBytes {
			return nil
		}
		path := filepath.Join(c.dir, e.Name())
		if path == c.path(keep) {
			continue
		}
		err = os.Remove(path)
		if errors.Is(err, fs.ErrNotExist) { // Another process has removed it.
			err = nil
		}
		if err == nil {
			total -= e.Size()
		}
	}
	return err
}

// scan lists the entries and removes abandoned writes. It leaves all other files alone.
func (c *cache) scan() (entries []fs.FileInfo, total int64, err error) {
	files, err := os.ReadDir(c.dir)
	for _, file := range files {
		info, err := file.Info()
		switch {
		case err != nil: // Another process has removed it.
		case entryName.MatchString(file.Name()) && info.Mode().IsRegular():
			entries = append(entries, info)
			total += info.Size()
		case atomicfile.IsStaging(file.Name()) && time.Since(info.ModTime()) > abandonedAfter:
			_ = os.RemoveAll(filepath.Join(c.dir, file.Name())) // The next scan tries again.
		}
	}
	return entries, total, err
}
