package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/harborkit/harborkit/store"
)

// logTitle begins a log's first line, which ends with the format's version.
const logTitle = "harborkit-journal "

// A log is a journal's storage in a [store.State]. It has a line for each change, behind a
// checksum of all the lines so far. It is read into memory once, and then only appended to.
type log struct {
	ctx  context.Context // never ends, as what has been sent must be recorded
	turn store.Turn
	name string
	crc  uint32 // of the stored lines

	// rewrite means that the next write replaces the stored bytes, which are in old, with a log
	// that has one line for each entry. That is for one that is new, torn or mostly out of date.
	rewrite bool
	old     []byte

	mu   sync.Mutex
	jobs jobs
}

// openLog takes the journal's turn, and reads it. A read-only log gives the turn back at once.
func openLog(ctx context.Context, state store.State, name string, readOnly bool) (*log, error) {
	turn, err := state.Lock(ctx, "journal "+name, "")
	if errors.Is(err, store.ErrBusy) {
		return nil, ErrBusy
	}
	if err != nil {
		return nil, err
	}
	l := &log{ctx: context.WithoutCancel(ctx), turn: turn, name: name}
	data, err := readAll(ctx, state, name)
	if err == nil {
		err = l.load(data)
	}
	if err != nil || readOnly {
		turn.Unlock()
	}
	return l, err
}

// readAll returns the bytes under a name, or none if there is no such name.
func readAll(ctx context.Context, state store.State, name string) ([]byte, error) {
	r, err := state.Read(ctx, name, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer r.Close() //nolint:errcheck // It is only read.
	return io.ReadAll(r)
}

// load replays the stored bytes.
func (l *log) load(data []byte) error {
	l.jobs.current.entries = map[string]Entry{}
	if len(data) == 0 {
		l.rewrite = true
		return nil
	}
	title, rest, _ := bytes.Cut(data, []byte("\n"))
	if err := checkTitle(string(title)); err != nil {
		return err
	}
	// A crash can tear the last line. Its write never returned, so nothing was sent on the strength of it.
	whole := rest[:bytes.LastIndexByte(rest, '\n')+1]
	lines := 0
	for line := range bytes.Lines(whole) {
		lines++
		if err := l.replay(line); err != nil {
			return fmt.Errorf("%w: line %d: %w", ErrDamaged, lines+1, err)
		}
	}
	// An item takes two lines, one when it is sent and one when it is done.
	isLong := lines > l.jobs.size()*3/2+100
	if isLong || !bytes.HasSuffix(data, []byte("\n")) {
		l.rewrite = true
		l.old = data
	}
	return nil
}

func checkTitle(line string) error {
	number, isLog := strings.CutPrefix(line, logTitle)
	version, _ := strconv.Atoi(number)
	switch {
	case !isLog || version < 1:
		return fmt.Errorf("%w: its first line is not %q", ErrDamaged, fmt.Sprint(logTitle, formatVersion))
	case version > formatVersion:
		return laterFormat(version)
	}
	return nil
}

func (l *log) replay(line []byte) error {
	sum, text, _ := bytes.Cut(line, []byte(" "))
	l.crc = crc32.Update(l.crc, crc32.IEEETable, text)
	if string(sum) != fmt.Sprintf("%08x", l.crc) {
		return errors.New("it fails its checksum")
	}
	c, err := parseChange(strings.TrimSuffix(string(text), "\n"))
	if err != nil {
		return err
	}
	if c.verb == putBack && l.jobs.aside == nil {
		return errors.New("no job is set aside")
	}
	l.jobs.apply(c)
	return nil
}

// formatChange gives a change as a line: its verb, and then any key and JSON. An entry that is removed has no JSON.
func formatChange(c change) []byte {
	var value []byte
	line := string(c.verb)
	switch c.verb {
	case setHeader:
		value, _ = json.Marshal(c.header) // Strings, numbers and booleans cannot fail.
	case put:
		line += " " + url.PathEscape(c.key) // JSON would spoil a key that is not UTF-8.
		if c.entry.Status != None {
			value, _ = json.Marshal(c.entry)
		}
	}
	if value != nil {
		line += " " + string(value)
	}
	return []byte(line + "\n")
}

func parseChange(line string) (c change, err error) {
	word, rest, _ := strings.Cut(line, " ")
	c.verb = verb(word)
	switch c.verb {
	case setAside, putBack, forget:
		return c, nil
	case setHeader:
		err = json.Unmarshal([]byte(rest), &c.header)
		return c, err
	case put:
		key, value, hasEntry := strings.Cut(rest, " ")
		c.key, err = url.PathUnescape(strings.Clone(key)) // A clone, so that the key does not keep its line in memory.
		if err != nil || !hasEntry {
			return c, err
		}
		if err := json.Unmarshal([]byte(value), &c.entry); err != nil {
			return c, err
		}
		return c, c.entry.validate()
	}
	return c, fmt.Errorf("%.20q is no kind of change", word)
}

// appendLines adds a line for each change to data, where the checksum so far is crc.
func appendLines(data []byte, crc uint32, changes []change) ([]byte, uint32) {
	for _, c := range changes {
		text := formatChange(c)
		crc = crc32.Update(crc, crc32.IEEETable, text)
		data = fmt.Appendf(data, "%08x %s", crc, text)
	}
	return data, crc
}

func (l *log) apply(changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	write := l.extend
	if l.rewrite {
		write = l.replace
	}
	if err := write(changes); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range changes {
		l.jobs.apply(c)
	}
	return nil
}

func (l *log) extend(changes []change) error {
	data, crc := appendLines(nil, l.crc, changes)
	if _, err := l.turn.Append(l.ctx, l.name, data); err != nil {
		return err
	}
	l.crc = crc
	return nil
}

// replace stores a new log, of the jobs as they are and then the changes.
func (l *log) replace(changes []change) error {
	data := fmt.Appendf(nil, "%s%d\n", logTitle, formatVersion)
	data, crc := appendLines(data, 0, append(l.jobs.asChanges(), changes...))
	swapped, err := l.turn.Swap(l.ctx, l.name, l.old, data)
	if err != nil {
		return err
	}
	if !swapped {
		return fmt.Errorf("%w: something else has just written under its name", ErrBusy)
	}
	l.crc = crc
	l.rewrite = false
	l.old = nil
	return nil
}

func (l *log) survey() (survey, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := survey{current: l.jobs.current.summary()}
	if l.jobs.aside != nil {
		found.aside = new(l.jobs.aside.summary())
		found.undoable = !l.jobs.current.tookEffect()
	}
	return found, nil
}

func (l *log) get(key string, aside bool) (Entry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if aside {
		return l.jobs.aside.entries[key], nil
	}
	return l.jobs.current.entries[key], nil
}

func (l *log) all(aside bool) (map[string]Entry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if aside {
		return maps.Clone(l.jobs.aside.entries), nil
	}
	return maps.Clone(l.jobs.current.entries), nil
}

func (l *log) check() error { return l.turn.Check() }

func (l *log) close() error {
	l.turn.Unlock()
	return nil
}
