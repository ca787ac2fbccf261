package ingest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	maxDataKeys = 40
	maxDataText = 500
)

var errNested = errors.New("it is nested, and the server would drop it; use a scalar or a list of scalars")

func checkData(p *problems, data map[string]any) {
	if len(data) > maxDataKeys {
		p.add("data", "%d keys, over the limit of %d", len(data), maxDataKeys)
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		field := "data." + key
		p.text(field, key, unlimited)
		if shown, err := asText(data[key]); err != nil {
			p.add(field, "%v", err)
		} else {
			p.text(field, shown, maxDataText)
		}
	}
}

// asText returns a value as the server will show it. A value is judged by its
// JSON, so that a time is a text and a struct is an object.
//
// Assumption: a list must fit the limit of a text once it is joined.
func asText(value any) (string, error) {
	// These two skip the encoder, which would hide invalid UTF-8.
	switch value := value.(type) {
	case string:
		return value, nil
	case []string:
		return strings.Join(value, ", "), nil
	}
	encoded, err := encode(value)
	if err != nil {
		return "", err
	}
	var generic any
	if err := decode(encoded, &generic); err != nil {
		return "", err
	}
	items, isList := generic.([]any)
	if !isList {
		items = []any{generic}
	}
	words := make([]string, len(items))
	for i, item := range items {
		switch item.(type) {
		case map[string]any, []any:
			return "", errNested
		}
		words[i] = fmt.Sprint(item)
	}
	return strings.Join(words, ", "), nil
}
