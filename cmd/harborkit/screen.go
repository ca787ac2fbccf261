package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/safejson"
)

// A screen is all of the command's output. It makes text safe for a terminal, and
// keeps lines and the progress bar from running into each other.
type screen struct {
	stdout, stderr io.Writer

	mu  sync.Mutex
	bar *progressbar.ProgressBar // nil unless one is showing
	err error                    // the first failure to write a result
}

// result prints a line on stdout.
func (s *screen) result(format string, args ...any) { s.raw(line(format, args...)) }

// note prints a line on stderr.
func (s *screen) note(format string, args ...any) {
	s.aboveBar(func() { _, _ = s.stderr.Write(line(format, args...)) }) // There is nowhere to report a failure.
}

func line(format string, args ...any) []byte {
	return []byte(plain.Line(fmt.Sprintf(format, args...)) + "\n")
}

// json prints v on stdout, on one line.
func (s *screen) json(v any) error {
	text, err := safejson.Line(v)
	s.raw(text)
	return err
}

// raw prints data on stdout as it is.
func (s *screen) raw(data []byte) {
	s.aboveBar(func() {
		if s.err == nil && len(data) > 0 {
			_, s.err = s.stdout.Write(data)
		}
	})
}

// stdoutError returns why results were lost, unless their reader chose to leave.
func (s *screen) stdoutError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil || errors.Is(s.err, syscall.EPIPE) {
		return nil
	}
	return fmt.Errorf("printing the result: %w", s.err)
}

// aboveBar runs write with the bar wiped. The next draw brings it back.
func (s *screen) aboveBar(write func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bar != nil {
		_ = s.bar.Clear()
	}
	write()
}

// draw shows a bar with text after it, on a terminal of the given width.
func (s *screen) draw(n, total int, text string, columns int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bar == nil {
		s.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(s.stderr), progressbar.OptionSetWidth(16),
			progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionSetPredictTime(false), progressbar.OptionClearOnFinish(),
			progressbar.OptionUseANSICodes(runtime.GOOS != "windows")) // They wipe an echoed ^C too.
	}
	const frame = 12 // the percentage, the bar's ends and spaces: the bar itself can shrink to nothing
	s.bar.Describe(text[:min(len(text), max(0, columns-frame))])
	_ = s.bar.Set(n)
}

func (s *screen) removeBar() { s.aboveBar(func() { s.bar = nil }) }

// columns returns the width of the terminal that stderr is, or 0 if it is none that can show a bar.
func (s *screen) columns() int {
	f, ok := s.stderr.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	width, _, err := term.GetSize(int(f.Fd()))
	if err != nil {
		return 0
	}
	return width
}
