package bulk

import (
	"errors"

	"go.etcd.io/bbolt"
)

// HasSent reports whether the journal at path records any of the items with these
// keys as done, or as having sent a write that may have been applied. It does not
// matter which client wrote the journal, and a missing one records nothing. The file
// is not changed. One that cannot be used gives an ErrJournal error, as in [Run].
func HasSent(path string, keys []string) (sent bool, err error) {
	j := &journal{path: path}
	if j.db, err = openVerified(path); j.db == nil {
		return false, j.wrap(err)
	}
	err = j.db.View(func(tx *bbolt.Tx) error {
		if j.undone = canUndoRestart(tx); !j.hasWork(tx) {
			return nil
		}
		for _, key := range keys {
			if value := j.items(tx).Get([]byte(key)); value != nil {
				r, _ := decodeEntry([]byte(key), value) // It has been verified.
				sent = sent || r.State != stateFailed
			}
		}
		return nil
	})
	return sent, j.wrap(errors.Join(err, j.db.Close()))
}
