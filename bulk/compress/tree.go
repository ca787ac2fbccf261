package compress

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/freefiletools"
)

// A Tree is a set of images, and where their results go. It serves one job at a time.
type Tree struct {
	Files   []*File
	Ignored []Ignored
	// Unreadable has an error for each of Ignored that could not be read, and so may hold images.
	Unreadable []error
	// Orphans are the outputs whose inputs have been deleted from these folders, spelled as
	// [File.Output] is. A job leaves them alone.
	Orphans []string

	out     string // with links resolved
	root    string // the source folder: the deepest that holds all the paths
	sources sources
}

// Job returns the job that compresses t.Files, with its journal in the output
// folder. Set any field but Client, Describe and Do, and pass it to [bulk.Run].
//
// A rerun skips a file unless its content, the quality or the client has changed,
// or its output has gone. The first output that the disk cannot take, as when it is
// full or read-only, stops the job with [bulk.ErrFatal]. A name that the disk
// refuses fails only its own image, as does the second of two that it takes for one,
// such as A.jpg and a.jpg. A result that the client has cached counts as no request.
//
// A file fails without a request if it does not begin like an image, or if an earlier
// run found it [File.Refused]. That outlasts [bulk.Job.Restart]: see [Options.RetryRefused].
func (t *Tree) Job(client *freefiletools.Client, opts Options) bulk.Job[*File] {
	c := compressor{Tree: t, Options: opts, client: client, recordSource: sync.OnceValue(t.RecordSource)}
	return bulk.Job[*File]{
		Client: client, Describe: c.describe, Do: c.do, Total: len(t.Files), Restart: opts.Restart,
		Journal: filepath.Join(t.out, stateFolder, fmt.Sprintf("%.8s.journal", client.Identity())),
	}
}

// Sizes returns the bytes of the inputs that are done or skipped, and of their
// outputs. Call it when the job has ended.
func (t *Tree) Sizes() (before, after int64) {
	for _, f := range t.Files {
		if f.OutputSize > 0 {
			before += f.Size
			after += f.OutputSize
		}
	}
	return before, after
}

// RecordSource notes in the output folder where the images now are. After their folder
// is renamed, that is how a later job knows the outputs of images that have changed since.
//
// The job does this before its first output. Call it after a job that had nothing to do.
func (t *Tree) RecordSource() error {
	if !isOutputFolder(t.out) || maps.Equal(t.sources.Folders, readSources(t.out).Folders) {
		return nil
	}
	return writeRecord(t.out, sourcesPath(t.out), t.sources)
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
	// Cached is true if this run got the result without a request, or in a dry run if it would.
	Cached bool
	// Holds names the format, such as "JPEG", of an output that this run wrote, if
	// its extension stands for another. The output keeps its name all the same.
	Holds string
	// InTheWay is true if Output holds something that was not made from this
	// input, so that the file fails. Even a dry run sets it.
	InTheWay bool
	// Refused is true if the service has refused this file, with a 400, 413, 415 or
	// 422. It then fails in each run with that [harborkit.APIError], and is not uploaded
	// until its name, its content, the quality or the client changes. Even a dry run sets it.
	Refused bool
	// NotImage is true if the input does not begin like an image, so that it fails. Even a dry run sets it.
	NotImage bool

	info      fs.FileInfo // the input's
	abs       string      // the input's path, with links in its folders resolved
	name      string      // the output's path below the output folder, with slashes
	folded    string      // the output's path as a file system that ignores case and Unicode form sees it
	sameName  []*File     // earlier files with the same folded path
	needsTime bool        // the output lacks only its input's modification time
}

// checkCollision fails if f's output turns out to be that of an earlier file, as it is
// for A.jpg and a.jpg on a disk that ignores case. Only the disk can tell.
func (f *File) checkCollision() error {
	mine, _ := os.Stat(f.Output)
	for _, other := range f.sameName {
		theirs, _ := os.Stat(other.Output)
		if os.SameFile(mine, theirs) {
			return fmt.Errorf("%s is also the output of %s: rename one of the two", f.Output, other.Input)
		}
	}
	return nil
}

// hasInputTime reports whether f's output has its input's modification time, as
// nearly as FAT, the coarsest file system, can hold it.
func (f *File) hasInputTime() bool {
	out, err := os.Stat(f.Output)
	return err == nil && out.ModTime().Sub(f.info.ModTime()).Abs() < 2*time.Second
}

// Ignored is a file or folder that was left out.
type Ignored struct {
	Path, Reason string
}
