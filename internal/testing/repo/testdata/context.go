// Package snippet declares what the manual's snippets take for granted.
package snippet

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	goredis "github.com/redis/go-redis/v9"
	"gopkg.in/dnaeon/go-vcr.v4/pkg/cassette"
	"gopkg.in/dnaeon/go-vcr.v4/pkg/recorder"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/ingest"
	"github.com/harborkit/harborkit/store/file"
	"github.com/harborkit/harborkit/store/postgres"
	"github.com/harborkit/harborkit/store/redis"
)

type Link struct {
	ID   string `json:"id,omitzero"`
	Slug string `json:"slug"`
	URL  string `json:"url"`
}

var (
	ctx context.Context
	lh  *harborkit.LinkHarbor

	links   = []Link{{Slug: "shop"}, {Slug: "blog"}, {Slug: "jobs"}}
	wanted  = []Link{{Slug: "shop", URL: "https://shop.example"}, {Slug: "blog"}, {Slug: "news"}}
	players = []string{"creeper42", "alex"}
	dir     = "store"
)

// readKey stands for a secret manager.
func readKey(context.Context, string) (id, secret string, err error) {
	return os.Getenv("LH_KEY_ID"), os.Getenv("LH_KEY_SECRET"), nil
}

// run runs a snippet's statements, against the fake that the environment names.
func run(t *testing.T, snippet func() error) {
	var err error
	ctx = t.Context()
	if lh, err = harborkit.NewLinkHarborFromEnv(); err == nil {
		err = snippet()
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Each import is used, whichever the snippets need.
var _ = []any{
	json.Valid, errors.New, fmt.Print, synctest.Test, time.Now, goredis.NewClient,
	http.MethodGet, cassette.Load, recorder.New,
	bulk.ErrStopped, fake.KeyID, freefiletools.New, harbortest.LinkHarbor, ingest.New, file.New, redis.New,
	sql.Open, postgres.New,
}
