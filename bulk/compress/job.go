package compress

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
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
	// Restart sets [bulk.Job.Restart]. Set it here for the estimate to allow for the cached results of finished files.
	Restart bool
}

// usualUploadLimit is the default of [freefiletools.Config.MaxUploadBytes]. It serves
// only for estimates: the client decides what is sent.
const usualUploadLimit = 25 << 20

// A compressor is the Describe and the Do of one job.
type compressor struct {
	*Tree
	Options
	client       *freefiletools.Client
	recordSource func() error // only the first call writes
}

func (c compressor) params() freefiletools.CompressParams {
	return freefiletools.CompressParams{Quality: c.Quality}
}

// describe looks at a file's output, and notes in f what it finds.
func (c compressor) describe(f *File) bulk.Item {
	_, size, err := c.inspect(f)
	isCurrent := size > 0
	f.OutputSize = size
	f.Holds = ""
	f.InTheWay = errors.Is(err, errForeign)
	f.Refused = errors.Is(err, errRefused)
	f.NotImage = errors.Is(err, errNotImage)
	f.needsTime = isCurrent && c.KeepTimes && !f.hasInputTime()
	needsResult := !isCurrent || c.Restart
	f.Cached = needsResult && err == nil && c.client.HasCompressed(context.Background(), freefiletools.FromPath(f.Input), c.params())

	// Files whose outputs may collide are one group, so that the later finds the earlier one's output.
	item := bulk.Item{Key: f.name, Group: f.folded, Repeatable: true, Redo: !isCurrent || f.needsTime}
	if f.needsTime || f.Cached || err != nil || f.Size > usualUploadLimit {
		item.Calls = -1 // It needs no request, or will fail without one.
	}
	return item
}

// inspect returns the receipt that f's output should have, and the output's size if it
// already has that one. It fails if the output must not be written, or an upload would be wasted.
func (c compressor) inspect(f *File) (want receipt, size int64, err error) {
	content, err := digestFile(f.Input)
	if err != nil {
		return want, 0, err
	}
	want = receipt{Format: recordFormat, Input: inputDigest(c.out, f.abs), Content: content, Client: c.client.Identity(), Quality: c.Quality}

	have, size, err := receiptOf(c.out, f.Output, f.name)
	// The output is this input's if it was made from the same bytes, or from the file in the same place.
	if err == nil && have.Content != content && !cameFrom(c.Tree, have, pathFromOut(c.out, c.root), f.name) {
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
	if err := checkImage(f.Input); err != nil {
		return err
	}
	if c.RetryRefused {
		return nil
	}
	return earlierRefusal(c.out, f, want)
}

func (c compressor) do(ctx context.Context, f *File) error {
	if err := c.makeOutput(ctx, f); err != nil {
		f.OutputSize = 0
		f.Cached = false
		return plain.Error(err)
	}
	return nil
}

func (c compressor) makeOutput(ctx context.Context, f *File) error {
	if err := f.checkCollision(); err != nil {
		f.InTheWay = false // Overwriting would not help.
		return err
	}
	if f.needsTime {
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
	wanted, _, err := c.inspect(f) // Again, as hours may have passed since describe.
	if err != nil {
		return err
	}
	result, err := c.upload(ctx, f, wanted)
	if err != nil {
		return err
	}
	info, err := os.Stat(f.Input)
	if err != nil {
		return err
	}
	if int64(len(result.Data)) >= info.Size() {
		result.Data, err = os.ReadFile(f.Input)
		if err != nil {
			return err
		}
	}
	if err := c.save(f, result, wanted); err != nil {
		return writeFailure(err)
	}
	f.info = info
	f.Size = info.Size()
	f.OutputSize = int64(len(result.Data))
	f.Cached = result.Cached
	f.Holds = otherFormat(f.Output, result.Data)
	return nil
}

// upload asks the service for f's result, and remembers whether it refuses the file.
func (c compressor) upload(ctx context.Context, f *File, wanted receipt) (*freefiletools.Result, error) {
	result, err := c.client.CompressImage(ctx, freefiletools.FromPath(f.Input), c.params())
	if err == nil {
		_ = os.Remove(refusalPath(c.out, f)) // Usually there is none.
		return result, nil
	}
	response := refusalIn(err)
	if response == nil {
		return nil, err
	}
	writeErr := writeRefusal(c.out, f, wanted, response)
	if writeErr != nil {
		return nil, fmt.Errorf("%w; %w", err, writeFailure(writeErr))
	}
	f.Refused = true
	return nil, err
}

// save writes an output, after the records that say where it came from.
func (c compressor) save(f *File, result *freefiletools.Result, r receipt) error {
	if err := writeReceipt(c.out, f, result.Data, r); err != nil {
		return err
	}
	if err := c.recordSource(); err != nil {
		return err
	}
	return result.Save(f.Output)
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
