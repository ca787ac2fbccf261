package calls

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/route"
)

// A Client sends the calls of a [Job]. A *harborkit.LinkHarbor is one.
type Client interface {
	bulk.Client
	harborkit.Doer
	BaseURL() string
}

// Options adjust a [Job].
type Options struct {
	// Repeatable declares that doing any POST or PATCH twice is harmless.
	Repeatable bool
	// Responses, if set, gets each response before its call counts as done. Once it has
	// failed, nothing more is sent: the next call ends the job with [bulk.ErrFatal].
	// Only [Log.Close] tells of a failure at the last call.
	Responses *Log
	// Arrived lists the lines of unknown calls that have been found on the server.
	// Each must hold one call, which is recorded as done: see [bulk.Job.Arrived].
	Arrived []int
}

// Job returns the job that sends list through client. Set its Journal, and any
// other field that is zero, and pass it to [bulk.Run] with the same list.
//
// Calls to one path, whatever their query, go one at a time and in order. A PUT,
// PATCH or DELETE is [bulk.Blocked] while an earlier call to its path is not
// done, since the next run would otherwise apply the two in the wrong order. A
// DELETE that gets a 404 is done if an earlier attempt may have arrived.
func Job(client Client, list []Call, opts Options) (bulk.Job[Call], error) {
	base, err := route.ParseBase(client.BaseURL())
	if err != nil {
		return bulk.Job[Call]{}, fmt.Errorf("calls: the base URL: %w", err)
	}
	arrived, err := arrivedOn(opts.Arrived, list)
	if err != nil {
		return bulk.Job[Call]{}, err
	}
	return bulk.Job[Call]{
		Client: client, Total: len(list), Arrived: arrived,
		Describe: func(c Call) bulk.Item {
			item := bulk.Item{
				Key: c.Key, Fingerprint: digestOf(c), Note: writeOf(c, base).note(),
				Repeatable: opts.Repeatable || route.IsIdempotent(c.Method),
				Group:      c.resource(base), Dependent: c.changesRecord(),
			}
			if c.Line > 0 {
				item.Name = fmt.Sprintf("line %d", c.Line)
			}
			return item
		},
		Review: func(past []bulk.PastItem) []string { return overwritten(list, base, past) },
		Do: func(ctx context.Context, c Call) error {
			ctx = callctx.WithHooks(ctx, callctx.Hooks{Send: opts.Responses.admit})
			resp, err := c.Send(ctx, client, opts.Repeatable)
			opts.Responses.add(c, resp)
			if c.Method == http.MethodDelete && errors.Is(err, harborkit.ErrNotFound) && bulk.MaybeApplied(ctx) {
				return nil
			}
			return err
		},
	}, nil
}

// arrivedOn returns the call on each of lines.
func arrivedOn(lines []int, list []Call) (arrived []Call, err error) {
	for _, line := range lines {
		onLine := func(c Call) bool { return c.Line == line }
		i := slices.IndexFunc(list, onLine)
		switch {
		case i < 0:
			return nil, fmt.Errorf("line %d cannot be marked as arrived: no call begins on it", line)
		case slices.ContainsFunc(list[i+1:], onLine):
			return nil, fmt.Errorf("line %d cannot be marked as arrived: it has several calls, so give each a line of its own", line)
		default:
			arrived = append(arrived, list[i])
		}
	}
	return arrived, nil
}

// JournalPath returns the usual journal of a calls file: FILE.DIGEST.journal. It
// is beside the file, so it moves with their folder. The digest is of the base URL,
// so a trial against a fake and the real run each have their own journal. The API key
// is not part of it, so a new key finds the old journal, and does not do the work twice.
func JournalPath(file, baseURL string) (string, error) {
	info, err := os.Stat(file)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file, so no journal can go beside it", quote(file))
	}
	file, err = filepath.EvalSymlinks(file)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s.%.4x.journal", file, sha256.Sum256([]byte(baseURL))), nil
}
