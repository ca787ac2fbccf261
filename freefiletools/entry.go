package freefiletools

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
)

// The cache's format, as docs/formats.md describes it. Every later release
// must find and read what this one wrote.
const (
	entryMagic  = "harborkit-result 1"
	entrySuffix = ".result"
)

var entryName = regexp.MustCompile(`^[0-9a-f]{64}\` + entrySuffix + `$`)

// A key is the digest of all that decides a result.
type key string

func keyOf(baseURL string, u *upload, a accept) key {
	words := []string{baseURL, u.path, string(a)}
	for _, field := range u.Fields {
		words = append(words, "field", field.Name, field.Value)
	}
	for _, file := range u.Files {
		name := file.Name() // An unknown tool may put it in the result, as an archiver would.
		if a == acceptImage {
			name = ""
		}
		words = append(words, "file", file.Field, name, file.Type, hex.EncodeToString(file.Sum))
	}
	return key(digest(words, nil))
}

// digest hashes each word after its length, so that no two lists run together, and then data.
func digest(words []string, data []byte) string {
	h := sha256.New()
	for _, word := range words {
		h.Write([]byte(strconv.Itoa(len(word)) + ":" + word))
	}
	h.Write(data)
	return hex.EncodeToString(h.Sum(nil))
}

// entryHeader is the two lines before a result's data. The checksum covers the
// key too, so an entry under another's name counts as damaged.
func entryHeader(k key, r *Result) []byte {
	return fmt.Appendf(nil, "%s %s\n%s\n", entryMagic, digest([]string{string(k), r.ContentType}, r.Data), r.ContentType)
}

// parseEntry returns nil if the entry is damaged, or of an unknown version.
func parseEntry(k key, entry []byte) *Result {
	lines := bytes.SplitN(entry, []byte("\n"), 3)
	if len(lines) < 3 {
		return nil
	}
	r := &Result{ContentType: string(lines[1]), Data: lines[2], Cached: true}
	if !bytes.HasPrefix(entry, entryHeader(k, r)) {
		return nil
	}
	return r
}
