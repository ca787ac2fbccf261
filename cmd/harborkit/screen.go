package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/harborkit/harborkit/internal/plain"
)

// A screen is all of the command's output. It makes text safe for a terminal, and
// keeps lines and the progress bar from running into each other.
type screen struct {
	stdout, stderr io.Writer

	mu    sync.Mutex
	drawn int   // the columns that the bar covers, if one is showing
	err   error // the first failure to write a result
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

// logger returns a logger of every level, whose records are notes.
func (s *screen) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(noteWriter{s}, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// A noteWriter prints each Write, which is one whole record of slog's, as a note.
type noteWriter struct{ screen *screen }

func (w noteWriter) Write(record []byte) (int, error) {
	w.screen.note("%s", strings.TrimSuffix(string(record), "\n"))
	return len(record), nil
}

// json prints v on stdout, on one line.
func (s *screen) json(v any) error {
	text, err := plain.JSONLine(v)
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

// stdoutError returns why results were lost, unless their reader closed the pipe.
func (s *screen) stdoutError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil || isClosedPipe(s.err) {
		return nil
	}
	return fmt.Errorf("printing the result: %w", s.err)
}

// aboveBar runs write with the bar erased. The next draw brings it back.
func (s *screen) aboveBar(write func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drawn > 0 {
		fmt.Fprintf(s.stderr, "\r%*s\r", s.drawn+len(echoedInterrupt), "")
		s.drawn = 0
	}
	write()
}

const (
	echoedInterrupt = "^C" // what a terminal shows after the bar at a Ctrl-C
	barWidth        = 16
)

// draw shows text on a terminal of the given width, after a bar if both fit. It
// overwrites what it last drew with spaces, as not every console has escape codes.
func (s *screen) draw(n, total int, text string, columns int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	room := max(0, columns-1-len(echoedInterrupt)) // A line that reached the last column would wrap, and leave a row behind.
	bar := fmt.Sprintf("%3d%% [%-*s] ", 100*n/total, barWidth, strings.Repeat("#", barWidth*n/total))
	if len(bar)+len(text) <= room {
		text = bar + text
	}
	s.drawn = min(max(s.drawn, len(text)), room)
	fmt.Fprintf(s.stderr, "\r%-*.*s", s.drawn, s.drawn, text)
}

func (s *screen) removeBar() { s.aboveBar(func() {}) }

// isTerminal reports whether stdout is one.
func (s *screen) isTerminal() bool {
	f, ok := s.stdout.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// coloured returns text in one of a terminal's eight colours, if stdout shows them.
func (s *screen) coloured(colour int, text string) string {
	onTerminal := s.isTerminal() && os.Getenv("TERM") != "dumb"
	onOldConsole := onWindows && !isSet("WT_SESSION")
	if !onTerminal || onOldConsole || isSet("NO_COLOR") {
		return text
	}
	return fmt.Sprintf("\x1b[3%dm%s\x1b[0m", colour, text)
}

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
