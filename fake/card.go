package fake

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"unicode/utf8"
)

const (
	maxPlayers    = 50
	maxPlayerName = 32
	maxURL        = 512
)

// cardRules lists the fields of each type of card.
var cardRules = map[string]fieldRules{
	"game_server": {
		"name":           text(80),
		"online":         boolean,
		"players_online": typed[uint64],
		"players_max":    typed[uint64],
		"players":        players,
		"version":        text(40),
		"map":            text(80),
		"game":           text(60),
		"address":        text(120),
		"description":    text(200),
		"image_url":      webURL,
		"url":            webURL,
		"cta":            text(40),
		"join_url":       typed[string], // No limit is documented.
	},
	"status": {
		"title":     text(80),
		"state":     oneOf("online", "offline", "busy", "away", "maintenance", "unknown"),
		"label":     text(40),
		"value":     text(40),
		"text":      text(200),
		"image_url": webURL,
		"url":       webURL,
		"cta":       text(40),
	},
}

// cleanCard is the rule for an event's state. It drops a card of unknown type.
func cleanCard(field string, value json.RawMessage) (json.RawMessage, *harborError) {
	state, err := parseObject(value)
	if err != nil {
		return nil, invalid(field, "type", 0)
	}
	kind := decode[string](state["type"])
	rules, known := cardRules[kind]
	if !known {
		return nil, nil
	}
	kept, problem := rules.apply(field+".", state)
	if problem != nil {
		return nil, problem
	}
	card := object{"type": state["type"]}
	if kind == "game_server" {
		card["online"] = encode(true)
		card["players_online"] = encode(len(decode[[]string](kept["players"])))
	}
	maps.Copy(card, kept)
	return encode(card), nil
}

// A rule checks a field's value, and returns what the server keeps of it.
type rule func(field string, value json.RawMessage) (json.RawMessage, *harborError)

type fieldRules map[string]rule

// apply returns the fields of o that have a rule, or the first problem. The
// prefix goes before a field's name in that problem.
func (rules fieldRules) apply(prefix string, o object) (object, *harborError) {
	kept := object{}
	for _, name := range slices.Sorted(maps.Keys(o)) {
		check, known := rules[name]
		if !known || absent(o[name]) {
			continue
		}
		value, problem := check(prefix+name, o[name])
		if problem != nil {
			return nil, problem
		}
		kept[name] = value
	}
	return kept, nil
}

func typed[T any](field string, value json.RawMessage) (json.RawMessage, *harborError) {
	if json.Unmarshal(value, new(T)) != nil {
		return nil, invalid(field, "type", 0)
	}
	return value, nil
}

// boolean is the rule for a flag, where "yes" and 1 count as true.
func boolean(field string, value json.RawMessage) (json.RawMessage, *harborError) {
	if decode[string](value) == "yes" || decode[float64](value) == 1 {
		return encode(true), nil
	}
	return typed[bool](field, value)
}

// text is the rule for a string of at most limit characters.
//
// Assumption: a character is a Unicode code point.
func text(limit int) rule {
	return func(field string, value json.RawMessage) (json.RawMessage, *harborError) {
		if utf8.RuneCountInString(decode[string](value)) > limit {
			return nil, invalid(field, "max", limit)
		}
		return typed[string](field, value)
	}
}

func oneOf(choices ...string) rule {
	return func(field string, value json.RawMessage) (json.RawMessage, *harborError) {
		if !slices.Contains(choices, decode[string](value)) {
			return nil, invalid(field, "choice", 0)
		}
		return value, nil
	}
}

func webURL(field string, value json.RawMessage) (json.RawMessage, *harborError) {
	u, err := url.Parse(decode[string](value))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, invalid(field, "url", 0)
	}
	return text(maxURL)(field, value)
}

// players is the rule for a list of names.
//
// Assumption: repeated names are dropped before the list is counted.
func players(field string, value json.RawMessage) (json.RawMessage, *harborError) {
	var given []json.RawMessage
	if json.Unmarshal(value, &given) != nil {
		return nil, invalid(field, "type", 0)
	}
	names := []string{}
	for _, item := range given {
		if _, problem := text(maxPlayerName)(field, item); problem != nil {
			return nil, problem
		}
		if name := decode[string](item); !slices.Contains(names, name) {
			names = append(names, name)
		}
		if len(names) > maxPlayers {
			return nil, invalid(field, "max", maxPlayers)
		}
	}
	return encode(names), nil
}
