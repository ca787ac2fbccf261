// Package sensitive knows a secret by the name of the field, parameter or header that holds it.
package sensitive

import (
	"encoding/json"
	"regexp"
	"sync"
	"sync/atomic"
)

// The patterns are compiled when they are first needed, as most runs need none.
var (
	credentialName = pattern(`(?i)(^sig|^auth|[-_]auth|token|jwt|secret|signature|pass(word|wd|phrase)|credential|cookie|authorization|` +
		`(key|session)[-_]?id|(api|access|private|secret|signing)[-_]?key|hook[-_]?(ur[li]|endpoint))s?([-_]?(value|hash|plain(text)?))?$`)
	// A paging token is named like a credential, but is none.
	pagingTokenName = pattern(`(?i)(next|prev|previous|page|cursor|continuation|pagination)[-_]?token$`)
	codeName        = pattern(`(?i)((^|[-_[])(pin|otp)|` +
		`(pass|pin|access|auth|login|unlock|invite|reset|recovery|backup|security|verification)[-_]?codes?)$`)
)

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// IsName reports whether text under a name is a secret, as it is under "password" or "api_key".
func IsName(name string) bool {
	if answer, ok := answers.Load(name); ok {
		return answer.(bool)
	}
	answer := IsCodeName(name) || credentialName().MatchString(name) && !pagingTokenName().MatchString(name)
	if answered.Add(1) <= maxAnswers {
		answers.Store(name, answer)
	}
	return answer
}

// The patterns are slow, and a plan asks about the same few names for each of its rows.
var (
	answers  sync.Map
	answered atomic.Int64
)

const maxAnswers = 1000

// IsCodeName reports whether a name is that of a code which somebody types in, such as
// "passcode". That is a secret even when it is a JSON number.
func IsCodeName(name string) bool { return codeName().MatchString(name) }

// ValuesIn returns the text of the secret fields in JSON, at any depth.
func ValuesIn(data []byte) []string {
	var value any
	_ = json.Unmarshal(data, &value) // What is not JSON has no fields.
	return appendSecrets(nil, "", value)
}

func appendSecrets(found []string, name string, value any) []string {
	switch value := value.(type) {
	case string:
		if value != "" && IsName(name) {
			found = append(found, value)
		}
	case []any:
		for _, element := range value {
			found = appendSecrets(found, name, element)
		}
	case map[string]any:
		for field, inner := range value {
			found = appendSecrets(found, field, inner)
		}
	}
	return found
}
