package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/harborkit/harborkit/store"
)

// PostgreSQL's error codes.
const (
	connectionException   = "08" // a class
	invalidAuthorization  = "28" // a class
	serializationFailure  = "40001"
	deadlockDetected      = "40P01"
	insufficientPrivilege = "42501"
	undefinedTable        = "42P01"
	diskFull              = "53100"
	tooManyConnections    = "53300"
	lockNotAvailable      = "55P03"
	operatorIntervention  = "57" // a class: a shutdown, a start or a statement's timeout
)

// sqlState returns the code of the server's error, or "". Both pgx and lib/pq give it by this method.
func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}

// errRaced means that a statement did nothing, as another got in first.
var errRaced = errors.New("other runs kept getting in first")

// isRefusedLogin reports a wrong user or password. PgBouncer gives that the code of a broken connection.
func isRefusedLogin(err error) bool {
	code := sqlState(err)
	return strings.HasPrefix(code, invalidAuthorization) ||
		strings.HasPrefix(code, connectionException) && strings.Contains(err.Error(), "authentication failed")
}

// isTransient reports an error that the same call may not meet a moment later.
func isTransient(err error) bool {
	switch code := sqlState(err); code {
	case serializationFailure, deadlockDetected, tooManyConnections, lockNotAvailable:
		return true
	case "":
		return errors.As(err, new(net.Error)) || errors.Is(err, driver.ErrBadConn) ||
			errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errRaced)
	default:
		isBroken := strings.HasPrefix(code, connectionException) || strings.HasPrefix(code, operatorIntervention)
		return isBroken && !isRefusedLogin(err)
	}
}

func unavailable(cause error) error {
	if errors.Is(cause, context.DeadlineExceeded) { // It is not the caller's deadline, so it must not match.
		cause = errors.New("the database did not respond in time, or the pool had no free connection")
	}
	return fmt.Errorf("%w: %w", store.ErrUnavailable, cause)
}

// explain puts in plain words the errors that an operator must fix.
func explain(err error) error {
	switch {
	case isRefusedLogin(err):
		return fmt.Errorf("the database refused the user or the password: %w", err)
	case sqlState(err) == diskFull:
		return fmt.Errorf("the database is full: %w", err)
	case sqlState(err) == insufficientPrivilege:
		return fmt.Errorf("the role needs the right to make the harborkit_ tables, or else SELECT, INSERT, UPDATE and DELETE on them: %w", err)
	}
	return err
}

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("postgres state: %w", err)
}
