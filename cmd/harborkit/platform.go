package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
)

// onWindows is a variable so that tests can take either path on any system.
var onWindows = runtime.GOOS == "windows"

// What a write to a pipe with no reader gives on Windows.
const (
	errBrokenPipe = syscall.Errno(109)
	errNoData     = syscall.Errno(232)
)

func isClosedPipe(err error) bool {
	return errors.Is(err, syscall.EPIPE) || onWindows && (errors.Is(err, errBrokenPipe) || errors.Is(err, errNoData))
}

// literalBrackets quotes what a glob takes for syntax, and Windows for part of a name.
var literalBrackets = strings.NewReplacer("[", "[[]", "{", "[{]", "}", "[}]")

// expandWildcards does on Windows what the shell does elsewhere: it replaces each path
// that has a * or a ? with its matches. No Windows name can hold either.
func expandWildcards(paths []string) (expanded []string, err error) {
	for _, path := range paths {
		matches := []string{path}
		if onWindows && strings.ContainsAny(path[len(filepath.VolumeName(path)):], "*?") {
			matches, err = doublestar.FilepathGlob(literalBrackets.Replace(path), doublestar.WithCaseInsensitive(), doublestar.WithNoHidden())
		}
		if len(matches) == 0 {
			return nil, errors.Join(fmt.Errorf("no file matches %s", path), err)
		}
		expanded = append(expanded, matches...)
	}
	return expanded, nil
}
