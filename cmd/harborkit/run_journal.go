package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/calls"
)

func usualJournal(file, baseURL string) (string, error) {
	if file == "-" {
		return "", errors.New("standard input has no place for a journal")
	}
	return calls.JournalPath(file, baseURL)
}

// defaultJournal returns the journal of a run that names none.
func defaultJournal(file, baseURL string, list []calls.Call, restart bool) (string, error) {
	journal, err := usualJournal(file, baseURL)
	if err != nil {
		return "", fmt.Errorf("%w: name one with --journal", err)
	}
	if restart {
		return journal, nil
	}
	return journal, checkForLostWork(journal, list)
}

// checkForLostWork fails if a file's usual journal may lack the record of earlier runs.
func checkForLostWork(journal string, list []calls.Call) error {
	if info, err := os.Stat(journal); err == nil && info.Size() == 0 {
		return fmt.Errorf("nothing was sent, as the journal %s is empty, and may have lost the record of earlier runs: "+
			"restore it, or add --restart to accept it and send every call", journal)
	}
	lost, err := calls.LostJournal(journal, list)
	switch {
	case errors.Is(err, bulk.ErrJournalBusy):
		return workError{fmt.Errorf("nothing was sent, as this file may be running under an earlier name: %w", err)}
	case err != nil:
		return fmt.Errorf("nothing was sent, as this file may have run under an earlier name: %w\n"+
			"If it did not, delete that journal. To send every call anyway, add --restart", err)
	case lost != "":
		return fmt.Errorf("nothing was sent, as this file seems to have been renamed: the journal %s has lost its file, and has sent some of these calls\n"+
			"To resume, rename that journal to %s\nTo send every call again, add --restart", lost, journal)
	}
	return nil
}
