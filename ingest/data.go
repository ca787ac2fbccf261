package ingest

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/harborkit/harborkit/internal/strictjson"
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
		p.checkText(field, key, unlimited)
		if shown, err := asText(data[key]); err != nil {
			p.add(field, "%v", err)
		} else {
			p.checkText(field, shown, maxDataText)
		}
	}
}

// asText returns a value as the server will show it. A value is judged by its
// JSON, so that a time is a text and a struct is an object.
//
// Assumption: a list must fit the limit of a text once it is joined.
func asText(value any) (string, error) {
	encoded, err := encode(value)
	if err != nil {
		return "", err
	}
	var generic any
	if err := strictjson.Decode(encoded, &generic); err != nil {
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
	shown := strings.Join(words, ", ")
	if strings.ContainsRune(shown, utf8.RuneError) && (!utf8.Valid(encoded) || hasBadString(reflect.ValueOf(value))) {
		return "", errors.New("not valid UTF-8")
	}
	return shown, nil
}

// hasBadString reports whether v holds invalid UTF-8, which the encoder would replace.
func hasBadString(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return hasBadString(v.Elem())
	case reflect.Slice, reflect.Array:
		for _, item := range v.Seq2() {
			if hasBadString(item) {
				return true
			}
		}
		return false
	default:
		return v.Kind() == reflect.String && !utf8.ValidString(v.String())
	}
}
