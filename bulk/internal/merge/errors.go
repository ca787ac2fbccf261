package merge

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/record"
)

// The errors that package bulk exports, and documents.
var (
	ErrInvalid      = errors.New("the sync cannot be planned")
	ErrDuplicateKey = errors.New("duplicate key")
)

// Invalid returns an error that matches [ErrInvalid], and has the text of err. It is nil if err is.
func Invalid(err error) error {
	if err == nil {
		return nil
	}
	return invalidError{err}
}

type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{ErrInvalid, e.error} }

// ErrUnclear is in the error of a create that may have arrived, for all that the listing shows.
var ErrUnclear = errors.New("it may have arrived, and so is not sent again")

// The options that remedies name. The command shows its flags in their place.
const (
	optionAcceptStored plain.Option = "AcceptStored"
	optionBase         plain.Option = "Base"
	optionForce        plain.Option = "ForceConflicts"
	optionIgnore       plain.Option = "Ignore"
	optionOmit         plain.Option = "Omit"
	optionOverwrite    plain.Option = "Overwrite"
	optionWriteOnly    plain.Option = "WriteOnly"
)

// Why a difference stays.
var (
	errChanged   = errors.New("changed on the server")
	errDeleted   = errors.New("deleted on the server")
	errNotListed = errors.New("not listed: deleted or hidden on the server")
	errAdded     = errors.New("only on the server")
	errUntraced  = errors.New("the sync may have created it, but no record is known to be that one, so none is deleted")
	errRemoved   = errors.New("not in the file")
)

// conflict returns why a row is one. The error wraps the remedy, which is the same for every such row.
func conflict(why, remedy string, options ...any) error {
	return fmt.Errorf("%s; %w", why, plain.Errorf(remedy, options...))
}

const agreeOrForce = "to settle a conflict, make the two sides agree, or let yours win with %s"

// Why a row is a conflict.
var (
	errBothChanged = conflict("changed both in the file and on the server", agreeOrForce, optionForce)
	errEditedGone  = conflict("changed in the file, but deleted on the server", agreeOrForce, optionForce)
	errRemovedEdit = conflict("removed from the file, but changed on the server", agreeOrForce, optionForce)
	errNeverHad    = conflict("the server has a value there that the file never had", agreeOrForce, optionForce)

	errRemovedOtherEdit = conflict("removed from the file, but changed on the server outside the file's columns",
		"to keep such a record, give it a row, to delete it, use %s, and if the server changes the field by itself, name it with %s",
		optionForce, optionAcceptStored)
	errKeyTaken = conflict("another record has this key", "to free a key, rename or delete the record that has it")
	errNoBase   = conflict("it differs from its record, and no base shows which side has changed",
		"with no base, take the server's values, name the right base with %s, or let the file win with %s", optionBase, optionOverwrite)
	errUnsure = conflict("the base is from an earlier release, and does not show whether the file ever had this row",
		"to keep such a record, give it a row or export again, and to delete it, use %s", optionForce)
	errOlderCopy = conflict("the file looks like an older copy, which would take back a later change",
		"check that the file is the latest copy, and if you do mean to go back, use %s", optionForce)
	errCrossed = conflict("its id and its key point at two different records",
		"if columns were sorted without the ids, put the ids back beside their rows, and only if keys are meant to change hands, use %s", optionForce)
	errReadAsNumber = conflict("the new value is only the old text read as a number, as a spreadsheet saves it",
		"format such a column as text and put the old values back, or if the change is meant, use %s", optionForce)
	errNeverShown = conflict("an earlier run may have created it, though the server does not list it",
		"look for such a record on the server, and if it is not there, create it again with %s", optionForce)
)

const undoAnyway = "to undo it even so, use %s"

// Why a record is a conflict in an undo.
var (
	errChangedSince = conflict("changed on the server since the sync", undoAnyway, optionForce)
	errDeletedSince = conflict("deleted on the server since the sync", undoAnyway, optionForce)
	errMayBeOthers  = conflict("the sync may have created it, or somebody else", undoAnyway, optionForce)
)

func errWouldClear(secrets []string) error {
	return conflict("a PUT may clear the write-only "+plain.QuoteAll(secrets)+", whose value an undo does not have",
		"to keep a write-only value, put the old values in the row and sync it, and "+undoAnyway, optionForce)
}

func errSecretsNotBack(secrets []string) error {
	return conflict("the old value of "+plain.QuoteAll(secrets)+" cannot be put back, as the server does not show it and nothing keeps it",
		"to put back a write-only value, give the row its old value and sync it")
}

// remedyNotStored says what to do about a field that the server has stored otherwise than it was sent.
func remedyNotStored(stored json.RawMessage) error {
	if record.IsNull(stored) || record.IsMask(stored) {
		return plain.Errorf("check the field's spelling, or if the server never gives it back, name it with %s", optionWriteOnly)
	}
	return plain.Errorf("take the server's value, send yours again with %s, or if the server always rewrites the field, name it with %s",
		optionForce, optionAcceptStored)
}

func errUnknownID(idField, id string) error {
	return conflict("the server lists no record with its id "+plain.Quote(id),
		"for a new record empty the id, and if the ids are your own numbering, leave them out with %s %s", optionIgnore, plain.Line(idField))
}

func errNearKey(key string) error {
	return conflict("its record may be the listed "+plain.Quote(key)+", as a server can rewrite a key",
		"if a listed record is the row's, spell the key as it is listed, and if not, give that record a row of its own")
}

func errMayExist(key string) error {
	return conflict("an earlier sync may have created it as "+plain.Quote(key),
		"if a listed record is the row's, give the row its key, and if not, create the row with %s", optionForce)
}

func errWouldLose(names []string) error {
	return conflict("it would remove "+plain.QuoteAll(names)+", which the row does not hold",
		"to keep such values, add them to the row or change one element at a time, and to remove them, use %s", optionForce)
}

func errWouldSendMask(names []string) error {
	return conflict("it would send the mask in "+plain.QuoteAll(names)+" as if it were the secret",
		"give the row the secret and name it with %s, leave the field out with %s, or if the server ignores its own mask, use %s",
		optionWriteOnly, optionOmit, optionForce)
}

func errSecretUnknown(name string) error {
	return conflict("no base shows whether the server has this "+plain.Quote(name), "to send a write-only value even so, use %s", optionForce)
}
