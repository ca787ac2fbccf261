package postgres

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/harborkit/harborkit/store"
)

// How many pieces a reader fetches at a time. The first batch is small, as a sync wants only the first line of its history.
const (
	firstBatch = 100
	laterBatch = 10_000
)

// A reader gives the bytes that a name had when its first batch was fetched. An append changes
// none of those. A swap deletes every piece, so each later batch checks that the last is still there.
type reader struct {
	ctx    context.Context
	state  *State
	key    []byte
	buffer bytes.Buffer
	offset int64  // where the next batch begins
	size   int64  // where the reader ends
	last   string // the transaction that wrote the last piece fetched
}

func (r *reader) Read(p []byte) (int, error) {
	if r.buffer.Len() == 0 && r.offset < r.size {
		err := r.state.retry(r.ctx, r.fetchMore)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) { // That of a connection must not pass for the end of the bytes.
			err = fmt.Errorf("%w: the connection broke", store.ErrUnavailable)
		}
		if err != nil {
			return 0, wrap(err)
		}
	}
	return r.buffer.Read(p)
}

// A piece is a row of a batch.
type piece struct {
	stop   int64 // 0 for the bytes of the last swap
	data   []byte
	writer string // its transaction
	size   int64  // of all the name's bytes
}

// firstSQL gives the part past the offset $2 of the bytes of the last swap, and of up to $3 pieces.
const firstSQL = `
	SELECT 0, substring(data FROM least($2::bigint, length(data))::int + 1), '', size FROM {values} WHERE key = $1
	UNION ALL (
		SELECT stop, substring(data FROM greatest($2 - stop + length(data), 0)::int + 1), xmin::text, 0
		FROM {pieces} WHERE key = $1 AND stop > $2 ORDER BY stop LIMIT $3
	)`

// open fetches the first batch, or returns [sql.ErrNoRows].
func (r *reader) open() error {
	if err := checkFormat(r.ctx, r.state); err != nil {
		return err
	}
	// This size only sets the time limit.
	if err := r.state.queryRow(r.ctx, `SELECT size FROM {values} WHERE key = $1`, []any{r.key}, &r.size); err != nil {
		return err
	}
	batch, err := r.query(firstSQL, r.key, r.offset, firstBatch)
	if err != nil {
		return err
	}
	if len(batch) == 0 {
		return sql.ErrNoRows
	}
	r.size = batch[0].size
	r.take(batch)
	return nil
}

// laterSQL gives up to $4 pieces, from the one that ends at $2 to the one that ends at $3.
const laterSQL = `
	SELECT stop, data, xmin::text, 0 FROM {pieces} WHERE key = $1 AND stop BETWEEN $2 AND $3 ORDER BY stop LIMIT $4`

// fetchMore fetches the last piece again, and those after it.
func (r *reader) fetchMore() error {
	batch, err := r.query(laterSQL, r.key, r.offset, r.size, laterBatch)
	if err != nil {
		return err
	}
	if len(batch) == 0 || batch[0].stop != r.offset || batch[0].writer != r.last {
		return fmt.Errorf("%w, and has replaced what was being read", store.ErrBusy)
	}
	r.take(batch[1:])
	return nil
}

// take adds a batch to the buffer.
func (r *reader) take(batch []piece) {
	for _, p := range batch {
		r.buffer.Write(p.data)
		r.offset = p.stop
		r.last = p.writer
	}
	if len(batch) < firstBatch { // There are no more, even if somebody has deleted the last ones.
		r.offset = r.size
	}
}

// query returns the pieces that a statement gives, in order.
func (r *reader) query(statement string, args ...any) ([]piece, error) {
	ctx, cancel := r.state.limit(r.ctx, r.size-r.offset)
	defer cancel()
	rows, err := r.state.db.QueryContext(ctx, r.state.expand(statement), args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // Err reports what matters.

	var batch []piece
	for rows.Next() {
		var p piece
		if err := rows.Scan(&p.stop, &p.data, &p.writer, &p.size); err != nil {
			return nil, err
		}
		batch = append(batch, p)
	}
	slices.SortFunc(batch, func(a, b piece) int { return cmp.Compare(a.stop, b.stop) })
	return batch, rows.Err()
}
