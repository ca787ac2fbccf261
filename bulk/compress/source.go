package compress

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A receipt knows its input by a digest of its path, which changes when the source folder
// is renamed. So the output folder also keeps a list of its source folders, and of where
// each has moved to.
type sources struct {
	Format int `json:"format"`
	// Folders maps each source folder that a job has had to where it is now. Both are paths from the output folder.
	Folders map[string]string `json:"folders"`
}

func sourcesPath(out string) string { return filepath.Join(out, stateFolder, "sources.json") }

// readSources returns the stored list. One that cannot be read counts as empty, so no output is replaced by mistake.
func readSources(out string) sources {
	var s sources
	text, _ := os.ReadFile(sourcesPath(out)) // No text is no JSON.
	err := json.Unmarshal(text, &s)
	if err != nil || s.Format != recordFormat || s.Folders == nil {
		return sources{Format: recordFormat, Folders: map[string]string{}}
	}
	return s
}

// followRenames adds t's source folder to the list, and points at it each earlier one that it was renamed from.
func followRenames(t *Tree) {
	t.sources = readSources(t.out)
	here := pathFromOut(t.out, t.root)
	t.sources.Folders[here] = here
	for folder, now := range t.sources.Folders {
		if folder != now || now == here || !isMissing(absolute(t.out, now)) || !isRenamedFrom(t, now) {
			continue
		}
		for _, earlier := range t.sources.namesOf(now) {
			t.sources.Folders[earlier] = here
		}
	}
}

// isRenamedFrom reports whether t is what has become of a folder that is gone. It is
// if at least half of the images that they have in common by name are the same in content.
// Two memory cards have the same names too, and the outputs may be all that is left of the first.
func isRenamedFrom(t *Tree, folder string) bool {
	var same, changed int
	for _, f := range t.Files {
		r, _, err := receiptOf(t.out, f.Output, f.name)
		if err != nil || !cameFrom(t, r, folder, f.name) {
			continue
		}
		content, err := digestFile(f.Input)
		if err == nil && content == r.Content {
			same++
		} else {
			changed++
		}
	}
	return same > 0 && same >= changed
}

// cameFrom reports whether a receipt's input was the file with a name in a source folder, whatever that folder was then called.
func cameFrom(t *Tree, r receipt, folder, name string) bool {
	for _, earlier := range t.sources.namesOf(folder) {
		if r.Input == inputDigest(t.out, filepath.Join(absolute(t.out, earlier), name)) {
			return true
		}
	}
	return false
}

// namesOf returns all the paths that a source folder has had, the present one included.
func (s sources) namesOf(folder string) []string {
	var names []string
	for earlier, now := range s.Folders {
		if now == folder {
			names = append(names, earlier)
		}
	}
	return names
}

// findOrphans lists the outputs that were made from t's source folder, and whose inputs have left it.
func findOrphans(t *Tree, out string) {
	if !isOutputFolder(t.out) {
		return
	}
	// A folder that cannot be read shows no orphans, and the walk goes on.
	_ = fs.WalkDir(os.DirFS(t.out), ".", func(name string, entry fs.DirEntry, _ error) error {
		if name == "." {
			return nil
		}
		if entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || filepath.Join(t.out, name) == t.root) {
			return fs.SkipDir
		}
		if isOrphan(t, name) {
			t.Orphans = append(t.Orphans, filepath.Join(out, name))
		}
		return nil
	})
}

// isOrphan reports whether the file with a name in the output folder is one.
func isOrphan(t *Tree, name string) bool {
	if formatOfName(name) == "" || !isMissing(filepath.Join(t.root, name)) {
		return false
	}
	r, _, err := receiptOf(t.out, filepath.Join(t.out, name), name)
	return err == nil && cameFrom(t, r, pathFromOut(t.out, t.root), name)
}

// pathFromOut returns an absolute path as the records spell it: from the output folder, with slashes.
func pathFromOut(out, abs string) string {
	rel, err := filepath.Rel(out, abs)
	if err != nil {
		rel = abs // It is on another drive.
	}
	return filepath.ToSlash(rel)
}

// absolute reverses pathFromOut.
func absolute(out, path string) string {
	if filepath.IsAbs(path) {
		return filepath.FromSlash(path)
	}
	return filepath.Join(out, path)
}

func inputDigest(out, abs string) string { return digest([]byte(pathFromOut(out, abs))) }

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
