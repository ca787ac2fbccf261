package file

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"regexp"
	"strconv"
	"time"
)

// A file holds three lines and then the value. Every later format must keep the first.
//
//	harborkit-store VERSION
//	the IEEE CRC-32 of all that follows this line, in hex
//	the expiry, in RFC 3339
const (
	magic   = "harborkit-store "
	version = 1
)

var (
	errDamaged = errors.New("damaged")
	errNewer   = errors.New("written by a newer harborkit, and left alone")

	valueName = regexp.MustCompile(`^[0-9a-f]{64}\.harborkit$`)
)

// fileName is safe on every file system, and tells keys apart where case is ignored.
func fileName(key string) string {
	return fmt.Sprintf("%x.harborkit", sha256.Sum256([]byte(key)))
}

type record struct {
	value   []byte
	expires time.Time
}

func (r record) expired() bool { return !time.Now().Before(r.expires) }

func (r record) encode() []byte {
	body := fmt.Appendf(nil, "%s\n%s", r.expires.UTC().Format(time.RFC3339Nano), r.value)
	return fmt.Appendf(nil, "%s%d\n%s\n%s", magic, version, checksum(body), body)
}

func checksum(body []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(body)) }

// decode fails with errNewer or errDamaged.
func decode(data []byte) (record, error) {
	newline := []byte("\n")
	head, rest, _ := bytes.Cut(data, newline)
	number, ours := bytes.CutPrefix(head, []byte(magic))
	v, err := strconv.Atoi(string(number))
	switch {
	case !ours || err != nil || v < version:
		return record{}, errDamaged
	case v > version:
		return record{}, errNewer
	}
	sum, body, _ := bytes.Cut(rest, newline)
	expiry, value, whole := bytes.Cut(body, newline)
	expires, err := time.Parse(time.RFC3339Nano, string(expiry))
	if err != nil || !whole || string(sum) != checksum(body) {
		return record{}, errDamaged
	}
	return record{value, expires}, nil
}

func readRecord(path string) (record, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return record{}, err
	}
	r, err := decode(data)
	if err != nil {
		return record{}, fmt.Errorf("%q: %w", path, err)
	}
	return r, nil
}
