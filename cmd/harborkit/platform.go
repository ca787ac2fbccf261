package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"unicode"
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

// expandWildcards does on Windows what the shell does elsewhere: it replaces each path
// that has a * or a ? with its matches, less hidden names. No Windows name can hold either.
func expandWildcards(paths []string) ([]string, error) {
	var expanded []string
	for _, path := range paths {
		volume := filepath.VolumeName(path) // It may be \\?\C:.
		if !onWindows || !strings.ContainsAny(path[len(volume):], "*?") {
			expanded = append(expanded, path)
			continue
		}
		before := len(expanded)
		matches, err := filepath.Glob(volume + windowsPattern(path[len(volume):]))
		for _, match := range matches {
			if !strings.HasPrefix(filepath.Base(match), ".") || strings.HasPrefix(filepath.Base(path), ".") {
				expanded = append(expanded, match)
			}
		}
		if err != nil || len(expanded) == before {
			return nil, errors.Join(fmt.Errorf("no file matches %s", path), err)
		}
	}
	return expanded, nil
}

// windowsPattern makes filepath.Glob read path as Windows would: brackets are plain,
// and case does not count. Plain folder names are kept, so their parents need not be listed.
func windowsPattern(path string) string {
	var pattern strings.Builder
	for name := range strings.SplitAfterSeq(filepath.Clean(path), string(filepath.Separator)) {
		for _, r := range name {
			switch lower, upper := unicode.ToLower(r), unicode.ToUpper(r); {
			case r == '[' || lower != upper && strings.ContainsAny(name, "*?["):
				fmt.Fprintf(&pattern, "[%c%c]", lower, upper)
			default:
				pattern.WriteRune(r)
			}
		}
	}
	return pattern.String()
}
