package ledger

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// A format is a kind of file, which its first line names.
type format struct {
	name    string
	version int // the one that is written
}

var (
	baseFormat    = format{"harborkit_base", 2}
	historyFormat = format{"harborkit_history", 1}
)

func (f format) firstLine() []byte { return fmt.Appendf(nil, "{%q:%d}\n", f.name, f.version) }

// check returns the version that a first line names.
func (f format) check(line []byte) (int, error) {
	var versions map[string]int
	_ = json.Unmarshal(line, &versions) // A line that cannot be read has no version.
	version := versions[f.name]
	switch {
	case version > f.version:
		return 0, fmt.Errorf("%w: its format is %d, and this release reads %d", errNewer, version, f.version)
	case version < 1:
		return 0, fmt.Errorf("%w, or another kind of file: its first line is not %s", ErrDamaged, bytes.TrimSpace(f.firstLine()))
	}
	return version, nil
}

// checkHistoryVersion accepts the first line of a history, and whatever a crash may have left of it.
func checkHistoryVersion(line []byte) error {
	written, _, _ := bytes.Cut(line, []byte{0})
	if bytes.HasPrefix(historyFormat.firstLine(), bytes.TrimSpace(written)) {
		return nil
	}
	_, err := historyFormat.check(line)
	return err
}
