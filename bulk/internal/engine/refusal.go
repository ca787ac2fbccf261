package engine

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/internal/merge"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// isInvalid reports a refusal of a request's body.
func isInvalid(err error) bool {
	api, ok := errors.AsType[*harborkit.APIError](err)
	return ok && (api.StatusCode == http.StatusBadRequest || api.StatusCode == http.StatusUnprocessableEntity)
}

// Assumption: these are the usual words for a field that a server sets, and for its refusal
// to take one. They serve only for advice.
var (
	serversField = regexp.MustCompile(`(?i:^(created|updated|modified|inserted)(_?(at|on|by|time|date))?$)|` +
		`(?i:(^|_)(clicks|views|visits|count)$)|[a-z](Clicks|Views|Visits|Count)$`)
	notWritable = regexp.MustCompile(`(?i)read.?only|unknown|unexpected|not allowed|unrecogni`)
	plainName   = regexp.MustCompile(`^[\w.-]+$`)
)

// adviseIgnoring adds to the refusal of a create the fields that it should probably leave to
// the server, as when its row is a copy of an exported one.
func adviseIgnoring(refusal error, ch *merge.Change) error {
	api, _ := errors.AsType[*harborkit.APIError](refusal)
	response := api.Message + " " + string(api.Details) + " " + string(api.Body)

	var options []any // each with its field
	for _, f := range ch.Fields {
		name := f.Path.String()
		isNamed := strings.Contains(response, `"`+name+`"`) && notWritable.MatchString(response)
		if name == ch.Collection.Key || !isNamed && !serversField.MatchString(name) {
			continue
		}
		if !plainName.MatchString(name) {
			name = plain.ShellQuote(plain.Line(name))
		}
		options = append(options, plain.Option("Ignore"), name)
	}
	if options == nil {
		return refusal
	}
	format := "%w; if the server sets some fields itself, leave them out with" + strings.Repeat(" %s", len(options))
	return plain.Errorf(format, append([]any{refusal}, options...)...)
}

// hideSecrets keeps the secrets in the body of a change's request out of the text of an error, which may be nil.
func hideSecrets(err error, ch *merge.Change, body record.Fields) error {
	if err == nil {
		return nil
	}
	var secrets []json.RawMessage
	for _, f := range ch.Fields {
		if f.IsSecret() {
			secrets = append(secrets, f.New)
		}
	}
	for _, name := range ch.Collection.WriteOnly { // A PUT has those that have not changed, too.
		secrets = append(secrets, body[name])
	}
	text := err.Error()
	for _, secret := range slices.DeleteFunc(secrets, record.IsBlank) {
		text = strings.ReplaceAll(text, strings.Trim(string(secret), `"`), "[redacted]")
		text = strings.ReplaceAll(text, record.Plain(secret), "[redacted]")
	}
	if text == err.Error() {
		return err
	}
	return redactedError{text, err}
}

type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.cause }
