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

// A pattern is matched against the end of a path, one element to a name. Both are folded, so case does not matter.
type pattern []string

// foldedNames splits a path into its names, as [fold] spells them.
func foldedNames(path string) []string { return strings.Split(fold(filepath.ToSlash(path)), "/") }

func parsePatterns(texts []string) ([]pattern, error) {
	var patterns []pattern
	for _, text := range texts {
		clean := filepath.Clean(text)
		if filepath.IsAbs(clean) || strings.HasPrefix(clean, "..") {
			clean, _ = locate(clean) // If it cannot be reached, neither can anything in it.
		}
		p := pattern(foldedNames(clean))
		// An excluded folder takes all below it along, so "raw/*" does the work of "raw/**".
		// The second would also match everything, if the inputs lay in a folder named raw.
		if p[len(p)-1] == "**" {
			p[len(p)-1] = "*"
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
	matched, _ := path.Match(element, name) // It has been checked.
	isLiteral := element == name            // A name such as "Trip [2024]" stands for itself too.
	return (matched || isLiteral) && start.matches(folders)
}

// whyExcluded returns the reason to leave out abs, or a folder between it and top, or else "".
func whyExcluded(exclude []pattern, abs, top string) string {
	for ; len(abs) > len(top); abs = filepath.Dir(abs) {
		names := foldedNames(abs)
		switch {
		case slices.ContainsFunc(exclude, func(p pattern) bool { return p.matches(names) }):
			return "excluded"
		case slices.Contains(systemFolders, names[len(names)-1]):
			return "a thumbnail or recycle folder"
		}
	}
	return ""
}
