package calls

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/route"
)

// Options adjust a [Job].
type Options struct {
	// Repeatable declares that doing any POST or PATCH twice is harmless.
	Repeatable bool
	// Responses, if set, gets each answer before its call counts as done. Once it
	// has failed, the remaining calls fail without being sent.
	Responses *Log
}

// Job returns the job that sends calls through client. Set its Journal, and any
// other field but Client, Describe and Do, and pass it to [bulk.Run].
//
// Calls to one path, whatever their query, go one at a time and in order. A PUT,
// PATCH or DELETE is [bulk.Blocked] while an earlier call to its path is not
// done, since the next run would otherwise apply the two in the wrong order. A
// DELETE that gets a 404 is done if an earlier attempt may have arrived.
func Job(client *harborkit.Client, opts Options) bulk.Job[Call] {
	base, _ := route.ParseBase(client.BaseURL()) // The client has checked it.
	return bulk.Job[Call]{
		Client: client,
		Describe: func(c Call) bulk.Item {
			item := bulk.Item{
				Key: c.Key, Fingerprint: c.digest(),
				Repeatable: opts.Repeatable || c.idempotent(), Dependent: c.changesRecord(),
			}
			if u, err := route.Resolve(base, c.Path, nil); err == nil { // Else Send refuses it.
				item.Group = u.Path
			}
			return item
		},
		Do: func(ctx context.Context, c Call) error {
			if err := opts.Responses.Err(); err != nil {
				return fmt.Errorf("not sent: %w", err)
			}
			resp, err := c.Send(ctx, client, opts.Repeatable)
			opts.Responses.add(c, resp)
			if c.Method == http.MethodDelete && errors.Is(err, harborkit.ErrNotFound) && bulk.MaybeApplied(ctx) {
				return nil
			}
			return err
		},
	}
}

// JournalPath returns the usual journal of a calls file: FILE.DIGEST.journal. It
// is beside the file, so it moves with their folder. The digest is of the base URL,
// so a trial against a fake and the real run each have their own, while a new key
// meets the old journal and is refused, instead of doing the work twice.
func JournalPath(file, baseURL string) (string, error) {
	info, err := os.Stat(file)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file, so no journal can go beside it", quote(file))
	}
	if file, err = filepath.EvalSymlinks(file); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s.%.4x.journal", file, sha256.Sum256([]byte(baseURL))), nil
}
