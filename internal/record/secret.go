package record

import (
	"encoding/json"
	"regexp"

	"github.com/harborkit/harborkit/internal/sensitive"
)

var mask = regexp.MustCompile(`^"(\S{0,8}[*•●]{4,}\S{0,4}|[*•●]{3}|(?i:\[?(redacted|filtered)\]?))"$`)

// IsMask reports whether a value is what a server shows in place of a secret: a run of
// stars, perhaps between the secret's ends.
func IsMask(value json.RawMessage) bool { return mask.Match(value) }

// HoldsSecret reports whether a field has, at any depth, text under a name such as "password".
func HoldsSecret(name string, value json.RawMessage) bool {
	return secretsIn(name, name, value) != nil
}

// MaskedSecrets names the fields such as "password", at any depth, whose value is a mask.
// A server that is sent one may take it for the new secret.
func MaskedSecrets(f Fields) (names []string) {
	for _, name := range Names(f) {
		for _, secret := range secretsIn(name, name, f[name]) {
			if IsMask(secret.value) {
				names = append(names, secret.name)
			}
		}
	}
	return names
}

// secretsIn returns the secret texts in the value at a path, whose last field has the given name.
func secretsIn(path, name string, value json.RawMessage) (secrets []named) {
	switch {
	case IsObject(value):
		fields := Parse(value)
		for _, key := range Names(fields) {
			secrets = append(secrets, secretsIn(join(path, key), key, fields[key])...)
		}
	case IsList(value):
		for i, element := range elements(value) {
			secrets = append(secrets, secretsIn(index(path, i), name, element)...)
		}
	case IsText(value) && !IsBlank(value) && sensitive.IsName(name):
		secrets = []named{{name: path, value: value}}
	}
	return secrets
}
