package compress

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/harborkit/harborkit/internal/atomicfile"
)

// The hidden folder's format, which docs/formats.md describes.
const (
	stateFolder  = ".harborkit"
	recordFormat = 1
	// digestBytes bounds what is read of a file. It is well above the service's limit.
	digestBytes = 256 << 20
)

// A receipt says what an output was made from. It is written before the output, and
// its file is named after the output's name and content. So whether a crash leaves the old
// output or the new one, the receipt that is found for it is the right one.
type receipt struct {
	Format  int    `json:"format"`
	Input   string `json:"input"`   // a digest of its path from the output folder
	Content string `json:"content"` // a digest of its bytes
	Client  string `json:"client"`  // Client.Identity
	Quality int    `json:"quality"`
}

// sameResult reports whether both asked one service for the same thing.
func (r receipt) sameResult(other receipt) bool {
	other.Input = r.Input
	return r == other
}

func isOutputFolder(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, stateFolder))
	return err == nil && info.IsDir()
}

func receiptPath(out, name, outputDigest string) string {
	return filepath.Join(out, stateFolder, "receipts", digest([]byte(outputDigest+name))+".json")
}

// isResult reports whether the file at path has a receipt in out, a folder above it.
func isResult(out, path string) bool {
	sum, err := digestFile(path)
	if err != nil {
		return false
	}
	name, _ := filepath.Rel(out, path) // It is below out.
	_, err = os.Stat(receiptPath(out, filepath.ToSlash(name), sum))
	return err == nil
}

var errForeign = errors.New("not made from this input, or changed since")

// receiptOf returns the receipt and the size of the file at output, which has that name in
// the output folder. The error is fs.ErrNotExist if there is no file, and errForeign if it has no receipt.
func receiptOf(out, output, name string) (r receipt, size int64, err error) {
	info, err := os.Lstat(output)
	if err != nil {
		return r, 0, err
	}
	if !info.Mode().IsRegular() {
		return r, 0, errors.New("not a regular file")
	}
	sum, err := digestFile(output)
	if err != nil {
		return r, 0, err
	}
	text, err := os.ReadFile(receiptPath(out, name, sum))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, 0, err
	}
	err = json.Unmarshal(text, &r)
	if err != nil || r.Format != recordFormat {
		return r, 0, errForeign
	}
	return r, info.Size(), nil
}

func writeReceipt(out string, f *File, output []byte, r receipt) error {
	return writeRecord(out, receiptPath(out, f.name, digest(output)), r)
}

// writeRecord saves r at path, which is in the hidden folder of out.
func writeRecord[R receipt | refusal | sources](out, path string, r R) error {
	if err := atomicfile.MkdirPrivate(filepath.Join(out, stateFolder)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	text, _ := json.Marshal(r) // Strings and numbers cannot fail.
	return atomicfile.Write(path, 0o666, text, []byte("\n"))
}

func digest(data []byte) string {
	sum := sha256.Sum256(data[:min(len(data), digestBytes)])
	return fmt.Sprintf("%x", sum[:16])
}

func digestFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	h := sha256.New()
	_, err = io.Copy(h, io.LimitReader(file, digestBytes))
	return fmt.Sprintf("%x", h.Sum(nil)[:16]), err
}
