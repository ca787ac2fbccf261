package redis_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/harborkit/harborkit/internal/testing/redistest"
	"github.com/harborkit/harborkit/store/storetest"
)

// acl is the list in docs/sharing.md.
var acl = strings.Fields("+eval +time +type +hmget +hset +hdel +del +pexpire")

// restricted returns a client of a user who has only the given commands, and only the store's keys.
func restricted(t *testing.T, server *redistest.Server, commands []string, opts goredis.Options) *goredis.Client {
	t.Helper()
	rules := append([]string{"reset", "on", ">password", "~harborkit:*"}, commands...)
	must(t, server.Client().ACLSetUser(t.Context(), "harborkit", rules...).Err())
	opts.Addr = server.Addr()
	opts.Username = "harborkit"
	opts.Password = "password"
	client := goredis.NewClient(&opts)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// useEveryCommand makes an update lose a race and then give up, which takes the script
// down all its paths. It fails if the update's claim is left behind.
func useEveryCommand(ctx context.Context, t *testing.T, client, admin *goredis.Client) error {
	t.Helper()
	if err := add(ctx, open(t, client), "v"); err != nil {
		return err
	}
	lost := false
	err := open(t, client).Update(ctx, "k", time.Hour, func(old []byte) ([]byte, error) {
		if lost {
			return nil, errSkip
		}
		lost = true
		return old, add(ctx, open(t, admin), "rival")
	})
	if !errors.Is(err, errSkip) {
		t.Fatalf("the update did not lose its race: %v", err)
	}
	if admin.HExists(ctx, "harborkit:k", "claim").Val() {
		return errors.New("the claim was not released")
	}
	return nil
}

func TestTheDocumentedACLIsEnough(t *testing.T) {
	server := redistest.Start(t)
	resp3 := restricted(t, server, acl, goredis.Options{})
	resp2 := restricted(t, server, acl, goredis.Options{Protocol: 2})
	must(t, useEveryCommand(t.Context(), t, resp3, server.Client()))
	must(t, storetest.Check(t.Context(), open(t, resp3), open(t, resp2)))
}

func TestEachCommandOfTheACLIsNeeded(t *testing.T) {
	server := redistest.Start(t)
	for i, command := range acl {
		ctx := t.Context()
		admin := server.Client()
		must(t, admin.ACLLogReset(ctx).Err())
		client := restricted(t, server, slices.Concat(acl[:i], acl[i+1:]), goredis.Options{})
		must(t, add(ctx, open(t, admin), "v"))
		err := useEveryCommand(ctx, t, client, admin)
		denied := slices.ContainsFunc(admin.ACLLog(ctx, 100).Val(), func(e *goredis.ACLLogEntry) bool { return "+"+e.Object == command })
		if err == nil || !denied {
			t.Errorf("without %s: got %v; the server denied it: %v", command, err, denied)
		}
	}
}

func TestAnotherDatabaseNeedsSelect(t *testing.T) {
	server := redistest.Start(t)
	if err := add(t.Context(), open(t, restricted(t, server, acl, goredis.Options{DB: 1})), "v"); err == nil || !strings.Contains(err.Error(), "select") {
		t.Errorf("without +select: got %v", err)
	}
	must(t, add(t.Context(), open(t, restricted(t, server, append(acl, "+select"), goredis.Options{DB: 1})), "v"))
}
