package bulk

import (
	"cmp"
	"errors"
	"strconv"

	"go.etcd.io/bbolt"
)

// openToRead loads the journal for a dry run.
func (j *journal) openToRead() error {
	db, err := openVerified(j.path)
	if db == nil {
		return j.wrap(err)
	}
	err = db.View(func(tx *bbolt.Tx) error {
		j.undone = canUndoRestart(tx)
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
		err = create(j.path)
	}
	if err == nil {
		db, err = openDB(j.path, bbolt.Options{})
	}
	if err != nil {
		return j.wrap(err)
	}
	if err := db.Update(j.begin); err != nil {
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

// begin readies the file for this run.
func (j *journal) begin(tx *bbolt.Tx) error {
	if err := endRestart(tx, canUndoRestart(tx)); err != nil {
		return err
	}
	if _, err := j.resume(tx); err != nil {
		return err
	}
	if j.restart && j.hasWork(tx) {
		if err := setAside(tx); err != nil {
			return err
		}
	}
	if _, err := tx.CreateBucketIfNotExists(itemsBucket); err != nil {
		return err
	}
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return err
	}
	return cmp.Or(meta.Put(formatKey, []byte(strconv.Itoa(formatVersion))), meta.Put(headerKey, seal(headerKey, j.header)))
}

// resume takes up the job that the file records, unless this is a restart or that
// job has no records, as after a run with a mistyped key.
func (j *journal) resume(tx *bbolt.Tx) (bool, error) {
	h, err := readHeader(tx)
	if j.undone {
		h, err = unseal[header](headerKey, tx.Bucket(metaBucket).Get(oldHeaderKey))
	}
	switch {
	case err != nil || j.restart || !j.hasWork(tx):
		return false, err
	case h.Client != j.Client && !j.adopt:
		return false, ErrJournalMismatch
	}
	j.Job = h.Job
	return true, nil
}
