package compress

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harborkit/harborkit/internal/plain"
)

// Find lists the images in paths, which are files and folders, and writes nothing.
//
// The outputs repeat, below out, the tree under the deepest folder that holds all
// the paths. So the images of photos go straight into out, and those of the two
// paths 2024 and 2025 into out/2024 and out/2025.
//
// An image is known by its extension. Inside a folder, hidden names, links to
// folders, well-known thumbnail and recycle folders, out itself and the results in
// other jobs' output folders are ignored. So is what cannot be read: see
// [Tree.Unreadable]. It is an error if one of paths cannot be found, if the only one
// cannot be listed, or if an output would be an input. The extensions are .avif,
// .bmp, .gif, .heic, .heif, .jfif, .jpeg, .jpg, .png, .tif, .tiff and .webp, in any
// case. The folders, which are not ignored if one is the only path, are @eaDir,
// #recycle, #snapshot, @__thumb, @Recycle, @Recently-Snapshot, $RECYCLE.BIN,
// RECYCLER, System Volume Information, __MACOSX and Network Trash Folder.
//
// Files and folders that match a pattern in exclude are ignored too. A pattern has the
// syntax of [path.Match], ignores case, and is compared with the end of a path: "*.gif"
// and "raw" match names at any depth, and "2024/raw" matches raw in any folder named
// 2024. "**" stands for any number of folders, or none. Patterns never change where
// the other outputs go.
func Find(paths []string, out string, exclude ...string) (*Tree, error) {
	f := finder{seen: map[string]bool{}}
	if err := f.find(paths, out, exclude); err != nil {
		return nil, fmt.Errorf("compress: %w", plain.Error(err))
	}
	return &f.Tree, nil
}

type finder struct {
	Tree
	exclude []pattern
	outInfo fs.FileInfo     // nil if the output folder is yet to be made
	seen    map[string]bool // the inputs, so that one named twice counts once
}

func (f *finder) find(paths []string, out string, exclude []string) (err error) {
	f.exclude, err = parsePatterns(exclude)
	if err != nil {
		return err
	}
	if err := f.setOutputFolder(out); err != nil {
		return err
	}
	if err := f.addPaths(paths); err != nil {
		return err
	}
	if err := placeOutputs(&f.Tree, out); err != nil {
		return err
	}
	if f.root != "" { // Otherwise no path was named but the output folder.
		followRenames(&f.Tree)
		findOrphans(&f.Tree, out)
	}
	return nil
}

func (f *finder) setOutputFolder(out string) (err error) {
	if out == "" {
		return errors.New("the output folder's path is empty")
	}
	f.outInfo, err = os.Stat(out)
	if err == nil && !f.outInfo.IsDir() {
		return fmt.Errorf("the output folder %s is a file", out)
	}
	f.out, err = resolve(out)
	return err
}

func (f *finder) ignore(path, reason string) { f.Ignored = append(f.Ignored, Ignored{path, reason}) }

func (f *finder) unreadable(path string, err error) {
	f.Unreadable = append(f.Unreadable, plain.Error(err))
	f.ignore(path, "cannot be read")
}

// addPaths adds the files and folders that the caller named.
func (f *finder) addPaths(paths []string) error {
	named, err := f.locateAll(paths)
	if err != nil || len(named) == 0 {
		return err
	}
	var folders []string // those named, and those of the files named
	for _, n := range named {
		if n.info.IsDir() {
			folders = append(folders, n.abs)
		} else {
			folders = append(folders, filepath.Dir(n.abs))
		}
	}
	f.root, err = commonFolder(folders)
	if err != nil {
		return err
	}
	for _, n := range named {
		excluded := whyExcluded(f.exclude, n.abs, f.root) // A shell's * names all that it finds.
		switch {
		case excluded != "":
			f.ignore(n.Input, excluded)
		case !n.info.IsDir():
			f.addFile(n.Input, n.abs, n.info, nil)
		case len(paths) == 1:
			return f.addFolder(n.Input, n.abs, nil)
		default:
			f.addSubfolder(n.Input, n.abs, nil)
		}
	}
	return nil
}

// locateAll finds each of paths on the disk, and leaves out the output folder.
func (f *finder) locateAll(paths []string) ([]File, error) {
	var named []File
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		abs, err := locate(path)
		switch {
		case err != nil:
			return nil, err
		case !os.SameFile(info, f.outInfo):
			named = append(named, File{Input: path, info: info, abs: abs})
		case len(paths) > 1 && isOutputFolder(path): // As when photos/* is compressed into photos/small for the second time.
			f.ignore(path, "the output folder")
		default:
			return nil, fmt.Errorf("%s is both an input and the output folder: choose another output folder", path)
		}
	}
	return named, nil
}

// addFolder adds what is in dir, and fails only if dir cannot be listed. outs are the
// other jobs' output folders that the search has entered.
func (f *finder) addFolder(dir, absDir string, outs []string) error {
	entries, listErr := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		abs := filepath.Join(absDir, entry.Name())
		excluded := whyExcluded(f.exclude, abs, absDir)
		info, err := os.Stat(path)
		switch {
		case strings.HasPrefix(entry.Name(), "."):
			f.ignore(path, "hidden")
		case excluded != "":
			f.ignore(path, excluded)
		case err != nil && entry.Type() == fs.ModeSymlink && !errors.Is(err, fs.ErrPermission):
			f.ignore(path, "a broken link")
		case err != nil:
			f.unreadable(path, err)
		case !info.IsDir():
			f.addFile(path, abs, info, outs)
		case os.SameFile(info, f.outInfo):
			f.ignore(path, "the output folder")
		case !entry.IsDir():
			f.ignore(path, "a link to a folder")
		case isOutputFolder(path):
			f.addSubfolder(path, abs, append(outs, path))
		default:
			f.addSubfolder(path, abs, outs)
		}
	}
	return listErr
}

// addSubfolder is addFolder for one among others, which go on if it cannot be listed.
func (f *finder) addSubfolder(dir, absDir string, outs []string) {
	if err := f.addFolder(dir, absDir, outs); err != nil {
		f.unreadable(dir, err)
	}
}

func (f *finder) addFile(path, abs string, info fs.FileInfo, outs []string) {
	switch {
	case f.seen[abs]:
	case formatOfName(path) == "":
		f.ignore(path, "not named as an image")
	case !info.Mode().IsRegular():
		f.ignore(path, "not a regular file")
	case slices.ContainsFunc(outs, func(out string) bool { return isResult(out, path) }):
		f.ignore(path, "an earlier result")
	default:
		f.Files = append(f.Files, &File{Input: path, Size: info.Size(), info: info, abs: abs})
	}
	f.seen[abs] = true
}
