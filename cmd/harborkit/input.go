package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxBodyBytes = 4 << 20

// open opens a file, or standard input if its name is "-".
func (a *app) open(file string) (io.ReadCloser, error) {
	if file == "-" {
		return io.NopCloser(a.stdin), nil
	}
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder, not a file", file)
	}
	return os.Open(file)
}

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

// readBody returns the body that the flags name, or nil. With orStdin, it falls
// back on standard input, unless that is a terminal.
func (a *app) readBody(f bodyFlags, orStdin bool) ([]byte, error) {
	var (
		body []byte
		err  error
	)
	switch tty, isFile := a.stdin.(*os.File); {
	case f.given("data"):
		body = []byte(f.data)
	case f.given("file"):
		body, err = a.readText(f.file)
	case orStdin && (!isFile || !term.IsTerminal(int(tty.Fd()))):
		body, err = a.readText("-")
	}
	switch {
	case err != nil || len(bytes.TrimSpace(body)) > 0:
		return body, err
	case f.given("data") || f.given("file"):
		return nil, errors.New("the body is empty")
	}
	return nil, nil
}

func (a *app) readText(file string) ([]byte, error) {
	r, err := a.open(file)
	if err != nil {
		return nil, err
	}
	defer r.Close() //nolint:errcheck // It was only read.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBodyBytes+1))
	if len(text) > maxBodyBytes {
		return nil, fmt.Errorf("%s is longer than the limit of %d MiB", inputName(file), maxBodyBytes>>20)
	}
	return text, err
}
