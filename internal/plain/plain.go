// Package plain makes text from a server or a file safe to show on a terminal.
package plain

import (
	"strconv"
	"strings"
	"unicode"
)

// Line returns s with line breaks, other control characters and changes of
// writing direction spelled as Go escapes, and invalid UTF-8 replaced.
func Line(s string) string {
	var b strings.Builder
	for _, r := range s {
		if isControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func isControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

// Short is [Line] cut to about n bytes.
func Short(s string, n int) string {
	if len(s) > n {
		s = strings.ToValidUTF8(s[:n], "") + "..."
	}
	return Line(s)
}

// Error wraps err, which must not be nil, so that its text is a [Line].
func Error(err error) error { return lineError{err} }

type lineError struct{ cause error }

func (e lineError) Error() string { return Line(e.cause.Error()) }
func (e lineError) Unwrap() error { return e.cause }

// Quote makes a name or a key fit for a message.
func Quote(s string) string { return `"` + Short(s, 200) + `"` }

// QuoteAll is [Quote] for a list.
func QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// ShellQuote makes s one word for a POSIX shell.
func ShellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
