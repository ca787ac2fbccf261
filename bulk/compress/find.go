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

// Assumption: the service takes these. The vendor does not list its formats.
var imageExtensions = []string{
	".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp",
}

// A Tree is a set of images, and where their results go. It serves one job at a time.
type Tree struct {
	Files   []*File
	Ignored []Ignored

	out string // with links resolved
}

// A File is one image.
type File struct {
	// Input and Output are spelled as the paths given to [Find] were.
	Input, Output string
	// Size is the input's, in bytes.
	Size int64

	// The rest is set by the job, for [bulk.Job.OnResult] and after.

	// OutputSize is 0 unless the file is done or skipped. It equals Size if the
	// result was no smaller, as the output is then a copy of the input.
	OutputSize int64
	// Cached is true if this run got the result without a request.
	Cached bool
	// InTheWay is true if Output holds something that was not made from this
	// input, so that the file fails. Even a dry run sets it.
	InTheWay bool

	info   fs.FileInfo // the input's
	abs    string      // the input's path, with links in its folders resolved
	name   string      // the output's path below the output folder, with slashes
	folded string      // the output's path as the most forgiving file system sees it
	twins  []*File     // earlier files with the same folded path
}

// Ignored is a file or folder that was left out.
type Ignored struct {
	Path, Reason string
}

// Find lists the images in paths, which are files and folders, and writes nothing.
//
// The outputs repeat, below out, the tree under the deepest folder that holds all
// the paths. So the images of photos go straight into out, and those of the two
// paths 2024 and 2025 into out/2024 and out/2025.
//
// An image is known by its extension. Inside a folder, hidden names, links to
// folders, out itself and the results in other jobs' output folders are ignored. A
// path that cannot be read is an error, and so is an output that would be an input.
func Find(paths []string, out string) (*Tree, error) {
	t, err := find(paths, out)
	if err != nil {
		return nil, fmt.Errorf("compress: %w", plainError{err})
	}
	return t, nil
}

func find(paths []string, out string) (*Tree, error) {
	f := finder{seen: map[string]bool{}}
	var err error
	if f.outInfo, err = os.Stat(out); out == "" {
		return nil, errors.New("the output folder's path is empty")
	} else if err == nil && !f.outInfo.IsDir() {
		return nil, fmt.Errorf("the output folder %s is a file", out)
	}
	if f.out, err = resolve(out); err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := f.addPath(path, len(paths) == 1); err != nil {
			return nil, err
		}
	}
	if err := f.place(out); err != nil {
		return nil, err
	}
	return &f.Tree, nil
}

type finder struct {
	Tree
	outInfo fs.FileInfo     // nil if the output folder is yet to be made
	roots   []string        // the folders named, and those of the files named
	seen    map[string]bool // the inputs, so that one named twice counts once
}

func (f *finder) ignore(path, reason string) { f.Ignored = append(f.Ignored, Ignored{path, reason}) }

// addPath adds a file or a folder that the caller named.
func (f *finder) addPath(path string, alone bool) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	isOut := os.SameFile(info, f.outInfo)
	if isOut && (alone || !isOutputFolder(path)) {
		return fmt.Errorf("%s is both an input and the output folder: choose another output folder", path)
	}
	if isOut { // As when photos/* is compressed into photos/small for the second time.
		f.ignore(path, "the output folder")
		return nil
	}
	abs, err := locate(path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		f.roots = append(f.roots, abs)
		return f.addFolder(path, abs, nil)
	}
	f.roots = append(f.roots, filepath.Dir(abs))
	f.addFile(path, abs, info, nil)
	return nil
}

// addFolder adds what is in dir. outs are the other jobs' output folders that the search has entered.
func (f *finder) addFolder(dir, abs string, outs []string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path, abs := filepath.Join(dir, entry.Name()), filepath.Join(abs, entry.Name())
		switch info, err := os.Stat(path); {
		case strings.HasPrefix(entry.Name(), "."):
			f.ignore(path, "hidden")
		case err != nil && entry.Type() == fs.ModeSymlink:
			f.ignore(path, "a broken link")
		case err != nil:
			return err
		case !info.IsDir():
			f.addFile(path, abs, info, outs)
		case os.SameFile(info, f.outInfo):
			f.ignore(path, "the output folder")
		case !entry.IsDir():
			f.ignore(path, "a link to a folder")
		default:
			outs := outs
			if isOutputFolder(path) {
				outs = append(outs, path)
			}
			if err := f.addFolder(path, abs, outs); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *finder) addFile(path, abs string, info fs.FileInfo, outs []string) {
	switch {
	case f.seen[abs]:
	case !slices.Contains(imageExtensions, strings.ToLower(filepath.Ext(path))):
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

// A plainError is an error whose text, file names and all, is safe on a terminal.
type plainError struct{ error }

func (e plainError) Error() string { return plain.Line(e.error.Error()) }
func (e plainError) Unwrap() error { return e.error }
