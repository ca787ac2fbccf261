package postgres

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/harborkit/harborkit/store"
)

// In the statements about a turn, $1 is its key, $2 its scope and $3 its holder.
const (
	isRival = `key = $1 AND (scope = $2 OR scope = '' OR $2 = '')`
	isOwn   = `key = $1 AND scope = $2 AND holder = $3`
)

// expireSQL ends the rivals whose leases have run out. It waits for any write of theirs to commit.
const expireSQL = `
	UPDATE {leases} SET holder = NULL, abandoned = expires
	WHERE ` + isRival + ` AND holder IS NOT NULL AND expires <= clock_timestamp()`

const surveySQL = `
	SELECT
		coalesce((SELECT version FROM {locks} WHERE key = $1), 0),
		coalesce(sum(turns), 0)::bigint,
		count(holder) > 0,
		count(*) FILTER (WHERE holder = $3) > 0,
		extract(epoch FROM clock_timestamp() - max(abandoned))::float8
	FROM {leases} WHERE ` + isRival

// A survey is what the tables said of a turn's rivals, at one moment.
type survey struct {
	version      int64 // of the name's row in the table of locks
	turns        int64
	held, ours   bool
	abandonedAgo sql.Null[float64] // in seconds
}

// claimSQL grants a lease of $6 seconds, unless the name's version is no longer $5. Only this
// statement gives a lease a holder, so an unchanged version means that the survey still holds.
const claimSQL = `
	WITH claimed AS (
		INSERT INTO {locks} AS l (key, name, version) VALUES ($1, $4, 1)
		ON CONFLICT (key) DO UPDATE SET version = l.version + 1 WHERE l.version = $5
		RETURNING key
	)
	INSERT INTO {leases} AS l (key, scope, turns, holder, expires, written)
	SELECT key, $2::bytea, 1, $3::bigint, clock_timestamp() + make_interval(secs => $6), 0 FROM claimed WHERE ` + durably + `
	ON CONFLICT (key, scope) DO UPDATE SET turns = l.turns + 1, holder = excluded.holder, expires = excluded.expires, written = 0
	RETURNING true`

// takeLease tries once to get the lease.
func takeLease(ctx context.Context, t *turn, name string) error {
	s := t.state
	if err := s.exec(ctx, expireSQL, t.key, t.scope); err != nil {
		return err
	}
	var rivals survey
	err := s.queryRow(ctx, surveySQL, t.args(), &rivals.version, &rivals.turns, &rivals.held, &rivals.ours, &rivals.abandonedAgo)
	if err != nil {
		return err
	}
	if rivals.abandonedAgo.Valid { // An age, as this machine's clock may differ from the database's.
		t.abandoned = time.Now().Add(-time.Duration(rivals.abandonedAgo.V * float64(time.Second)))
	}
	switch {
	case rivals.ours: // The last try's claim got through, and only its response was lost.
		return nil
	case rivals.held:
		return store.ErrBusy
	}

	t.number = rivals.turns + 1
	if t.renewed.IsZero() { // Whichever try's claim gets through, its lease begins after this.
		t.renewed = time.Now()
	}
	err = s.queryRow(ctx, claimSQL, t.args([]byte(name), rivals.version, s.timing.lease.Seconds()), new(bool))
	if errors.Is(err, sql.ErrNoRows) {
		return errRaced
	}
	return err
}
