package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// formatVersion is that of the tables, which docs/formats.md describes.
const formatVersion = 1

// createSQL makes all the tables or none. In every statement, {x} stands for the table harborkit_x.
const createSQL = `DO $$ BEGIN
	CREATE TABLE {format} (version integer NOT NULL);
	INSERT INTO {format} VALUES (1);

	CREATE TABLE {values} (
		key     bytea PRIMARY KEY, -- the SHA-256 of name
		name    bytea NOT NULL,
		data    bytea NOT NULL,    -- as the last swap left it; the pieces follow
		size    bigint NOT NULL,   -- of data and the pieces
		version bigint NOT NULL    -- counts the writes
	);
	ALTER TABLE {values} ALTER data SET STORAGE EXTERNAL; -- Compressing takes longer than sending.

	CREATE TABLE {pieces} (
		key  bytea REFERENCES {values} ON DELETE CASCADE,
		stop bigint,               -- the offset of its end
		data bytea NOT NULL,
		PRIMARY KEY (key, stop)
	);

	CREATE TABLE {locks} (
		key     bytea PRIMARY KEY, -- the SHA-256 of name
		name    bytea NOT NULL,
		version bigint NOT NULL    -- counts the turns of all scopes
	);

	CREATE TABLE {leases} (
		key       bytea REFERENCES {locks} ON DELETE CASCADE,
		scope     bytea,           -- its SHA-256, or empty for none
		turns     bigint NOT NULL, -- counts those of this scope
		holder    bigint,          -- a random number, or null once the turn has ended
		expires   timestamptz NOT NULL,
		abandoned timestamptz,     -- when the last lease that was never unlocked ran out
		written   bigint NOT NULL, -- the number of the holder's last write
		result    bigint,          -- and what that returned
		PRIMARY KEY (key, scope)
	);
END $$`

// durably is a condition that always holds. It makes its transaction wait for the disk, even
// where the role or the server has turned that off.
const durably = `(current_setting('synchronous_commit') <> 'off' OR set_config('synchronous_commit', 'on', true) = 'on')`

var errNoTables = errors.New("the tables are missing")

// checkFormat fails unless the tables are there, and of this release's format.
func checkFormat(ctx context.Context, s *State) error {
	var version int
	err := s.queryRow(ctx, `SELECT version FROM {format}`, nil, &version)
	if err == nil || sqlState(err) == undefinedTable {
		s.reached.Store(true)
	}
	switch {
	case sqlState(err) == undefinedTable:
		return errNoTables
	case errors.Is(err, sql.ErrNoRows):
		return errors.New("the table harborkit_format is empty, so the format of the tables is unknown")
	case err == nil && version != formatVersion:
		return fmt.Errorf("the tables are from a later release: their format is %d, and this release reads %d", version, formatVersion)
	}
	return err
}

// ensureTables makes the tables if they are missing.
func ensureTables(ctx context.Context, s *State) error {
	if err := checkFormat(ctx, s); !errors.Is(err, errNoTables) {
		return err
	}
	// This fails if another replica has been quicker, so what counts is whether they now exist.
	createErr := s.exec(ctx, createSQL)
	err := checkFormat(ctx, s)
	if errors.Is(err, errNoTables) && createErr != nil {
		return fmt.Errorf("making the tables: %w", createErr)
	}
	return err
}
