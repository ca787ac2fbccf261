package bulk

import (
	"cmp"
	"errors"

	"go.etcd.io/bbolt"

	"github.com/harborkit/harborkit"
)

// A restart must record its first write before it can know that the key is good.
// So it only sets the old job aside, in the meta bucket. When the run ends, or at
// the start of the next one after a crash, that job is forgotten or put back.

// acceptsKey reports whether an attempt's response shows that the credentials work: it is a
// success, or the service's own refusal of the request. One with no code may be a gateway's.
func acceptsKey(err error) bool {
	refusal, ok := errors.AsType[*harborkit.APIError](err)
	return err == nil || ok && refusal.Code != "" && !isUnusable(err) &&
		!errors.Is(err, harborkit.ErrUnauthorized) && !errors.Is(err, harborkit.ErrKeyLocked)
}

// setAside keeps the file's job out of the way of a new one.
func setAside(tx *bbolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	return cmp.Or(meta.Put(oldHeaderKey, meta.Get(headerKey)), tx.MoveBucket(itemsBucket, nil, meta))
}

// oldItems returns the records that a restart has set aside, or nil.
func oldItems(tx *bbolt.Tx) *bbolt.Bucket {
	if meta := tx.Bucket(metaBucket); meta != nil {
		return meta.Bucket(itemsBucket)
	}
	return nil
}

// canUndoRestart reports whether a job is set aside, and the new one has neither
// done an item nor sent a write that may have been applied.
func canUndoRestart(tx *bbolt.Tx) bool {
	if oldItems(tx) == nil {
		return false
	}
	c := tx.Bucket(itemsBucket).Cursor()
	for key, value := c.First(); key != nil; key, value = c.Next() {
		if r, _ := decodeEntry(key, value); r.State != stateFailed {
			return false
		}
	}
	return true
}

// endRestart puts back the job that is set aside, if any, or else forgets it.
func endRestart(tx *bbolt.Tx, undo bool) error {
	meta := tx.Bucket(metaBucket)
	switch {
	case oldItems(tx) == nil:
		return nil
	case undo:
		return cmp.Or(
			tx.DeleteBucket(itemsBucket), tx.MoveBucket(itemsBucket, meta, nil),
			meta.Put(headerKey, meta.Get(oldHeaderKey)), meta.Delete(oldHeaderKey))
	}
	return cmp.Or(meta.DeleteBucket(itemsBucket), meta.Delete(oldHeaderKey))
}
