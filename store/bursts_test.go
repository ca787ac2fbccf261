//go:build simulation

package store_test

import (
	"context"
	"net"
	"testing"
	"testing/synctest"

	goredis "github.com/redis/go-redis/v9"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/redistest"
	"github.com/harborkit/harborkit/store/file"
	"github.com/harborkit/harborkit/store/redis"
)

func TestJobsOnOneStoreShareEvenlyBesideBursts(t *testing.T) {
	play := func(t *testing.T, store harborkit.Store, err error) {
		must(t, err)
		target := load.AmongOthers(load.Scenario{Calls: 2400, Clients: 2, Workers: 4, Shared: true, Neighbours: load.BurstTargets[1].Neighbours})
		target.Options = []harborkit.Option{harborkit.WithStore(store)}
		for _, miss := range target.Misses(target.Run(target.Harborkit())) {
			t.Error(miss)
		}
	}
	t.Run("file", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			store, err := file.New(t.TempDir())
			play(t, store, err)
		})
	})
	t.Run("redis", func(t *testing.T) {
		addr := redistest.Start(t).Addr()
		synctest.Test(t, func(t *testing.T) {
			// Virtual time stands still while a real socket is in use, which must therefore have no deadlines.
			client := goredis.NewClient(&goredis.Options{
				ReadTimeout: -2, WriteTimeout: -2,
				Dialer: func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", addr) },
			})
			defer client.Close() //nolint:errcheck // The test is over.
			store, err := redis.New(client)
			play(t, store, err)
		})
	})
}
