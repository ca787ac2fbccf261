// Package journal records how far each item of a job has got, so that the next run can resume.
//
// A journal holds one job: a header, and an [Entry] for each item's key. It is kept either in
// a bbolt file (file.go) or as a log in a [store.State] (log.go). Both only store it. The rules
// for resuming and restarting are here. docs/formats.md describes the two formats.
//
// A restart must record its first write before it can know that the API key is good. So it
// only sets the old job aside. When the run ends, or at the start of the next one after a
// crash, that job is either forgotten or put back.
package journal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/store"
)

// Why a journal is refused. Package bulk exports and documents them.
var (
	ErrBusy     = errors.New("in use by another job")
	ErrMismatch = errors.New("it records work done with another base URL or key")
	ErrDamaged  = errors.New("damaged, or not a journal")
	ErrVersion  = errors.New("written by a later release")
	ErrInFile   = errors.New("the state does not have it, but a file of that name exists")
)

// Options say which journal to open, and how.
type Options struct {
	// Name is a name in State or, if that is nil, the path of a file. If it is empty, nothing is remembered.
	Name  string
	State store.State
	// Client is the identity of the client that does the work, or empty if there is none.
	Client string

	Restart  bool // forget the job that the journal holds
	Adopt    bool // resume it even if it is another client's
	ReadOnly bool // neither create nor change the journal

	// OnFailure, if set, is told when the journal can no longer be written.
	OnFailure func(error)
}

// A storage is where a journal is kept.
type storage interface {
	// survey describes the current job, and the one that a restart has set aside.
	survey() (survey, error)
	// get returns an entry of the current job, or else of the one set aside.
	get(key string, aside bool) (Entry, error)
	// all returns every entry of that job, in a map of the caller's own.
	all(aside bool) (map[string]Entry, error)
	// apply makes all the changes or none, and returns once they would survive a power cut.
	apply([]change) error
	// check fails if another run may have the journal soon.
	check() error
	close() error
}

// A survey is what a storage holds.
type survey struct {
	current summary
	aside   *summary // nil unless a restart is under way, or was when its run died
	// undoable means that a job is set aside, and that the current one has neither done
	// an item nor sent a write that may have been applied.
	undoable bool
}

// A summary is what a storage holds of one job.
type summary struct {
	header
	hasEntries bool
}

// A change is one step of a write.
type change struct {
	verb   verb
	key    string // for put
	entry  Entry  // for put; the zero Entry removes the key's
	header header // for setHeader
}

// A verb is a kind of change. A log stores these words.
type verb string

const (
	put       verb = "put"
	setHeader verb = "header"
	setAside  verb = "set-aside" // the current job makes way for one with no entries
	putBack   verb = "put-back"  // the job that was set aside replaces the current one
	forget    verb = "forget"    // the job that was set aside is dropped
)

// A Journal is open for one run. It is safe for concurrent use.
type Journal struct {
	opts      Options
	header    header
	storage   storage    // nil if there is nothing to read
	committer *committer // nil if nothing is written
	abandoned time.Time

	readAside bool             // a read-only run resumes the job that is set aside, as it cannot put it back
	amended   map[string]Entry // overrules the storage, which a read-only run cannot change

	accepted atomic.Bool // the service has accepted the API key, or there is none
	undone   bool        // this run's restart has not taken effect
	failure  atomic.Pointer[error]
}

// Open opens a journal, which it creates if need be, and keeps other runs out until Close.
// If it is refused, the journal is left as it was.
func Open(ctx context.Context, opts Options) (*Journal, error) {
	j := &Journal{opts: opts, header: header{Client: opts.Client, Job: rand.Text()}, amended: map[string]Entry{}}
	j.accepted.Store(opts.Client == "")
	if opts.Name == "" {
		return j, nil
	}
	if err := j.openStorage(ctx); err != nil {
		return nil, j.wrap(err)
	}
	if j.storage == nil {
		return j, nil
	}
	if err := j.begin(); err != nil {
		return nil, j.wrap(errors.Join(err, j.storage.close()))
	}
	return j, nil
}

func (j *Journal) openStorage(ctx context.Context) error {
	if j.opts.State == nil {
		f, err := openFile(j.opts.Name, j.opts.ReadOnly)
		if f != nil {
			j.storage = f
		}
		return err
	}
	l, err := openLog(ctx, j.opts.State, j.opts.Name, j.opts.ReadOnly)
	if err != nil {
		return err
	}
	j.storage = l
	j.abandoned = l.turn.Abandoned()
	return nil
}

// begin decides whether the run resumes the stored job, and readies the storage for it.
func (j *Journal) begin() error {
	found, err := j.storage.survey()
	if err != nil {
		return err
	}
	stored := found.current
	if found.undoable {
		stored = *found.aside
	}
	// A job with no entries, as after a run with a mistyped key, binds the journal to nobody.
	resumes := stored.hasEntries && !j.opts.Restart
	switch {
	case resumes && stored.Client != j.opts.Client && !j.opts.Adopt:
		return ErrMismatch
	case resumes:
		j.header.Job = stored.Job
	case j.opts.State != nil && !j.opts.Restart && existsAsFile(j.opts.Name):
		return plain.Errorf("%w, and nothing is imported: finish that job with no state, or use %s to do every item again",
			ErrInFile, plain.Option("Restart"))
	}

	if j.opts.ReadOnly {
		return j.beginReading(resumes, found.undoable)
	}
	changes := endRestart(found, found.undoable)
	if j.opts.Restart && stored.hasEntries {
		changes = append(changes, change{verb: setAside})
	}
	changes = append(changes, change{verb: setHeader, header: j.header})
	if err := j.storage.apply(changes); err != nil {
		return err
	}
	j.committer = &committer{write: func(changes []change) error { return j.fail(j.storage.apply(changes)) }}
	return nil
}

func (j *Journal) beginReading(resumes, aside bool) error {
	if resumes {
		j.readAside = aside
		return nil
	}
	if err := j.storage.close(); err != nil {
		return err
	}
	j.storage = nil
	return nil
}

// endRestart returns the change that puts back or forgets the job that is set aside, if there is one.
func endRestart(found survey, undo bool) []change {
	switch {
	case found.aside == nil:
		return nil
	case undo:
		return []change{{verb: putBack}}
	}
	return []change{{verb: forget}}
}

// Get returns an item's entry as of the last commit, or the zero Entry.
func (j *Journal) Get(key string) (Entry, error) {
	if e, ok := j.amended[key]; ok || j.storage == nil {
		return e, nil
	}
	e, err := j.storage.get(key, j.readAside)
	return e, j.wrap(err)
}

// All returns every item's entry. Call it before any item runs.
func (j *Journal) All() (map[string]Entry, error) {
	if j.storage == nil {
		return nil, nil
	}
	entries, err := j.storage.all(j.readAside)
	if err != nil {
		return nil, j.wrap(err)
	}
	maps.Copy(entries, j.amended)
	return entries, nil
}

// Put queues an entry, and returns the commit that will hold it. Entries are stored in
// the order of the calls. The zero Entry removes the item's.
func (j *Journal) Put(key string, e Entry) *Commit {
	if j.committer == nil {
		return nil
	}
	return j.committer.add(change{verb: put, key: key, entry: e})
}

// Amend is Put for use before any item runs. In a read-only journal only Get sees the entry.
func (j *Journal) Amend(key string, e Entry) *Commit {
	j.amended[key] = e
	return j.Put(key, e)
}

// Check fails unless a request may leave: no other run can take the journal for the next 10 s.
func (j *Journal) Check() error {
	if j.committer == nil {
		return nil
	}
	return j.fail(j.storage.check())
}

// Abandoned returns until when a run that lost the journal may have been sending requests, or the zero time.
func (j *Journal) Abandoned() time.Time { return j.abandoned }

// Seed returns the source of an item's event ids. It counts edits, so that undoing
// one does not bring back an id that the server has seen.
func (j *Journal) Seed(key string, e Entry) string {
	return fmt.Sprintf("%s/%d/%s/%s", j.header.Job, e.Edits, e.Fingerprint, key)
}

// Accept notes that the service has accepted the API key, so that a restart takes effect.
func (j *Journal) Accept() { j.accepted.Store(true) }

// Restarted reports, after Close, whether a restart has taken effect.
func (j *Journal) Restarted() bool { return j.opts.Restart && !j.opts.ReadOnly && !j.undone }

// Close writes what is queued, and lets other runs in.
func (j *Journal) Close() error {
	if j.storage == nil {
		return nil
	}
	var err error
	if j.committer != nil {
		err = j.finishWriting()
	}
	return cmp.Or(err, j.wrap(j.storage.close()))
}

func (j *Journal) finishWriting() error {
	writeErr := j.committer.flush()
	if !j.opts.Restart {
		return writeErr
	}
	found, err := j.storage.survey()
	if err != nil || writeErr != nil {
		j.undone = found.undoable // as the next run will find it
		return cmp.Or(writeErr, j.wrap(err))
	}
	j.undone = found.undoable && !j.accepted.Load()
	if err := j.storage.apply(endRestart(found, j.undone)); err != nil {
		j.undone = found.undoable
		return j.fail(err)
	}
	return nil
}

// fail reports err, unless it is nil. It returns the first such error, so that all items meet the same one.
func (j *Journal) fail(err error) error {
	if err == nil {
		return nil
	}
	j.failure.CompareAndSwap(nil, new(j.wrap(err)))
	first := *j.failure.Load()
	if j.opts.OnFailure != nil {
		j.opts.OnFailure(first)
	}
	return first
}

func (j *Journal) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("journal %s: %w", plain.Line(j.opts.Name), err)
}

// HasSent reports whether a journal file, of any client, has one of the keys as done or as perhaps applied.
func HasSent(path string, keys []string) (bool, error) {
	j, err := Open(context.Background(), Options{Name: path, Adopt: true, ReadOnly: true})
	if err != nil {
		return false, err
	}
	for _, key := range keys {
		e, err := j.Get(key)
		if err != nil || e.tookEffect() {
			return err == nil, errors.Join(err, j.Close())
		}
	}
	return false, j.Close()
}
