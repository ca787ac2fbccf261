package harbortest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"gopkg.in/dnaeon/go-vcr.v4/pkg/cassette"

	"github.com/harborkit/harborkit/internal/sensitive"
)

const (
	redacted = "REDACTED"
	// A shorter secret is removed only where its name marks it, as it also occurs by chance.
	minSecret = 8
)

// The places in a text where a secret can stand. They are found by pattern and not by
// parsing, so that all else in the text, which need not be valid JSON, stays byte for byte.
const stringPattern = `"(?:[^"\\]|\\.)*"`

var (
	jsonField      = regexp.MustCompile(`"([^"\\]+)"\s*:\s*`)
	stringOrNumber = regexp.MustCompile(stringPattern + `|-?\d[\d.eE+-]*`)
	// With a colon after it, a string is a field's name.
	jsonString = regexp.MustCompile(`(` + stringPattern + `)(\s*:)?`)
	// An object with no object inside. Strings match too, so that a brace inside one starts nothing.
	flatObject = regexp.MustCompile(stringPattern + `|\{(?:` + stringPattern + `|[^{}"])*\}`)
	// name=value, in a query, a URL's fragment or a summarized form.
	parameter = regexp.MustCompile(`(?m)(?:^|[?&;#]|\\u0026)([\w.%\[\]-]+)=([^\s&;?#"'<>\\]+)`)

	webhookName = regexp.MustCompile(`(?i)web[-_]?hooks?$`)
	urlPassword = regexp.MustCompile(`(:\\?/\\?/[\w.%-]*:)([^\s/?#@"\\]+)@`)
	bearerToken = regexp.MustCompile(`Bearer ([\w.~+/=-]{16,})`)
	basicAuth   = regexp.MustCompile(`Basic ([A-Za-z0-9+/]+=*)`)
)

// A redactor keeps secrets out of a cassette, in two passes. [redactor.mask] removes those that
// their name or their form gives away, and remembers them. [redactor.scrubber] then removes
// the remembered values wherever else they appear.
type redactor struct {
	extraNames []string        // see [Cassette.Redact]
	secrets    map[string]bool // each in all of its spellings
}

func newRedactor(extraNames []string) *redactor {
	return &redactor{extraNames: extraNames, secrets: map[string]bool{}}
}

// rememberEnv remembers the credentials that a recording is made with.
func (r *redactor) rememberEnv() {
	for _, name := range []string{"LH_KEY_ID", "LH_KEY_SECRET", "LH_INGEST_SECRET", "LH_INGEST_SIGNING_KEY", "FFT_API_KEY"} {
		r.remember(strings.TrimSpace(os.Getenv(name)))
	}
	r.remember(path.Base(strings.TrimSpace(os.Getenv("LH_INGEST_URL")))) // The integration's id.
}

// remember adds a secret as it is, and as JSON or a URL would spell it.
func (r *redactor) remember(value string) {
	if len(value) < minSecret {
		return
	}
	quoted, _ := json.Marshal(value) // A string cannot fail.
	inJSON := string(quoted[1 : len(quoted)-1])
	for _, spelling := range []string{value, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), url.QueryEscape(value), url.PathEscape(value)} {
		r.secrets[spelling] = true
	}
}

// isSecret reports whether a header, a JSON field or a parameter of that name holds a secret.
func (r *redactor) isSecret(name string) bool {
	name = strings.TrimSuffix(name, "]") // As in user[password].
	return r.isSecretNumber(name) || sensitive.IsName(name)
}

// isSecretNumber reports whether even a number under that name is a secret. One under a name
// such as max_tokens is not.
func (r *redactor) isSecretNumber(name string) bool {
	innermost := name[strings.LastIndex(name, "[")+1:]
	return sensitive.IsCodeName(name) || slices.ContainsFunc(r.extraNames, func(extra string) bool {
		return strings.EqualFold(strings.TrimSuffix(extra, "]"), name) || strings.EqualFold(extra, innermost)
	})
}

// maskInteraction masks all of an interaction, and remembers the secrets in the header of its request.
func (r *redactor) maskInteraction(requestHeader http.Header, i *cassette.Interaction) {
	r.maskHeader(requestHeader.Clone())
	r.maskHeader(i.Response.Headers)
	r.maskRequest(&i.Request)
	i.Response.Body = r.mask(i.Response.Body)
}

func (r *redactor) maskRequest(req *cassette.Request) {
	req.URL = r.mask(req.URL)
	req.Body = r.mask(req.Body)
}

// maskHeader removes the headers that are named as secrets, and masks the others.
func (r *redactor) maskHeader(h http.Header) {
	for name, values := range h {
		isSecret := r.isSecret(name)
		for i, value := range values {
			values[i] = r.mask(value)
			if isSecret {
				r.rememberHeader(name, value)
			}
		}
		if isSecret {
			delete(h, name)
		}
	}
}

func (r *redactor) rememberHeader(name, value string) {
	if name == "Set-Cookie" {
		value, _, _ = strings.Cut(value, ";") // The rest are attributes, such as its domain.
	}
	r.remember(value)
	for part := range strings.SplitSeq(value, ";") { // Each may be "Bearer x", "sha256=x" or "session=x".
		part = strings.TrimSpace(part)
		afterLabel := part[strings.IndexAny(part, " =")+1:]
		r.remember(strings.Trim(afterLabel, `"`))
	}
}

// mask removes the secrets from a URL, a body or a header's value, and remembers them.
func (r *redactor) mask(text string) string {
	if isBinary(text) {
		return text // An image has no fields, and must stay whole.
	}
	text = r.maskFields(text, func(field string) string { return field })
	text = r.maskPairs(text)
	text = maskWebhooks(text)
	text = replaceStrings(text, func(value string) string {
		if strings.Contains(value, `"`) { // It may itself be JSON.
			return r.mask(value)
		}
		return value
	})
	text = r.maskParameters(text)
	return r.maskUnnamed(text)
}

func isBinary(text string) bool {
	return !utf8.ValidString(text) && !strings.HasPrefix(http.DetectContentType([]byte(text)), "text/")
}

// maskFields masks the value of each JSON field that holds a secret. nameOf gives the name to judge a field by.
func (r *redactor) maskFields(text string, nameOf func(field string) string) string {
	isSecret := func(field string) bool { return r.isSecret(nameOf(field)) }
	return replaceFields(text, isSecret, func(field, value string) string { return r.maskValue(nameOf(field), value) })
}

// maskWebhooks masks the URLs at any depth of a field such as "slack_webhook" or "webhooks".
// They are not remembered, as one may be the webhook's own place in the API, which a replay must match.
func maskWebhooks(text string) string {
	return replaceFields(text, webhookName.MatchString, func(_, value string) string {
		return replaceStrings(value, func(s string) string {
			if strings.HasPrefix(s, "https://") || strings.HasPrefix(s, "http://") {
				return redacted
			}
			return s
		})
	})
}

// maskValue removes the strings, at any depth, from the JSON value of a secret field. Times and
// empty strings stay, and a number becomes 0, so that the field still decodes as it did.
func (r *redactor) maskValue(name, value string) string {
	if r.isSecretNumber(name) {
		value = stringOrNumber.ReplaceAllStringFunc(value, func(token string) string {
			if strings.HasPrefix(token, `"`) {
				return token
			}
			return "0"
		})
	}
	hasObject := strings.Contains(value, "{")
	return replaceStrings(value, func(s string) string {
		if s == "" || isTime(s) {
			return s
		}
		// An object holds ordinary words too, such as a scope, which must stay where else they appear.
		if !hasObject || strings.ContainsAny(s, "0123456789") {
			r.remember(s)
		}
		return redacted
	})
}

func isTime(s string) bool {
	_, err := time.Parse(time.RFC3339, s)
	return err == nil
}

// maskPairs masks the value in each object such as {"name": "Authorization", "value": "..."}.
func (r *redactor) maskPairs(text string) string {
	return flatObject.ReplaceAllStringFunc(text, func(object string) string {
		var pair struct{ Name, Key, Header string }
		_ = json.Unmarshal([]byte(object), &pair) // What does not decode names nothing.
		names := []string{pair.Name, pair.Key, pair.Header}
		at := slices.IndexFunc(names, r.isSecret)
		if at < 0 {
			return object
		}
		return r.maskFields(object, func(field string) string {
			if strings.EqualFold(field, "value") || strings.EqualFold(field, "values") {
				return names[at]
			}
			return field
		})
	})
}

func (r *redactor) maskParameters(text string) string {
	return replaceGroups(parameter, text, func(m []string) string {
		whole, name, value := m[0], m[1], m[2]
		if !r.isSecret(unescape(name)) {
			return whole
		}
		r.remember(value)
		r.remember(unescape(value))
		return strings.TrimSuffix(whole, value) + redacted
	})
}

// unescape decodes a part of a query. One that is malformed stays as it is.
func unescape(s string) string {
	decoded, _ := url.QueryUnescape(s)
	return cmp.Or(decoded, s)
}

// maskUnnamed masks the credentials that their form gives away.
func (r *redactor) maskUnnamed(text string) string {
	text = replaceGroups(urlPassword, text, func(m []string) string {
		r.remember(m[2])
		return m[1] + redacted + "@"
	})
	text = replaceGroups(bearerToken, text, func(m []string) string {
		r.remember(m[1])
		return "Bearer " + redacted
	})
	return replaceGroups(basicAuth, text, func(m []string) string {
		userAndPassword, err := base64.StdEncoding.DecodeString(m[1])
		if err != nil || !utf8.Valid(userAndPassword) || !slices.Contains(userAndPassword, ':') {
			return m[0] // These are ordinary words, such as "Basic plan".
		}
		r.remember(m[1])
		return "Basic " + redacted
	})
}

// scrubber returns a replacer of all the secrets that have been remembered so far.
func (r *redactor) scrubber() *strings.Replacer {
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) } // One may begin with another.
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(r.secrets), longestFirst) {
		pairs = append(pairs, value, redacted)
	}
	return strings.NewReplacer(pairs...)
}

// scrub removes the remembered secrets from every part of the interactions.
func (r *redactor) scrub(interactions []*cassette.Interaction) {
	scrubber := r.scrubber()
	for _, i := range interactions {
		i.Request = scrubRequest(scrubber, i.Request)
		resp := &i.Response
		resp.Body = scrubber.Replace(resp.Body)
		resp.ContentLength = int64(len(resp.Body))
		resp.Headers.Del("Content-Length")
		for _, values := range resp.Headers {
			for n, value := range values {
				values[n] = scrubber.Replace(value)
			}
		}
	}
}

func scrubRequest(scrubber *strings.Replacer, req cassette.Request) cassette.Request {
	req.URL = scrubber.Replace(req.URL)
	req.Body = scrubber.Replace(req.Body)
	return req
}

// replaceFields replaces the JSON value of each field in text whose name matches.
func replaceFields(text string, matches func(name string) bool, replace func(name, value string) string) string {
	var replaced strings.Builder
	copied := 0 // how much of text has gone into replaced
	for _, m := range jsonField.FindAllStringSubmatchIndex(text, -1) {
		fieldStart, valueStart := m[0], m[1]
		name := text[m[2]:m[3]]
		if fieldStart < copied || !matches(name) {
			continue
		}
		var value json.RawMessage
		if err := json.NewDecoder(strings.NewReader(text[valueStart:])).Decode(&value); err != nil {
			continue
		}
		replaced.WriteString(text[copied:valueStart])
		replaced.WriteString(replace(name, string(value)))
		copied = valueStart + len(value)
	}
	return replaced.String() + text[copied:]
}

// replaceStrings replaces the values of the JSON strings in text, but not the names of fields.
func replaceStrings(text string, replace func(string) string) string {
	return replaceGroups(jsonString, text, func(m []string) string {
		whole, quoted, colon := m[0], m[1], m[2]
		var value string
		if colon != "" || json.Unmarshal([]byte(quoted), &value) != nil {
			return whole
		}
		replaced := replace(value)
		if replaced == value {
			return whole
		}
		requoted, _ := json.Marshal(replaced) // A string cannot fail.
		return string(requoted)
	})
}

// replaceGroups is [regexp.Regexp.ReplaceAllStringFunc] for a function of the match and its groups.
func replaceGroups(re *regexp.Regexp, text string, replace func(groups []string) string) string {
	return re.ReplaceAllStringFunc(text, func(match string) string { return replace(re.FindStringSubmatch(match)) })
}
