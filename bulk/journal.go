package bulk

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/harborkit/harborkit/internal/atomicfile"
	"github.com/harborkit/harborkit/internal/plain"
)

// A journal holds the items' records. Without a database it holds none, and
// without a committer it takes none.
type journal struct {
	header
	path           string
	restart, adopt bool
	db             *bbolt.DB
	committer      *committer
	amended        map[string]record // overrules the file, which a dry run cannot change
}

func blankJournal[T any](job Job[T]) *journal {
	j := &journal{header: header{Job: rand.Text()}, path: job.Journal, restart: job.Restart, adopt: job.Adopt}
	if job.Client != nil {
		j.Client = job.Client.Identity()
	}
	return j
}

// openToRead loads the journal for a dry run.
func (j *journal) openToRead() error {
	db, err := openVerified(j.path)
	if db == nil {
		return j.wrap(err)
	}
	err = db.View(func(tx *bbolt.Tx) error {
		resumed, err := j.resume(tx)
		if resumed {
			j.db = db
		}
		return err
	})
	if j.db == nil {
		err = errors.Join(err, db.Close())
	}
	return j.wrap(err)
}

// openToWrite loads or creates the journal, and locks it. failed hears of a write that fails.
func (j *journal) openToWrite(failed func(error)) error {
	db, err := openVerified(j.path)
	if db != nil {
		err = db.Close()
	}
	if err == nil {
		err = atomicfile.MkdirPrivate(filepath.Dir(j.path))
	}
	if err == nil {
		db, err = openDB(j.path, bbolt.Options{})
	}
	if err != nil {
		return j.wrap(err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		resumed, err := j.resume(tx)
		if err == nil && !resumed {
			err = begin(tx)
		}
		if err != nil {
			return err
		}
		return tx.Bucket(metaBucket).Put(headerKey, seal(headerKey, j.header))
	})
	if err != nil {
		return j.wrap(errors.Join(err, db.Close()))
	}
	j.db = db
	j.committer = &committer{write: func(changes []change) error {
		err := j.wrap(db.Update(func(tx *bbolt.Tx) error { return apply(tx, changes) }))
		if err != nil {
			failed(err)
		}
		return err
	}}
	return nil
}

// resume takes up the job that the file records, unless it is to be forgotten or
// has no work to its name, as after a run with a mistyped key.
func (j *journal) resume(tx *bbolt.Tx) (bool, error) {
	h, err := readHeader(tx)
	switch {
	case err != nil || j.restart || h == (header{}) || tx.Bucket(itemsBucket).Sequence() == 0:
		return false, err
	case h.Client != j.Client && !j.adopt:
		return false, ErrJournalMismatch
	}
	j.Job = h.Job
	return true, nil
}

// begin empties the file for a new job.
func begin(tx *bbolt.Tx) error {
	if err := tx.DeleteBucket(itemsBucket); err != nil && !errors.Is(err, bolterrors.ErrBucketNotFound) {
		return err
	}
	if _, err := tx.CreateBucket(itemsBucket); err != nil {
		return err
	}
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return err
	}
	return meta.Put(formatKey, []byte(strconv.Itoa(formatVersion)))
}

// get returns an item's record as of the last commit.
func (j *journal) get(key string) (r record, err error) {
	if r, ok := j.amended[key]; ok || j.db == nil {
		return r, nil
	}
	err = j.db.View(func(tx *bbolt.Tx) (err error) {
		if value := tx.Bucket(itemsBucket).Get([]byte(key)); value != nil {
			r, err = decodeRecord([]byte(key), value)
		}
		return err
	})
	return r, j.wrap(err)
}

// put queues a change, and returns the commit that will hold it. Changes reach
// the disk in the order of the calls. The zero record removes the item's.
func (j *journal) put(key string, r record) *commit {
	if j.committer == nil {
		return nil
	}
	return j.committer.add(change{key, r})
}

// apply writes changes, and keeps the number of records in their bucket's sequence.
func apply(tx *bbolt.Tx, changes []change) error {
	items := tx.Bucket(itemsBucket)
	count := items.Sequence()
	for _, c := range changes {
		key := []byte(c.key)
		if items.Get(key) != nil {
			count--
		}
		var err error
		if c.record.State == stateNone {
			err = items.Delete(key)
		} else {
			err = items.Put(key, seal(key, c.record))
			count++
		}
		if err != nil {
			return err
		}
	}
	return items.SetSequence(count)
}

// close writes what is queued, and releases the file.
func (j *journal) close() (err error) {
	if j.committer != nil {
		// If its newest root page is damaged, bbolt silently falls back on the commit
		// before. An empty commit at the end makes the two alike.
		if err = j.committer.flush(); err == nil {
			err = j.committer.write(nil)
		}
	}
	if j.db != nil {
		err = cmp.Or(err, j.wrap(j.db.Close()))
	}
	return err
}

func (j *journal) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("journal %s: %w", plain.Line(j.path), err)
}
