package postgres

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/harborkit/harborkit/store"
)

// A turn is a lease. It is lost when a rival finds that it has run out, or when its run
// gives up on the database. Until then even one that has run out can be renewed.
type turn struct {
	state      *State
	key, scope []byte
	holder     int64 // tells this turn from every other
	number     int64
	abandoned  time.Time

	alive      context.Context // ends with the turn, with an error that matches ErrTurnLost
	end        context.CancelCauseFunc
	renewer    sync.WaitGroup
	unlockOnce sync.Once

	mu      sync.Mutex
	renewed time.Time // the lease lasts its full length from this time at least

	// Writes go one at a time and are numbered, so the lease can tell which it has had.
	writing          *semaphore.Weighted
	begun, confirmed int64 // the numbers of the last write, and of the last that succeeded
}

func (t *turn) Number() int64 { return t.number }

func (t *turn) Abandoned() time.Time { return t.abandoned }

// args returns the parameters of a statement about the turn.
func (t *turn) args(more ...any) []any { return append([]any{t.key, t.scope, t.holder}, more...) }

// lose ends the turn, and returns why it has ended.
func (t *turn) lose(why error) error {
	t.end(fmt.Errorf("%w: %w", store.ErrTurnLost, why))
	return context.Cause(t.alive)
}

var errTakenOver = errors.New("its lease ran out, and another run has ended it")

// retry is [State.retry] for as long as the turn lasts. To give up on the database ends the turn.
func (t *turn) retry(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.alive, cancel)()

	err := context.Cause(t.alive)
	if err == nil {
		err = t.state.retry(ctx, func() error { return try(ctx) })
	}
	switch {
	case err != nil && t.alive.Err() != nil:
		return context.Cause(t.alive)
	case errors.Is(err, store.ErrUnavailable):
		return t.lose(err)
	}
	return err
}

// Check does no I/O unless the renewals have fallen behind. It then waits for one.
func (t *turn) Check() error {
	for t.alive.Err() == nil && t.timeLeft() < t.state.timing.margin {
		if err := t.retry(context.Background(), t.renew); err != nil {
			return wrap(err)
		}
	}
	return wrap(context.Cause(t.alive))
}

// timeLeft returns how long the lease is sure to last.
func (t *turn) timeLeft() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	// The wall clock can be set back, and the monotonic one stops while a machine sleeps.
	return t.state.timing.lease - max(time.Since(t.renewed), time.Since(t.renewed.Round(0)))
}

func (t *turn) keepRenewing() {
	ticker := time.NewTicker(t.state.timing.renewEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = t.renew(t.alive) // The next tick tries again, and Check reports a failure that lasts.
		case <-t.alive.Done():
			return
		}
	}
}

const renewSQL = `
	UPDATE {leases} SET expires = clock_timestamp() + make_interval(secs => $4)
	WHERE ` + isOwn + ` AND ` + durably + ` RETURNING true`

// renew tries once to extend the lease.
func (t *turn) renew(ctx context.Context) error {
	asked := time.Now()
	err := t.state.queryRow(ctx, renewSQL, t.args(t.state.timing.lease.Seconds()), new(bool))
	if errors.Is(err, sql.ErrNoRows) {
		return t.lose(errTakenOver)
	}
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if asked.After(t.renewed) {
		t.renewed = asked
	}
	return nil
}

func (t *turn) Unlock() {
	t.unlockOnce.Do(func() {
		t.end(store.ErrTurnLost)
		t.renewer.Wait()
		t.release()
	})
}

// release frees the lease. It does not try for long, as the lease will run out anyway.
func (t *turn) release() {
	ctx, cancel := context.WithTimeout(context.Background(), t.state.timing.renewEvery)
	defer cancel()
	_ = t.state.retry(ctx, func() error {
		return t.state.exec(ctx, `UPDATE {leases} SET holder = NULL WHERE `+isOwn, t.args()...)
	})
}

// lockLease begins every write. It gives a row only if the turn has its lease, and the lease
// has had the write numbered $4 but not $5, which is this one. Until the write commits, no
// rival can end the lease. In a write, $6 is the key of the name, $7 the name and $8 the data.
const lockLease = `lease AS (
	SELECT FROM {leases} WHERE ` + isOwn + ` AND written >= $4 AND written < $5 AND ` + durably + ` FOR UPDATE
)`

const appendSQL = `
	WITH ` + lockLease + `,
	grown AS (
		INSERT INTO {values} AS v (key, name, data, size, version)
		SELECT $6::bytea, $7::bytea, '', length($8::bytea), 1 FROM lease
		ON CONFLICT (key) DO UPDATE SET size = v.size + excluded.size, version = v.version + 1
		RETURNING size
	),
	added AS (
		INSERT INTO {pieces} (key, stop, data) SELECT $6, size, $8 FROM grown WHERE $8 <> ''
	)
	UPDATE {leases} SET written = $5, result = size - length($8) FROM grown WHERE ` + isOwn + ` RETURNING result`

func (t *turn) Append(ctx context.Context, name string, data []byte) (offset int64, err error) {
	return t.write(ctx, appendSQL, name, data)
}

// swapSQL compares the bytes with the SHA-256 in $9, and returns 1 if it swapped them and 0 if they
// differ. It gives no row if they were equal, and another write then got in before it could swap.
const swapSQL = `
	WITH ` + lockLease + `,
	equal AS (
		SELECT coalesce(v.version, 0) AS version FROM lease LEFT JOIN {values} v ON v.key = $6
		WHERE $9 = sha256(coalesce(v.data, '') || (SELECT coalesce(string_agg(data, '' ORDER BY stop), '') FROM {pieces} WHERE key = $6))
	),
	swapped AS (
		INSERT INTO {values} AS v (key, name, data, size, version)
		SELECT $6, $7::bytea, $8::bytea, length($8), 1 FROM equal
		ON CONFLICT (key) DO UPDATE SET data = excluded.data, size = excluded.size, version = v.version + 1
		WHERE v.version = (SELECT version FROM equal)
		RETURNING true
	),
	cleared AS (
		DELETE FROM {pieces} WHERE key = $6 AND EXISTS (SELECT FROM swapped)
	)
	UPDATE {leases} SET written = $5, result = (SELECT count(*) FROM swapped) FROM lease
	WHERE ` + isOwn + ` AND EXISTS (SELECT FROM equal) = EXISTS (SELECT FROM swapped) RETURNING result`

func (t *turn) Swap(ctx context.Context, name string, old, data []byte) (swapped bool, err error) {
	sum := sha256.Sum256(old)
	result, err := t.write(ctx, swapSQL, name, data, sum[:])
	return result == 1, err
}

// write runs a statement that begins with lockLease, so that it takes effect once, and returns its result.
func (t *turn) write(ctx context.Context, statement, name string, data []byte, more ...any) (result int64, err error) {
	if err := t.writing.Acquire(ctx, 1); err != nil {
		return 0, wrap(err)
	}
	defer t.writing.Release(1)
	if data == nil {
		data = []byte{} // A driver sends nil as null.
	}
	t.begun++
	args := append(t.args(t.confirmed, t.begun, digest(name), []byte(name), data), more...)
	err = t.retry(ctx, func(ctx context.Context) error {
		err := t.state.queryRow(ctx, statement, args, &result)
		if errors.Is(err, sql.ErrNoRows) {
			result, err = t.earlierResult(ctx)
		}
		return err
	})
	if err != nil {
		return 0, wrap(err)
	}
	t.confirmed = t.begun
	return result, nil
}

// earlierResult finds out why a write did nothing. If an earlier try of it had got through, it returns that one's result.
func (t *turn) earlierResult(ctx context.Context) (result int64, err error) {
	var written int64
	err = t.state.queryRow(ctx, `SELECT written, coalesce(result, 0) FROM {leases} WHERE `+isOwn, t.args(), &written, &result)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return 0, t.lose(errTakenOver)
	case err != nil:
		return 0, err
	case written < t.confirmed:
		return 0, t.lose(errors.New("the database has lost writes that it had confirmed, as can happen in a failover"))
	case written < t.begun:
		return 0, errRaced
	}
	return result, nil
}
