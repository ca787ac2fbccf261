package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/harborkit/harborkit/bulk/calls"
)

func inputName(file string) string {
	if file == "-" {
		return "standard input"
	}
	return file
}

// bodyFlags say where a request's JSON comes from.
type bodyFlags struct {
	data, file string
	given      func(name string) bool
}

func (f *bodyFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.data, "data", "d", "", "the body, as `JSON`")
	cmd.Flags().StringVarP(&f.file, "file", "f", "", "read the body from this `file`, or - for standard input")
	cmd.MarkFlagsMutuallyExclusive("data", "file")
	f.given = cmd.Flags().Changed
}

// named reports whether a flag gives the body.
func (f *bodyFlags) named() bool { return f.given("data") || f.given("file") }

// readBody returns the body that the flags name, or nil. With orStdin, it falls
// back on standard input, unless that is a terminal.
func readBody(a *app, f bodyFlags, orStdin bool) ([]byte, error) {
	source := a.stdin
	switch {
	case f.given("data"):
		source = strings.NewReader(f.data)
	case f.given("file"):
		r, err := a.open(f.file)
		if err != nil {
			return nil, err
		}
		defer r.Close() //nolint:errcheck // It was only read.
		source = r
	case !orStdin || isTerminal(a.stdin):
		return nil, nil
	}
	body, err := calls.ReadBody(source)
	switch {
	case err != nil || len(bytes.TrimSpace(body)) > 0:
		return body, err
	case f.named():
		return nil, errors.New("the body is empty")
	}
	return nil, nil
}

func isTerminal(r io.Reader) bool {
	f, isFile := r.(*os.File)
	return isFile && term.IsTerminal(int(f.Fd()))
}
