package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// pageSize is that of a new journal. bbolt remembers each page that it has
// written, so larger pages keep a long job's heap flatter.
const pageSize = 16 << 10

// openVerified opens a journal read-only, and checks all of it. It returns nil if
// there is no file, or an empty one.
func openVerified(path string) (db *bbolt.DB, err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%w: it is not a regular file", ErrDamaged)
	case info.Size() == 0:
		return nil, nil
	}

	// bbolt trusts the file that it maps, so damage shows as a panic or a memory fault.
	var file *os.File
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("%w: a page cannot be read", ErrDamaged)
		}
		switch {
		case err != nil && db != nil:
			_ = db.Close()
			db = nil
		case err != nil:
			_ = file.Close() // A panic in Open leaves it open, and locked.
		}
	}()
	db, err = openDB(path, bbolt.Options{
		ReadOnly: true, PreLoadFreelist: true,
		OpenFile: func(name string, flag int, mode fs.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode)
			return file, err
		},
	})
	if err != nil {
		return nil, err
	}
	return db, db.View(func(tx *bbolt.Tx) error {
		if info, err := file.Stat(); err == nil && info.Size() < tx.Size() {
			return fmt.Errorf("%w: it is cut short", ErrDamaged)
		}
		return verify(tx)
	})
}

func openDB(path string, opts bbolt.Options) (*bbolt.DB, error) {
	opts.Timeout = time.Nanosecond // Zero would wait for the lock for ever.
	opts.NoStatistics = true
	opts.PageSize = pageSize
	db, err := bbolt.Open(path, 0o600, &opts)
	failed, _ := errors.AsType[*fs.PathError](err)
	switch {
	case failed != nil && failed.Op == "write":
		// Open writes only to an empty file. What it left half written would look damaged.
		_ = os.Truncate(path, 0)
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, ErrBusy
	case err != nil && !errors.As(err, new(syscall.Errno)):
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return db, err
}

func verify(tx *bbolt.Tx) error {
	if h, err := readHeader(tx); err != nil || h == (header{}) {
		return err
	}
	if err := verifyEntries(tx.Bucket(itemsBucket)); err != nil {
		return err
	}
	if aside := asideItems(tx); aside != nil {
		if err := verifyEntries(aside); err != nil {
			return err
		}
	}
	return verifyPages(tx)
}

func verifyEntries(items *bbolt.Bucket) error {
	var count uint64
	err := items.ForEach(func(key, _ []byte) error {
		count++
		_, err := decodeEntry(key, items.Get(key)) // By Get, to try the way to it too.
		return err
	})
	if err != nil {
		return err
	}
	if count != items.Sequence() {
		return fmt.Errorf("%w: it has %d entries instead of %d", ErrDamaged, count, items.Sequence())
	}
	return nil
}

// verifyPages checks that the next write will not land on a page in use.
func verifyPages(tx *bbolt.Tx) (err error) {
	// Check believes a page's length, and would count to billions.
	pages := int(tx.Size()) / tx.DB().Info().PageSize
	for id := 2; id < pages; id++ { // The first two are the roots, which have checksums.
		page, err := tx.Page(id)
		switch {
		case err != nil:
			return err
		case page.Type == "free":
		case page.OverflowCount >= pages-id:
			return fmt.Errorf("%w: page %d runs past the end", ErrDamaged, id)
		default:
			id += page.OverflowCount
		}
	}
	for problem := range tx.Check() { // To the end, as its goroutine is reading the file.
		err = cmp.Or(err, fmt.Errorf("%w: %w", ErrDamaged, problem))
	}
	return err
}

// readHeader returns the zero header for a database with nothing in it.
func readHeader(tx *bbolt.Tx) (header, error) {
	if tx.ID() <= 1 { // bbolt makes a database as transaction 1.
		return header{}, nil
	}
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return header{}, fmt.Errorf("%w: it has no header", ErrDamaged)
	}
	version, _ := strconv.Atoi(string(meta.Get(formatKey)))
	switch {
	case version > formatVersion:
		return header{}, laterFormat(version)
	case version < 1 || tx.Bucket(itemsBucket) == nil:
		return header{}, fmt.Errorf("%w: its header is incomplete", ErrDamaged)
	}
	return unseal[header](headerKey, meta.Get(headerKey))
}
