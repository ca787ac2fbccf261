package compress

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// placeOutputs gives each file its output, and makes sure that none of those is an input.
func placeOutputs(t *Tree, out string) error {
	bySize := map[int64][]*File{} // The system compares files only in pairs, so this spares most comparisons.
	for _, file := range t.Files {
		bySize[file.Size] = append(bySize[file.Size], file)
	}
	byOutput := map[string][]*File{}
	for _, file := range t.Files {
		rel, err := filepath.Rel(t.root, file.abs)
		if err != nil {
			return err
		}
		file.name = filepath.ToSlash(rel)
		file.Output = filepath.Join(out, rel)
		if input := inputAt(file.Output, bySize); input != nil {
			return fmt.Errorf("the output %s would replace the input %s: choose another output folder", file.Output, input.Input)
		}
		target, err := resolve(file.Output)
		if err != nil { // The job will report it, for this file alone.
			target = filepath.Join(t.out, rel)
		}
		file.folded = fold(target)
		file.sameName = byOutput[file.folded]
		byOutput[file.folded] = append(file.sameName, file)
	}
	return nil
}

// inputAt returns the input that path leads to, or nil.
func inputAt(path string, bySize map[int64][]*File) *File {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	for _, input := range bySize[info.Size()] {
		if os.SameFile(info, input.info) {
			return input
		}
	}
	return nil
}

// fold spells a name as a file system that ignores case and Unicode form sees it.
func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// commonFolder returns the deepest folder that is, or holds, each of dirs.
func commonFolder(dirs []string) (string, error) {
	root := dirs[0]
	for _, dir := range dirs {
		for !holds(root, dir) {
			if root == filepath.Dir(root) {
				return "", errors.New("the paths are on different drives: compress those of each drive separately")
			}
			root = filepath.Dir(root)
		}
	}
	return root, nil
}

// holds reports whether dir is root, or lies below it.
func holds(root, dir string) bool {
	rel, err := filepath.Rel(root, dir)
	return err == nil && rel != ".." && !strings.HasPrefix(rel, ".."+string(filepath.Separator))
}

// locate makes path absolute, and resolves the links in all but its last element,
// which is the name that the user expects to see again.
func locate(path string) (string, error) {
	dir, name := filepath.Split(filepath.Clean(path))
	dir, err := resolve(dir)
	return filepath.Join(dir, name), err
}

// resolve makes path absolute, and resolves the links in as much of it as exists.
func resolve(path string) (string, error) {
	if strings.HasPrefix(path, "..") {
		// filepath.Abs would take ".." from $PWD, which may be a link, while the system takes it from the real folder.
		workingDir, err := resolve(".")
		if err != nil {
			return "", err
		}
		path = filepath.Join(workingDir, path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	parent := filepath.Dir(path)
	switch {
	case err == nil:
		return resolved, nil
	case errors.Is(err, fs.ErrNotExist) && parent != path:
		resolved, err = resolve(parent)
		return filepath.Join(resolved, filepath.Base(path)), err
	}
	return "", fmt.Errorf("%s: %w", path, err)
}
