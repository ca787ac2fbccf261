package harbortest

import (
	"bytes"
	"cmp"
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
)

const (
	redacted = "REDACTED"
	// A shorter value is removed only where its name marks it, as it also occurs by chance.
	minSecret = 8
)

var (
	secretName = regexp.MustCompile(`(?i)(^sig|^auth|[-_]auth|token|jwt|secret|signature|pass(word|wd|phrase)|credential|cookie|authorization|` +
		`(key|session)[-_]?id|(api|access|private|secret|signing)[-_]?key)s?([-_]?(value|hash|plain(text)?))?(\]|%5D)?$`)
	pagingToken = regexp.MustCompile(`(?i)(next|prev|previous|page|cursor|continuation|pagination)[-_]?token(\]|%5D)?$`)

	fieldName = regexp.MustCompile(`"([\w.-]+)"\s*:\s*`)
	literal   = regexp.MustCompile(`("(?:[^"\\]|\\.)*")(\s*:)?`) // With the colon, it is a field's name.
	parameter = regexp.MustCompile(`(?m)(?:^|[?&;#]|\\u0026)([\w.%\[\]-]+)=([^\s&;?#"'<>\\]+)`)
	// unnamed matches a credential that its form gives away: a URL's password, or a bearer token.
	unnamed = regexp.MustCompile(`(:\\?/\\?/[\w.%-]*:)([^\s/?#@"\\]+)(@)|(Bearer )([\w.~+/=-]{16,})`)
)

// isSecret reports whether a header, a JSON field or a parameter is named like a credential.
func isSecret(name string) bool {
	return secretName.MatchString(name) && !pagingToken.MatchString(name)
}

// mask removes the values that text names as secrets.
func mask(text string) string { return secrets{}.mask(text) }

// secrets is a set of values that must not reach a cassette, in each of their spellings.
type secrets map[string]bool

func secretsInEnv() secrets {
	s := secrets{}
	for _, name := range []string{"LH_KEY_ID", "LH_KEY_SECRET", "LH_INGEST_SECRET", "LH_INGEST_SIGNING_KEY", "FFT_API_KEY"} {
		s.add(strings.TrimSpace(os.Getenv(name)))
	}
	s.add(path.Base(strings.TrimSpace(os.Getenv("LH_INGEST_URL")))) // The integration's id.
	return s
}

func (s secrets) add(value string) {
	if len(value) < minSecret {
		return
	}
	data, _ := json.Marshal(value) // A string cannot fail.
	escaped := string(data[1 : len(data)-1])
	for _, spelling := range []string{value, escaped, strings.ReplaceAll(escaped, "/", `\/`), url.QueryEscape(value), url.PathEscape(value)} {
		s[spelling] = true
	}
}

// mask removes the values that text names as secrets, in JSON or as in a query, and adds them to s.
func (s secrets) mask(text string) string {
	if !utf8.ValidString(text) && !strings.HasPrefix(http.DetectContentType([]byte(text)), "text/") {
		return text // An image has no fields, and must stay whole.
	}
	text = replaceStrings(s.maskFields(text), func(value string) string {
		if strings.Contains(value, `"`) { // It may itself be JSON.
			return s.mask(value)
		}
		return value
	})
	text = replaceGroups(parameter, text, func(m []string) string {
		if !isSecret(m[1]) {
			return m[0]
		}
		value, _ := url.QueryUnescape(m[2])
		s.add(value)
		s.add(m[2])
		return strings.TrimSuffix(m[0], m[2]) + redacted
	})
	return replaceGroups(unnamed, text, func(m []string) string {
		s.add(m[2] + m[5])
		return m[1] + m[4] + redacted + m[3]
	})
}

// maskFields removes the text, at any depth, of each JSON field that is named as a secret.
// Times and empty strings stay, so that the field still decodes as it did.
func (s secrets) maskFields(text string) string {
	var masked strings.Builder
	done := 0
	for _, m := range fieldName.FindAllStringSubmatchIndex(text, -1) {
		var value json.RawMessage
		if m[0] < done || !isSecret(text[m[2]:m[3]]) || json.NewDecoder(strings.NewReader(text[m[1]:])).Decode(&value) != nil {
			continue
		}
		masked.WriteString(text[done:m[1]] + replaceStrings(string(value), func(secret string) string {
			if _, err := time.Parse(time.RFC3339, secret); err == nil || secret == "" {
				return secret
			}
			if !bytes.ContainsRune(value, '{') || strings.ContainsAny(secret, "0123456789") { // An object has plain words too, such as a scope.
				s.add(secret)
			}
			return redacted
		}))
		done = m[1] + len(value)
	}
	return masked.String() + text[done:]
}

// replaceStrings replaces the values of the JSON strings in text, but not the names of fields.
func replaceStrings(text string, replace func(string) string) string {
	return replaceGroups(literal, text, func(m []string) string {
		var value string
		if m[2] != "" || json.Unmarshal([]byte(m[1]), &value) != nil {
			return m[0]
		}
		if replaced := replace(value); replaced != value {
			data, _ := json.Marshal(replaced) // A string cannot fail.
			return string(data)
		}
		return m[0]
	})
}

func replaceGroups(re *regexp.Regexp, text string, replace func(groups []string) string) string {
	return re.ReplaceAllStringFunc(text, func(match string) string { return replace(re.FindStringSubmatch(match)) })
}

// maskHeader removes the headers that are named as secrets, and adds what they hold to s.
func (s secrets) maskHeader(h http.Header) {
	for name, values := range h {
		for i, value := range values {
			if values[i] = s.mask(value); !isSecret(name) {
				continue
			}
			delete(h, name)
			if name == "Set-Cookie" {
				value, _, _ = strings.Cut(value, ";") // The rest are attributes, such as its domain.
			}
			s.add(value)
			for part := range strings.SplitSeq(value, ";") { // Each may be "Bearer x", "sha256=x" or "session=x".
				part = strings.TrimSpace(part)
				s.add(strings.Trim(part[strings.IndexAny(part, " =")+1:], `"`))
			}
		}
	}
}

// learn moves into s whatever an interaction and its request's header name as a secret.
func (s secrets) learn(request http.Header, i *cassette.Interaction) {
	s.maskHeader(request.Clone())
	s.maskHeader(i.Response.Headers)
	i.Request.URL, i.Request.Body, i.Response.Body = s.mask(i.Request.URL), s.mask(i.Request.Body), s.mask(i.Response.Body)
}

// scrub removes the secrets wherever else they appear.
func (s secrets) scrub(interactions []*cassette.Interaction) {
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) } // One may begin with another.
	for _, value := range slices.SortedFunc(maps.Keys(s), longestFirst) {
		pairs = append(pairs, value, redacted)
	}
	scrub := strings.NewReplacer(pairs...).Replace
	for _, i := range interactions {
		req, resp := &i.Request, &i.Response
		req.URL, req.Body, resp.Body = scrub(req.URL), scrub(req.Body), scrub(resp.Body)
		resp.ContentLength = int64(len(resp.Body))
		resp.Headers.Del("Content-Length")
		for _, values := range resp.Headers {
			for n, value := range values {
				values[n] = scrub(value)
			}
		}
	}
}
