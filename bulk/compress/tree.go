package compress

import "io/fs"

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

// Ignored is a file or folder that was left out.
type Ignored struct {
	Path, Reason string
}
