package compress

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// systemFolders are where file servers and desktops keep thumbnails, deleted files and
// snapshots, in folded spelling. Those whose names begin with a dot are ignored as hidden.
var systemFolders = []string{
	"@eadir", "#recycle", "#snapshot", // Synology
	"@__thumb", "@recycle", "@recently-snapshot", // QNAP
	"$recycle.bin", "recycler", "system volume information", // Windows
	"__macosx", "network trash folder", // macOS
}

// A pattern has one element, in folded spelling, for each of the last names in a path.
type pattern []string

func names(path string) []string { return strings.Split(fold(filepath.ToSlash(path)), "/") }

func parsePatterns(texts []string) ([]pattern, error) {
	var patterns []pattern
	for _, text := range texts {
		clean := filepath.Clean(text)
		if filepath.IsAbs(clean) || strings.HasPrefix(clean, "..") {
			clean, _ = locate(clean) // If it cannot be reached, neither can anything in it.
		}
		p := pattern(names(clean))
		if last := &p[len(p)-1]; *last == "**" {
			*last = "*" // It takes what is below too, and cannot reach back to a folder far above the inputs.
		}
		for _, element := range p {
			if _, err := path.Match(element, ""); err != nil || text == "" {
				return nil, fmt.Errorf("cannot exclude %q: %w", text, path.ErrBadPattern)
			}
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

// matches reports whether p matches the end of names.
func (p pattern) matches(names []string) bool {
	if len(p) == 0 || len(names) == 0 {
		return len(p) == 0
	}
	start, element := p[:len(p)-1], p[len(p)-1]
	folders, name := names[:len(names)-1], names[len(names)-1]
	if element == "**" {
		return start.matches(names) || p.matches(folders)
	}
	matched, _ := path.Match(element, name)                       // It has been checked.
	return (matched || element == name) && start.matches(folders) // A name such as "Trip [2024]" stands for itself too.
}

// whyExcluded returns the reason to leave out abs, or a folder between it and top, or else "".
func (f *finder) whyExcluded(abs, top string) string {
	for ; len(abs) > len(top); abs = filepath.Dir(abs) {
		switch names := names(abs); {
		case slices.ContainsFunc(f.exclude, func(p pattern) bool { return p.matches(names) }):
			return "excluded"
		case slices.Contains(systemFolders, names[len(names)-1]):
			return "a thumbnail or recycle folder"
		}
	}
	return ""
}
