package main

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/store"
)

// Scripts depend on these.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitTryLater    = 3
	exitInterrupted = 130
)

// An actionError comes from a command that was spelled correctly.
type actionError struct{ error }

func (e actionError) Unwrap() error { return e.error }

// A workError is a failure once work has begun. All before that are the user's to fix.
type workError struct{ error }

func (e workError) Unwrap() error { return e.error }

func exitCode(err error) int {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	noList, _ := errors.AsType[*listing.NoListError](err)
	needsItemsFlag := noList != nil && noList.Lists != nil
	switch {
	case err == nil:
		return exitOK
	case !errors.As(err, new(workError)), needsItemsFlag:
		return exitUsage
	case is(bulk.ErrStopped, context.Canceled):
		return exitInterrupted
	case is(harborkit.ErrUnauthorized, harborkit.ErrInvalidRequest, harborkit.ErrTruncated,
		bulk.ErrInvalid, bulk.ErrBaseMismatch, bulk.ErrBaseDamaged, bulk.ErrTooManyDeletes, bulk.ErrNotUnknown,
		bulk.ErrJournalMismatch, bulk.ErrJournalDamaged, bulk.ErrJournalVersion, bulk.ErrJournalInFile):
		return exitUsage
	case is(bulk.ErrTryLater, bulk.ErrJournalBusy, store.ErrUnavailable):
		return exitTryLater
	case is(harborkit.ErrOutcomeUnknown, harborkit.ErrBadResponse):
		return exitFailed // A script that tried again could double the write.
	case is(harborkit.ErrRateLimited, harborkit.ErrWaitTooLong, harborkit.ErrKeyLocked,
		harborkit.ErrNoToken, harborkit.ErrServer, harborkit.ErrNetwork):
		return exitTryLater
	}
	return exitFailed
}

// These find the two places of a password in a URL.
var (
	userInfo      = regexp.MustCompile(`://[^/\s]*:.*@`)
	passwordParam = regexp.MustCompile(`password=[^\s"]+`)
)

// withoutPasswords redacts a URL that an error quotes, as cobra does with a stray argument.
func withoutPasswords(line string) string {
	line = userInfo.ReplaceAllString(line, "://[redacted]@")
	return passwordParam.ReplaceAllString(line, "password=[redacted]")
}
