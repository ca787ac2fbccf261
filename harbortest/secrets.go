package harbortest

import (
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
	"unicode/utf8"

	"gopkg.in/dnaeon/go-vcr.v4/pkg/cassette"
)

const (
	redacted = "REDACTED"
	// A shorter value is removed only where its name marks it, as it also occurs by chance.
	minSecret  = 8
	jsonString = `"(?:[^"\\]|\\.)+"`
)

var (
	secretName = regexp.MustCompile(`(?i)(^sig|token|secret|signature|password|credential|cookie|authorization|key[-_]?id|(api|access|private|secret|signing)[-_]?key)s?$`)
	pagingName = regexp.MustCompile(`(?i)next|prev[^i]|previous|page[-_]?token|cursor|continuation|pagination`)

	field     = regexp.MustCompile(`"([\w.-]+)"\s*:\s*(` + jsonString + `|\[(?:\s*` + jsonString + `\s*,?)+\s*\])`)
	parameter = regexp.MustCompile(`(?m)(?:^|[?&;]|\\u0026)([\w.-]+)=([^\s&;?"'<>\\]+)`)
	quoted    = regexp.MustCompile(jsonString)
)

// isSecret reports whether a header, a JSON field or a parameter is named like a credential.
func isSecret(name string) bool { return secretName.MatchString(name) && !pagingName.MatchString(name) }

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
	if !utf8.ValidString(text) { // It has no fields, and must stay whole.
		return text
	}
	text = replaceSecrets(field, text, func(values string) string {
		return quoted.ReplaceAllStringFunc(values, func(literal string) string {
			var value string
			_ = json.Unmarshal([]byte(literal), &value) // If it is malformed, the literal is all that is known.
			s.add(value)
			s.add(literal[1 : len(literal)-1])
			return `"` + redacted + `"`
		})
	})
	return replaceSecrets(parameter, text, func(escaped string) string {
		value, _ := url.QueryUnescape(escaped)
		s.add(value)
		s.add(escaped)
		return redacted
	})
}

// replaceSecrets replaces the value in each match of a name and a value, if the name is a secret's.
func replaceSecrets(pair *regexp.Regexp, text string, replace func(value string) string) string {
	return pair.ReplaceAllStringFunc(text, func(match string) string {
		m := pair.FindStringSubmatch(match)
		if !isSecret(m[1]) {
			return match
		}
		return strings.TrimSuffix(match, m[2]) + replace(m[2])
	})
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
