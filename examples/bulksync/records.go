package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A record is any JSON object of a file. Its "id" tells it from the others.
type record map[string]json.RawMessage

func loadRecords(file string) ([]record, error) {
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
		if r == nil {
			return nil, fmt.Errorf("record %d is null", i+1)
		}
		if id := string(r["id"]); id == "" || id == "null" {
			r["id"] = fmt.Appendf(nil, `"record-%d"`, i+1)
		}
	}
	return records, nil
}
