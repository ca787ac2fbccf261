package bulk

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
)

const failuresInMemory = 1000

// A failureList holds its first results in memory, and the rest in a file.
type failureList struct {
	head []Result

	file    *os.File
	encoder *gob.Encoder
	stored  int

	tail []Result // those that came after the file could not be written
}

type storedFailure struct{ Key, Outcome, Err string }

func (l *failureList) add(r Result) {
	switch {
	case len(l.head) < failuresInMemory:
		l.head = append(l.head, r)
	case l.tail != nil || l.store(r) != nil:
		l.tail = append(l.tail, r)
	}
}

func (l *failureList) store(r Result) error {
	if l.file == nil {
		f, discard, err := newScratch()
		if err != nil {
			return err
		}
		l.file, l.encoder = f, gob.NewEncoder(f)
		runtime.AddCleanup(l, func(discard func()) { discard() }, discard)
	}
	err := l.encoder.Encode(storedFailure{r.Key, string(r.Outcome), r.Err.Error()})
	if err == nil {
		l.stored++
	}
	return err
}

func (l *failureList) all(yield func(Result) bool) {
	if l == nil {
		return
	}
	for _, r := range l.head {
		if !yield(r) {
			return
		}
	}
	decoder := gob.NewDecoder(io.NewSectionReader(l.file, 0, 1<<62))
	for range l.stored {
		var s storedFailure
		if err := decoder.Decode(&s); err != nil {
			yield(Result{Outcome: Failed, Err: fmt.Errorf("the rest of the failures cannot be read back: %w", err)})
			return
		}
		if !yield(Result{s.Key, Outcome(s.Outcome), errors.New(s.Err)}) {
			return
		}
	}
	for _, r := range l.tail {
		if !yield(r) {
			return
		}
	}
}
