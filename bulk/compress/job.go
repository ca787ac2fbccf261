package compress

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/internal/plain"
)

// Options adjust a [Tree.Job].
type Options struct {
	// Quality is that of [freefiletools.CompressParams].
	Quality int
	// Overwrite replaces a file that is [File.InTheWay], which is never an input.
	Overwrite bool
	// KeepTimes gives each output its input's modification time. An output of an
	// earlier run that lacks only that is given it without a request, and counts as done.
	KeepTimes bool
	// RetryRefused uploads again the files that are [File.Refused].
	RetryRefused bool
}

// Job returns the job that compresses t.Files, with its journal in the output
// folder. Set any field but Client, Describe and Do, and pass it to [bulk.Run].
//
// A rerun skips a file unless its content, the quality or the client has changed,
// or its output has gone. The first output that the disk cannot take, as when it is
// full or read-only, stops the job with [bulk.ErrFatal]. A name that the disk
// refuses fails only its own image, as does the second of two that it takes for one,
// such as A.jpg and a.jpg. A dry run does not look in the cache, and so may count
// too many requests.
//
// A file fails without a request if it does not begin like an image, or if an earlier
// run found it [File.Refused]. That outlasts [bulk.Job.Restart]: see [Options.RetryRefused].
func (t *Tree) Job(client *freefiletools.Client, opts Options) bulk.Job[*File] {
	c := compressor{t, client, opts}
	return bulk.Job[*File]{
		Client: client, Describe: c.describe, Do: c.do, Total: len(t.Files),
		Journal: filepath.Join(t.out, stateFolder, fmt.Sprintf("%.8s.journal", client.Identity())),
	}
}

// Sizes returns the bytes of the inputs that are done or skipped, and of their
// outputs. Call it when the job has ended.
func (t *Tree) Sizes() (before, after int64) {
	for _, f := range t.Files {
		if f.OutputSize > 0 {
			before, after = before+f.Size, after+f.OutputSize
		}
	}
	return before, after
}

// usualUploadLimit is the default of [freefiletools.Config.MaxUploadBytes]. It serves
// only for estimates: the client decides what is sent.
const usualUploadLimit = 25 << 20

type compressor struct {
	*Tree
	client *freefiletools.Client
	Options
}

func (c compressor) describe(f *File) bulk.Item {
	// Files whose outputs may collide are one group, so that the later finds the earlier one's output.
	item := bulk.Item{Key: f.name, Group: f.folded, Repeatable: true}
	_, size, err := c.inspect(f)
	f.OutputSize, f.Cached, f.Holds, f.InTheWay = size, false, "", errors.Is(err, errForeign)
	f.Refused, f.NotImage = errors.Is(err, errRefused), errors.Is(err, errNotImage)
	f.retime = size > 0 && c.KeepTimes && !f.hasInputTime()
	item.Redo = size == 0 || f.retime
	if f.retime || err != nil || f.Size > usualUploadLimit {
		item.Calls = -1 // It needs no request, or will fail without one.
	}
	return item
}

// inspect returns the receipt that f's output should have, and the output's size
// if it does. It fails if the output must not be written, or an upload would be wasted.
func (c compressor) inspect(f *File) (want receipt, size int64, err error) {
	content, err := digestFile(f.Input)
	if err != nil {
		return want, 0, err
	}
	from, err := filepath.Rel(c.out, f.abs)
	if err != nil {
		from = f.abs // It is on another drive.
	}
	want = receipt{receiptFormat, digest([]byte(filepath.ToSlash(from))), content, c.client.Identity(), c.Quality}

	have, size, err := c.receiptOf(f)
	if err == nil && !have.sameInput(want) {
		err = errForeign
	}
	switch {
	case err == nil && have.sameResult(want):
		return want, size, nil
	case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, errForeign) && c.Overwrite:
		return want, 0, c.checkUpload(f, want)
	}
	return want, 0, fmt.Errorf("%s is in the way: %w", f.Output, err)
}

// checkUpload fails if f is known not to give the result that is wanted.
func (c compressor) checkUpload(f *File, want receipt) error {
	if err := checkImage(f.Input); err != nil || c.RetryRefused {
		return err
	}
	return c.earlierRefusal(f, want)
}

func (c compressor) do(ctx context.Context, f *File) (err error) {
	defer func() {
		if err != nil {
			f.OutputSize, err = 0, plain.Error(err)
		}
	}()
	if err := f.checkCollision(); err != nil {
		f.InTheWay = false // Overwriting would not help.
		return err
	}
	if f.retime {
		f.Cached = true
	} else if err := c.compress(ctx, f); err != nil {
		return err
	}
	if c.KeepTimes {
		return os.Chtimes(f.Output, time.Time{}, f.info.ModTime())
	}
	return nil
}

func (c compressor) compress(ctx context.Context, f *File) error {
	made, _, err := c.inspect(f)
	if err != nil {
		return err
	}
	result, err := c.client.CompressImage(ctx, freefiletools.FromPath(f.Input), freefiletools.CompressParams{Quality: c.Quality})
	if api := refusalIn(err); api != nil {
		if unsaved := c.writeRefusal(f, made, api); unsaved != nil {
			return fmt.Errorf("%w; %w", err, writeFailure(unsaved))
		}
		f.Refused = true
	}
	if err != nil {
		return err
	}
	_ = os.Remove(c.refusalPath(f)) // Usually there is none.
	info, err := os.Stat(f.Input)
	if err == nil && int64(len(result.Data)) >= info.Size() {
		result.Data, err = os.ReadFile(f.Input)
	}
	if err != nil {
		return err
	}
	if err = c.writeReceipt(f, result.Data, made); err == nil {
		err = result.Save(f.Output)
	}
	if err != nil {
		return writeFailure(err)
	}
	f.info, f.Size, f.OutputSize = info, info.Size(), int64(len(result.Data))
	f.Cached, f.Holds = result.Cached, otherFormat(f.Output, result.Data)
	return nil
}

// writeFailure makes err stop the job, unless the disk only refused one file's name. The
// next write would fail too, as on a full or read-only disk, and waste another upload.
func writeFailure(err error) error {
	for _, badName := range []error{syscall.EINVAL, syscall.EILSEQ, syscall.ENAMETOOLONG, fs.ErrExist} {
		if errors.Is(err, badName) {
			return err
		}
	}
	return fmt.Errorf("%w: the output folder cannot be written to: %w", bulk.ErrFatal, err)
}

// hasInputTime reports whether f's output has its input's modification time, as
// nearly as FAT, the coarsest file system, can hold it.
func (f *File) hasInputTime() bool {
	out, err := os.Stat(f.Output)
	return err == nil && out.ModTime().Sub(f.info.ModTime()).Abs() < 2*time.Second
}
