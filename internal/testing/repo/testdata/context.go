// Package snippet declares what the manual's snippets take for granted.
package snippet

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	goredis "github.com/redis/go-redis/v9"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/ingest"
	"github.com/harborkit/harborkit/store/file"
	"github.com/harborkit/harborkit/store/redis"
	"github.com/harborkit/harborkit/store/storetest"
)

type Link struct{ ID, Slug, URL string }

var (
	ctx    context.Context
	t      *testing.T
	lh     *harborkit.LinkHarbor
	client *freefiletools.Client
	server *fake.LinkHarbor

	path, route, name, value string
	record                   Link
	links                    []Link
	wanted                   []Link
	existing                 iter.Seq2[Link, error]
	create                   func(context.Context, Link) error
	update                   func(context.Context, Link, Link) error
	dryRun                   bool
	dir, keyID, keySecret    string
	store                    harborkit.Store
	open                     func(*testing.T) harborkit.Store
	players                  []string
)

// Each import is used, whichever the snippet needs.
var _ = []any{
	errors.New, fmt.Print, log.Print, http.Get, url.Parse, synctest.Test, time.Now, httpmock.Activate, goredis.NewClient,
	bulk.ErrStopped, harbortest.LinkHarbor, ingest.New, file.New, redis.New, storetest.Check,
}
