package shared

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

// version is the format of stored values. A reader leaves a higher one alone.
const version = 1

var (
	errDamaged = errors.New("a stored value was damaged and has been replaced")
	errNewer   = errors.New("a stored value was written by a newer harborkit and is left alone")
)

// An envelope is a value as it is stored.
type envelope struct {
	Version int             `json:"v"`
	CRC     uint32          `json:"crc"` // IEEE CRC-32 of Data
	Data    json.RawMessage `json:"data"`
}

func encode[T any](value *T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, `{"v":%d,"crc":%d,"data":%s}`, version, crc32.ChecksumIEEE(data), data), nil
}

// decode fails with errNewer or errDamaged.
func decode[T any](stored []byte) (*T, error) {
	var e envelope
	err := json.Unmarshal(stored, &e)
	if e.Version > version { // Whatever its other fields have become.
		return nil, errNewer
	}
	if err != nil || e.Version != version || e.CRC != crc32.ChecksumIEEE(e.Data) {
		return nil, errDamaged
	}
	value := new(T)
	if err := json.Unmarshal(e.Data, value); err != nil {
		return nil, errDamaged
	}
	return value, nil
}

// Digest names a list of strings without revealing them.
func Digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}
