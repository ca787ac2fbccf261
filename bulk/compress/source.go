package compress

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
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

func (t *Tree) sourcesPath() string { return filepath.Join(t.out, stateFolder, "sources.json") }

// readSources returns the stored list. One that cannot be read counts as empty, so no output is replaced by mistake.
func (t *Tree) readSources() sources {
	var s sources
	text, _ := os.ReadFile(t.sourcesPath()) // No text is no JSON.
	err := json.Unmarshal(text, &s)
	if err != nil || s.Format != recordFormat || s.Folders == nil {
		return sources{Format: recordFormat, Folders: map[string]string{}}
	}
	return s
}

// RecordSource notes in the output folder where the images now are. After their folder
// is renamed, that is how a later job knows the outputs of images that have changed since.
//
// The job does this before its first output. Call it after a job that had nothing to do.
func (t *Tree) RecordSource() error {
	if !isOutputFolder(t.out) || maps.Equal(t.sources.Folders, t.readSources().Folders) {
		return nil
	}
	return writeRecord(t, t.sourcesPath(), t.sources)
}

// followRenames adds this tree's source folder to the list, and points at it each earlier one that it was renamed from.
func (t *Tree) followRenames() {
	t.sources = t.readSources()
	here := t.pathFromOut(t.root)
	t.sources.Folders[here] = here
	for folder, now := range t.sources.Folders {
		if folder != now || now == here || !isMissing(t.absolute(now)) || !t.isRenamedFrom(now) {
			continue
		}
		for _, earlier := range t.sources.namesOf(now) {
			t.sources.Folders[earlier] = here
		}
	}
}

// isRenamedFrom reports whether this tree is what has become of a folder that is gone. It is
// if at least half of the images that they have in common by name are the same in content.
// Two memory cards have the same names too, and the outputs may be all that is left of the first.
func (t *Tree) isRenamedFrom(folder string) bool {
	var same, changed int
	for _, f := range t.Files {
		r, _, err := t.receiptOf(f.Output, f.name)
		if err != nil || !t.cameFrom(r, folder, f.name) {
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
func (t *Tree) cameFrom(r receipt, folder, name string) bool {
	for _, earlier := range t.sources.namesOf(folder) {
		if r.Input == t.inputDigest(filepath.Join(t.absolute(earlier), name)) {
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

// findOrphans lists the outputs that were made from this source folder, and whose inputs have left it.
func (t *Tree) findOrphans(out string) {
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
		if t.isOrphan(name) {
			t.Orphans = append(t.Orphans, filepath.Join(out, name))
		}
		return nil
	})
}

// isOrphan reports whether the file with a name in the output folder is one.
func (t *Tree) isOrphan(name string) bool {
	if formatOfName(name) == "" || !isMissing(filepath.Join(t.root, name)) {
		return false
	}
	r, _, err := t.receiptOf(filepath.Join(t.out, name), name)
	return err == nil && t.cameFrom(r, t.pathFromOut(t.root), name)
}

// pathFromOut returns an absolute path as the records spell it: from the output folder, with slashes.
func (t *Tree) pathFromOut(abs string) string {
	rel, err := filepath.Rel(t.out, abs)
	if err != nil {
		rel = abs // It is on another drive.
	}
	return filepath.ToSlash(rel)
}

// absolute reverses pathFromOut.
func (t *Tree) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.FromSlash(path)
	}
	return filepath.Join(t.out, path)
}

func (t *Tree) inputDigest(abs string) string { return digest([]byte(t.pathFromOut(abs))) }

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
