// Package postgres keeps the journals of jobs, and the bases and histories of syncs, in
// PostgreSQL 11 or later. It is for programs that have no lasting disk, or that run on
// several machines. Give its [State] to a job, a Reconciler or a sheet.
//
// The caller opens the *sql.DB, and so chooses the driver, such as pgx's or lib/pq.
// One connection is enough, if the program does not hold it while a job runs.
// The first run makes the tables. docs/containers.md has the grants that the role needs,
// and docs/formats.md describes the tables.
//
// # Turns
//
// A turn is a lease of 30 s, which its run renews every 5 s. Once a lease has run out, a
// rival may end it and take the turn. Every write checks the lease in the transaction
// that makes it, so a run that has lost its turn writes nothing.
//
// Each transaction is a single statement, and none leaves anything in the session. So a
// process that freezes holds no lock in the database, and a transaction pooler may stand
// in between. If that pooler cannot keep prepared statements, tell the driver not to make
// any: for pgx, add default_query_exec_mode=cache_describe to the URL.
//
// # Failures
//
// If the database goes away, a call keeps trying for 30 s, so that a restart only delays
// a run. A write whose response was lost takes effect once. After that time, or at once if
// the State has never reached the database, the error matches [store.ErrUnavailable].
package postgres

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/sync/semaphore"

	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/store"
)

// A State is a [store.State], and so a bulk.State, in PostgreSQL. It is safe for concurrent use.
type State struct {
	db      *sql.DB
	schema  string // quoted and followed by a dot, or empty
	timing  timing
	reached atomic.Bool // the database has responded at least once
}

var _ store.State = (*State)(nil)

// timing holds the durations that tests shorten.
type timing struct {
	lease      time.Duration // how long a turn outlasts its last renewal
	renewEvery time.Duration
	margin     time.Duration // how much of the lease must be left for a request to leave
	statement  time.Duration // how long a small statement may take
	patience   time.Duration // how long a call keeps trying
}

var defaultTiming = timing{
	lease:      30 * time.Second,
	renewEvery: 5 * time.Second,
	margin:     10 * time.Second,
	statement:  10 * time.Second,
	patience:   30 * time.Second,
}

// An Option configures a State. A bad value makes [New] fail.
type Option func(*State) error

var schemaName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)

// WithSchema keeps the tables in a schema, which must exist. Without it they are found, or
// made, by the role's search_path. The name may have lowercase letters, digits and underscores.
func WithSchema(name string) Option {
	return func(s *State) error {
		if !schemaName.MatchString(name) {
			return fmt.Errorf("the schema %q needs a name of up to 63 lowercase letters, digits and underscores", name)
		}
		s.schema = `"` + name + `".`
		return nil
	}
}

// New returns a State that uses db, and never closes it. It does no I/O, so a database
// that cannot be used shows in the error of the first run, before that sends anything.
func New(db *sql.DB, opts ...Option) (*State, error) {
	if db == nil {
		return nil, wrap(errors.New("no database given"))
	}
	s := &State{db: db, timing: defaultTiming}
	for _, opt := range opts {
		if opt == nil {
			return nil, wrap(errors.New("an option is nil"))
		}
		if err := opt(s); err != nil {
			return nil, wrap(err)
		}
	}
	return s, nil
}

// Read implements [store.State]. The reader fetches a long log in batches, as they are needed, and
// holds no connection in between. It makes no tables, and needs only the right to SELECT.
func (s *State) Read(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	r := &reader{ctx: ctx, state: s, key: digest(name), offset: offset}
	err := s.retry(ctx, r.open)
	if errors.Is(err, sql.ErrNoRows) || errors.Is(err, errNoTables) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, wrap(err)
	}
	return io.NopCloser(r), nil
}

// Lock implements [store.State]. It makes the tables if they are missing.
// The turn is renewed in the background until its Unlock.
func (s *State) Lock(ctx context.Context, name, scope string) (store.Turn, error) {
	t := &turn{
		state: s, key: digest(name), scope: []byte{}, holder: rand.Int64(),
		writing: semaphore.NewWeighted(1),
	}
	if scope != "" {
		t.scope = digest(scope)
	}
	if err := s.retry(ctx, func() error { return ensureTables(ctx, s) }); err != nil {
		return nil, wrap(err)
	}
	if err := s.retry(ctx, func() error { return takeLease(ctx, t, name) }); err != nil {
		if !errors.Is(err, store.ErrBusy) && !errors.Is(err, store.ErrUnavailable) {
			t.release() // The lease may have been granted just as ctx ended.
		}
		return nil, wrap(err)
	}
	t.alive, t.end = context.WithCancelCause(context.Background())
	t.renewer.Go(t.keepRenewing)
	return t, nil
}

// digest is the key of a name. Unlike the name, it always fits into an index.
func digest(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:]
}

// expand puts the names of the tables into a statement.
func (s *State) expand(statement string) string {
	return strings.NewReplacer("{", s.schema+"harborkit_", "}", "").Replace(statement)
}

// limit bounds the time of a statement that carries size bytes, as a connection can fall silent.
func (s *State) limit(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	const slowestLink = 128 << 10 // bytes a second
	return context.WithTimeout(ctx, s.timing.statement+time.Duration(max(0, size)/slowestLink)*time.Second)
}

// queryRow runs a statement once, and scans its row. If it gives none, the error is [sql.ErrNoRows].
func (s *State) queryRow(ctx context.Context, statement string, args []any, into ...any) error {
	var size int64
	for _, arg := range args {
		if data, ok := arg.([]byte); ok {
			size += int64(len(data))
		}
	}
	ctx, cancel := s.limit(ctx, size)
	defer cancel()
	// Scan reports a commit that fails, as it closes the rows.
	return s.db.QueryRowContext(ctx, s.expand(statement), args...).Scan(into...)
}

// exec runs a small statement once.
func (s *State) exec(ctx context.Context, statement string, args ...any) error {
	ctx, cancel := s.limit(ctx, 0)
	defer cancel()
	_, err := s.db.ExecContext(ctx, s.expand(statement), args...)
	return err
}

// retry calls try until it succeeds, fails for good, or has failed for too long. It must be safe to repeat.
func (s *State) retry(ctx context.Context, try func() error) error {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(2*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(0))
	var firstFailure time.Time
	for ctx.Err() == nil {
		err := try()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return callctx.Err(ctx)
		case !isTransient(err):
			return explain(err)
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if !s.reached.Load() || time.Since(firstFailure) >= s.timing.patience {
			return unavailable(err)
		}
		_ = callctx.Sleep(ctx, pauses.NextBackOff()) // The loop sees the end of ctx.
	}
	return callctx.Err(ctx)
}
