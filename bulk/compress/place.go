package compress

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// place gives each file its output, and makes sure that none of those is an input.
func (f *finder) place(out string) error {
	inputs := map[int64][]*File{} // by size, as files can only be compared in pairs
	for _, file := range f.Files {
		inputs[file.Size] = append(inputs[file.Size], file)
	}
	outputs := map[string][]*File{}
	for _, file := range f.Files {
		rel, err := filepath.Rel(f.root, file.abs)
		if err != nil {
			return err
		}
		file.name, file.Output = filepath.ToSlash(rel), filepath.Join(out, rel)
		if info, err := os.Stat(file.Output); err == nil {
			for _, input := range inputs[info.Size()] {
				if os.SameFile(info, input.info) {
					return fmt.Errorf("the output %s would replace the input %s: choose another output folder", file.Output, input.Input)
				}
			}
		}
		target, err := resolve(file.Output)
		if err != nil { // The job will report it, for this file alone.
			target = filepath.Join(f.out, rel)
		}
		file.folded = fold(target)
		file.sameName = outputs[file.folded]
		outputs[file.folded] = append(file.sameName, file)
	}
	return nil
}

// fold spells a name as a file system that ignores case and Unicode form sees it.
func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// checkCollision fails if f's output turns out to be that of an earlier file, as it is
// for A.jpg and a.jpg on a disk that ignores case. Only the disk can tell.
func (f *File) checkCollision() error {
	mine, _ := os.Stat(f.Output)
	for _, other := range f.sameName {
		if theirs, _ := os.Stat(other.Output); os.SameFile(mine, theirs) {
			return fmt.Errorf("%s is also the output of %s: rename one of the two", f.Output, other.Input)
		}
	}
	return nil
}

// commonFolder returns the deepest folder that is, or holds, each of dirs.
func commonFolder(dirs []string) (string, error) {
	outside := func(root string) func(string) bool {
		return func(dir string) bool {
			rel, err := filepath.Rel(root, dir)
			return err != nil || rel == ".." || strings.HasPrefix(rel, ".."+string(filepath.Separator))
		}
	}
	root := dirs[0]
	for slices.ContainsFunc(dirs, outside(root)) {
		if root == filepath.Dir(root) {
			return "", errors.New("the paths are on different drives: compress those of each drive separately")
		}
		root = filepath.Dir(root)
	}
	return root, nil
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
	if !filepath.IsAbs(path) {
		// Not filepath.Abs alone, which takes ".." from $PWD, where the system takes it from the real folder.
		wd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		if wd, err = filepath.EvalSymlinks(wd); err == nil && strings.HasPrefix(path, "..") {
			path = filepath.Join(wd, path)
		}
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		resolved, err = resolve(parent)
		return filepath.Join(resolved, filepath.Base(path)), err
	} else if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return resolved, nil
}
