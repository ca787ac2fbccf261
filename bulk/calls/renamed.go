package calls

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/harborkit/harborkit/bulk"
)

// LostJournal finds the journal that a calls file left behind when it was renamed, so
// that its writes are not sent twice. Pass the file's [JournalPath] and its calls.
//
// It returns a journal in the same folder and of the same base URL whose own file is
// gone, and which has sent one of the writes in list. It returns "" if there is none,
// or if the file's present journal has sent one too, and so has taken over. With an
// error, such as [bulk.ErrJournalBusy], the path is of a journal that it could not rule out.
func LostJournal(journal string, list []Call) (string, error) {
	var writes []string
	for _, c := range list {
		if c.isWrite() {
			writes = append(writes, c.Key)
		}
	}
	if writes == nil {
		return "", nil
	}
	for _, path := range withoutFiles(journal) {
		sent, err := bulk.HasSent(path, writes)
		isAnotherUsers := errors.Is(err, fs.ErrPermission)
		if isAnotherUsers || err == nil && !sent {
			continue
		}
		hasTakenOver, presentErr := bulk.HasSent(journal, writes)
		if !hasTakenOver && presentErr == nil { // If the present journal cannot be read, the job itself refuses to start.
			return path, err
		}
	}
	return "", nil
}

// withoutFiles returns the journals beside this one, and of its base URL, whose files are
// gone. The others are left unopened, as a reader's lock would keep their jobs from starting.
func withoutFiles(journal string) (paths []string) {
	const extension = ".journal"
	suffix := filepath.Ext(strings.TrimSuffix(journal, extension)) + extension
	dir := filepath.Dir(journal)
	entries, _ := os.ReadDir(dir) // A folder that cannot be listed shows none.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		file, ok := strings.CutSuffix(path, suffix)
		if !ok {
			continue
		}
		info, err := os.Lstat(file)
		if err != nil || !info.Mode().IsRegular() { // A link in the file's place leads to another journal.
			paths = append(paths, path)
		}
	}
	return paths
}
