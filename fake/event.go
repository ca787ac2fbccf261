package fake

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	maxDataKeys = 40
	maxDataText = 500
)

// Assumption: each run of other characters in a name becomes one underscore.
var notInName = regexp.MustCompile(`[^a-z0-9._-]+`)

// parseEvent checks an ingest body and returns what the server makes of it.
func parseEvent(body object) (Event, *harborError) {
	kept, problem := fieldRules{
		"event":    text(80),
		"event_id": text(255),
		"data":     cleanData,
		"state":    cleanCard,
	}.apply("", body)
	if problem != nil {
		return Event{}, problem
	}
	name := decode[string](kept["event"])
	if name == "" && absent(body["state"]) {
		return Event{}, invalid("event", "required", 0)
	}
	return Event{
		ID:    decode[string](kept["event_id"]),
		Name:  cmp.Or(notInName.ReplaceAllString(strings.ToLower(name), "_"), "state.updated"),
		Data:  kept["data"],
		State: kept["state"],
	}, nil
}

// cleanData is the rule for an event's data.
//
// Assumption: a list that holds a list or an object is dropped as an object is,
// and a joined list must fit the limit of a string.
func cleanData(field string, value json.RawMessage) (json.RawMessage, *harborError) {
	data, err := parseObject(value)
	if err != nil {
		return nil, invalid(field, "type", 0)
	}
	if len(data) > maxDataKeys {
		return nil, invalid(field, "max", maxDataKeys)
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if data[key][0] == '[' {
			data[key] = join(decode[[]json.RawMessage](data[key]))
		}
		v := data[key]
		switch {
		case v == nil || v[0] == '{':
			delete(data, key)
		case v[0] == '"':
			if _, problem := text(maxDataText)(field+"."+key, v); problem != nil {
				return nil, problem
			}
		}
	}
	return encode(data), nil
}

// join returns a list of scalars as one JSON string, or nil for any other list.
func join(list []json.RawMessage) json.RawMessage {
	words := make([]string, len(list))
	for i, item := range list {
		if item[0] == '{' || item[0] == '[' {
			return nil
		}
		words[i] = plain(item)
	}
	return encode(strings.Join(words, ", "))
}
