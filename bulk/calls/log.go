package calls

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"sync"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/plain"
)

// A Log is a JSON Lines file of responses, refusals included, in order of arrival:
//
//	{"line":3,"id":"shop","method":"POST","path":"/demo/records","status":201,"body":{"id":"rec_1"}}
//
// A response that is not JSON has "text" in place of "body". Every run adds to
// the file, so a call that was sent again has a later line.
type Log struct {
	mu     sync.Mutex
	file   *os.File
	onDisk bool // and not a pipe or a device, which cannot be synced
	err    error
}

type logEntry struct {
	Line   int             `json:"line,omitzero"`
	ID     string          `json:"id,omitzero"`
	Method string          `json:"method"`
	Path   string          `json:"path"`
	Status int             `json:"status"`
	Body   json.RawMessage `json:"body,omitzero"`
	Text   string          `json:"text,omitzero"`
}

// OpenLog opens the log at path, or creates it for its owner alone to read.
func OpenLog(path string) (*Log, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("saving responses: %w", err)
	}
	l := &Log{file: file}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		l.onDisk = true
		if endsMidLine(path, info.Size()) {
			l.write([]byte("\n")) // What a crash cut short must not spoil the next line.
		}
	}
	return l, nil
}

func endsMidLine(path string, size int64) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // It was only read.
	var last [1]byte
	_, err = file.ReadAt(last[:], size-1)
	return err == nil && last[0] != '\n'
}

// admit stops an attempt whose response would be lost. It is asked when the attempt
// has its permit, as the log may fail during the wait.
func (l *Log) admit(callctx.Attempt) (func(callctx.Result), error) {
	if err := l.failure(); err != nil {
		return nil, fmt.Errorf("%w: %w", bulk.ErrFatal, err)
	}
	return nil, nil
}

func (l *Log) add(c Call, resp harborkit.Response) {
	if l == nil || resp.StatusCode == 0 {
		return
	}
	entry := logEntry{Line: c.Line, ID: c.ID, Method: c.Method, Path: c.Path, Status: resp.StatusCode}
	if json.Valid(resp.Body) {
		entry.Body = resp.Body
	} else {
		entry.Text = string(resp.Body)
	}
	line, _ := plain.JSONLine(entry) // Strings, numbers and valid JSON cannot fail.
	l.write(line)
}

func (l *Log) write(line []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.file.Write(line)
	if err == nil && l.onDisk {
		err = l.file.Sync()
	}
	l.err = cmp.Or(l.err, err)
}

// failure returns the first failure to write. A nil log has none.
func (l *Log) failure() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return fmt.Errorf("saving responses: %w", l.err)
	}
	return nil
}

// Close closes the file, if the log is not nil, and returns the first failure to write or to close.
func (l *Log) Close() error {
	if l == nil {
		return nil
	}
	return cmp.Or(l.failure(), l.file.Close())
}
