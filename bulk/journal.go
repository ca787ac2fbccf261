package bulk

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/harborkit/harborkit/internal/plain"
)

// A journal holds the items' entries. Without a database it holds none, and
// without a committer it takes none.
type journal struct {
	header
	path           string
	restart, adopt bool
	db             *bbolt.DB
	committer      *committer
	amended        map[string]entry // overrules the file, which a dry run cannot change

	accepted atomic.Bool // the service has accepted the key, or there is none
	undone   bool        // the job that a restart set aside still counts
}

func blankJournal[T any](job Job[T]) *journal {
	j := &journal{header: header{Job: rand.Text()}, path: job.Journal, restart: job.Restart, adopt: job.Adopt}
	if job.Client != nil {
		j.Client = job.Client.Identity()
	}
	j.accepted.Store(job.Client == nil)
	return j
}

func (j *journal) items(tx *bbolt.Tx) *bbolt.Bucket {
	if j.undone {
		return oldItems(tx)
	}
	return tx.Bucket(itemsBucket)
}

func (j *journal) hasWork(tx *bbolt.Tx) bool {
	items := j.items(tx)
	return items != nil && items.Sequence() > 0
}

// get returns an item's record as of the last commit.
func (j *journal) get(key string) (r entry, err error) {
	if r, ok := j.amended[key]; ok || j.db == nil {
		return r, nil
	}
	err = j.db.View(func(tx *bbolt.Tx) (err error) {
		if value := j.items(tx).Get([]byte(key)); value != nil {
			r, err = decodeEntry([]byte(key), value)
		}
		return err
	})
	return r, j.wrap(err)
}

// put queues a change, and returns the commit that will hold it. Changes reach
// the disk in the order of the calls. The zero record removes the item's.
func (j *journal) put(key string, r entry) *commit {
	if j.committer == nil {
		return nil
	}
	return j.committer.add(change{key, r})
}

// apply writes changes, and keeps the number of entries in their bucket's sequence.
func apply(tx *bbolt.Tx, changes []change) error {
	items := tx.Bucket(itemsBucket)
	count := items.Sequence()
	for _, c := range changes {
		key := []byte(c.key)
		if items.Get(key) != nil {
			count--
		}
		var err error
		if c.entry.State == stateNone {
			err = items.Delete(key)
		} else {
			err = items.Put(key, seal(key, c.entry))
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
		if err = j.committer.flush(); err == nil && j.restart {
			err = j.wrap(j.db.Update(func(tx *bbolt.Tx) error {
				j.undone = !j.accepted.Load() && canUndoRestart(tx)
				return endRestart(tx, j.undone)
			}))
		}
		// If its newest root page is damaged, bbolt silently falls back on the commit
		// before. An empty commit at the end makes the two alike.
		if err == nil {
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
