// These tests put all three stores through the same trials: the contract, real
// clients, and real processes.
package store_test

import (
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/testing/redistest"
	"github.com/harborkit/harborkit/store/file"
	"github.com/harborkit/harborkit/store/redis"
	"github.com/harborkit/harborkit/store/storetest"
)

// A place is where a store keeps its values. One on disk or in Redis can be
// passed to another process as JSON.
type place struct {
	Dir, RedisAddr string

	memory harborkit.Store
	server *redistest.Server
}

// A kind makes a new, empty place.
type kind struct {
	name  string
	place func(testing.TB) place
}

var (
	inMemory = kind{"memory", func(testing.TB) place { return place{memory: harborkit.NewMemoryStore()} }}
	inFiles  = kind{"file", func(tb testing.TB) place { return place{Dir: tb.TempDir()} }}
	inRedis  = kind{"redis", func(tb testing.TB) place {
		server := redistest.Start(tb)
		return place{RedisAddr: server.Addr(), server: server}
	}}
)

// open returns a new handle on the place, and passes onClose what must be done after its use.
func (p place) open(onClose func(func())) (harborkit.Store, error) {
	switch {
	case p.Dir != "":
		return file.New(p.Dir)
	case p.RedisAddr != "":
		client := goredis.NewClient(&goredis.Options{Addr: p.RedisAddr})
		onClose(func() { _ = client.Close() })
		return redis.New(client)
	}
	return p.memory, nil
}

// store returns a new handle that lasts as long as the test.
func (p place) store(tb testing.TB) harborkit.Store {
	tb.Helper()
	s, err := p.open(tb.Cleanup)
	must(tb, err)
	return s
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func TestEveryStoreConforms(t *testing.T) {
	for _, k := range []kind{inMemory, inFiles, inRedis} {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			p := k.place(t)
			must(t, storetest.Check(t.Context(), p.store(t), p.store(t), p.store(t)))
		})
	}
}
