package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strconv"

	"go.etcd.io/bbolt"
)

// MaxKeySize is the length of the longest key, in bytes.
const MaxKeySize = bbolt.MaxKeySize

// The current job's entries are in itemsBucket, whose sequence counts them. Those of
// a job that is set aside are in a bucket of the same name inside metaBucket.
var (
	metaBucket   = []byte("harborkit-bulk")
	itemsBucket  = []byte("items")
	formatKey    = []byte("format")
	headerKey    = []byte("header")
	oldHeaderKey = []byte("old-header") // of the job that is set aside
)

// A file is a journal's storage in a bbolt file, which is locked while it is open.
type file struct {
	db      *bbolt.DB
	written bool // the last apply succeeded
}

// openFile checks all of a file, and opens it. It returns nil if there is nothing to read, and nothing is to be written.
func openFile(path string, readOnly bool) (*file, error) {
	db, err := openVerified(path)
	switch {
	case err != nil:
		return nil, err
	case readOnly && db == nil:
		return nil, nil
	case readOnly:
		return &file{db: db}, nil
	case db != nil:
		if err := db.Close(); err != nil {
			return nil, err
		}
	}
	if err := create(path); err != nil {
		return nil, err
	}
	db, err = openDB(path, bbolt.Options{})
	if err != nil {
		return nil, err
	}
	return &file{db: db}, nil
}

func existsAsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

func (f *file) survey() (found survey, err error) {
	err = f.db.View(func(tx *bbolt.Tx) error {
		current, err := readHeader(tx)
		if err != nil {
			return err
		}
		items := tx.Bucket(itemsBucket)
		found.current = summary{current, items != nil && items.Sequence() > 0}
		if asideItems(tx) == nil {
			return nil
		}
		old, err := unseal[header](headerKey, tx.Bucket(metaBucket).Get(oldHeaderKey))
		found.aside = &summary{old, asideItems(tx).Sequence() > 0}
		found.undoable = allFailed(items)
		if !found.undoable {
			return nil // The old header will not be used.
		}
		return err
	})
	return found, err
}

// asideItems returns the entries of the job that is set aside, or nil.
func asideItems(tx *bbolt.Tx) *bbolt.Bucket {
	if meta := tx.Bucket(metaBucket); meta != nil {
		return meta.Bucket(itemsBucket)
	}
	return nil
}

func allFailed(items *bbolt.Bucket) bool {
	c := items.Cursor()
	for key, value := c.First(); key != nil; key, value = c.Next() {
		if e, _ := decodeEntry(key, value); e.Status != Failed {
			return false
		}
	}
	return true
}

func (f *file) get(key string, aside bool) (e Entry, err error) {
	err = f.db.View(func(tx *bbolt.Tx) (err error) {
		items := tx.Bucket(itemsBucket)
		if aside {
			items = asideItems(tx)
		}
		if value := items.Get([]byte(key)); value != nil {
			e, err = decodeEntry([]byte(key), value)
		}
		return err
	})
	return e, err
}

func (f *file) all(aside bool) (map[string]Entry, error) {
	entries := map[string]Entry{}
	err := f.db.View(func(tx *bbolt.Tx) error {
		items := tx.Bucket(itemsBucket)
		if aside {
			items = asideItems(tx)
		}
		return items.ForEach(func(key, value []byte) (err error) {
			entries[string(key)], err = decodeEntry(key, value)
			return err
		})
	})
	return entries, err
}

func (f *file) apply(changes []change) error {
	err := f.db.Update(func(tx *bbolt.Tx) error {
		for _, c := range changes {
			if err := applyToFile(tx, c); err != nil {
				return err
			}
		}
		return nil
	})
	f.written = err == nil
	return err
}

// applyToFile makes one change. Where it passes steps to cmp.Or, all of them run, in order.
func applyToFile(tx *bbolt.Tx, c change) error {
	meta := tx.Bucket(metaBucket)
	switch c.verb {
	case setHeader:
		return writeHeader(tx, c.header)
	case setAside:
		return cmp.Or(
			meta.Put(oldHeaderKey, meta.Get(headerKey)),
			tx.MoveBucket(itemsBucket, nil, meta))
	case putBack:
		return cmp.Or(
			tx.DeleteBucket(itemsBucket),
			tx.MoveBucket(itemsBucket, meta, nil),
			meta.Put(headerKey, meta.Get(oldHeaderKey)),
			meta.Delete(oldHeaderKey))
	case forget:
		return cmp.Or(
			meta.DeleteBucket(itemsBucket),
			meta.Delete(oldHeaderKey))
	}
	return putEntry(tx.Bucket(itemsBucket), []byte(c.key), c.entry)
}

// writeHeader also makes the buckets, if they are missing.
func writeHeader(tx *bbolt.Tx, h header) error {
	if _, err := tx.CreateBucketIfNotExists(itemsBucket); err != nil {
		return err
	}
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return err
	}
	return cmp.Or(
		meta.Put(formatKey, []byte(strconv.Itoa(formatVersion))),
		meta.Put(headerKey, seal(headerKey, h)))
}

func putEntry(items *bbolt.Bucket, key []byte, e Entry) error {
	others := items.Sequence()
	if items.Get(key) != nil {
		others--
	}
	if e.Status == None {
		return cmp.Or(items.Delete(key), items.SetSequence(others))
	}
	return cmp.Or(items.Put(key, seal(key, e)), items.SetSequence(others+1))
}

// check cannot fail: the system keeps the file locked for as long as this process lives.
func (f *file) check() error { return nil }

func (f *file) close() error {
	var err error
	if f.written {
		// If its newest root page is damaged, bbolt silently falls back on the commit
		// before. An empty commit at the end makes the two alike.
		err = f.apply(nil)
	}
	return errors.Join(err, f.db.Close())
}

// seal encodes v behind a checksum that covers its key too, as bbolt has none for data.
func seal[V header | Entry](key []byte, v V) []byte {
	text, _ := json.Marshal(v) // Strings, numbers and booleans cannot fail.
	return append(checksum(key, text), text...)
}

func unseal[V header | Entry](key, value []byte) (v V, err error) {
	_, text, _ := bytes.Cut(value, []byte(" "))
	if bytes.HasPrefix(value, checksum(key, text)) {
		if err := json.Unmarshal(text, &v); err == nil {
			return v, nil
		}
	}
	return v, fmt.Errorf("%w: an entry fails its checksum", ErrDamaged)
}

func checksum(key, text []byte) []byte {
	return fmt.Appendf(nil, "%08x ", crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, text))
}

func decodeEntry(key, value []byte) (Entry, error) {
	e, err := unseal[Entry](key, value)
	if err == nil {
		err = e.validate()
	}
	if err != nil {
		return Entry{}, err
	}
	return e, nil
}
