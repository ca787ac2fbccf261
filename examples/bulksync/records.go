package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A record is any JSON object. Its "id" tells it from the others.
type record map[string]any

func (r record) id() string { return fmt.Sprint(r["id"]) }

// UnmarshalJSON keeps every digit of a number, which a float64 would not.
func (r *record) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return fmt.Errorf("%.40q is not an object", data)
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d.Decode((*map[string]any)(r))
}

// loadRecords reads a file's records, or makes some up if there is no file.
func loadRecords(file string) ([]record, error) {
	if file == "" {
		return madeUpRecords(700), nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	records, err := parseRecords(data)
	if err != nil {
		return nil, fmt.Errorf("%s: expected a JSON array of objects: %w", file, err)
	}
	return records, nil
}

// parseRecords names a record that has no id after its place in the array.
func parseRecords(data []byte) ([]record, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return nil, err
	}
	var records []record
	if err := json.Unmarshal(data, &records); err != nil {
		return nil, err
	}
	if records == nil {
		return nil, errors.New("found null")
	}
	for i, r := range records {
		if r["id"] == nil {
			r["id"] = fmt.Sprint("record-", i+1)
		}
	}
	return records, nil
}

func madeUpRecords(n int) []record {
	records := make([]record, n)
	for i := range records {
		id := fmt.Sprint("link-", i+1)
		records[i] = record{"id": id, "url": "https://example.com/" + id}
	}
	return records
}
