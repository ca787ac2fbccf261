package redis_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/harborkit/harborkit/internal/testing/redistest"
	"github.com/harborkit/harborkit/store/redis"
	"github.com/harborkit/harborkit/store/storetest"
)

func TestConformsAcrossProtocols(t *testing.T) {
	server := redistest.Start(t)
	resp2 := goredis.NewClient(&goredis.Options{Addr: server.Addr(), Protocol: 2})
	defer func() { _ = resp2.Close() }()
	must(t, storetest.Check(t.Context(), open(t, server.Client()), open(t, resp2)))
}

func TestNewRefusesBadInput(t *testing.T) {
	if _, err := redis.New(nil); err == nil || !strings.Contains(err.Error(), "no client") {
		t.Errorf("without a client: got %v", err)
	}
	if _, err := redis.New(new(goredis.Client), redis.WithPrefix("")); err == nil || !strings.Contains(err.Error(), "prefix") {
		t.Errorf("without a prefix: got %v", err)
	}
}

// Every later release must read this layout.
func TestFormat1IsReadAndWritten(t *testing.T) {
	ctx := t.Context()
	client := redistest.Start(t).Client()
	must(t, client.HSet(ctx, "harborkit:k", "format", "1", "value", "old", "claim", "946684800000000", "claimed_at", "946684800000100").Err())
	must(t, add(ctx, open(t, client), " and new"))
	must(t, add(ctx, open(t, client, redis.WithPrefix("mine/")), "apart"))

	for key, value := range map[string]string{"harborkit:k": "old and new", "mine/k": "apart"} {
		want := map[string]string{"format": "1", "value": value}
		if got := client.HGetAll(ctx, key).Val(); !maps.Equal(got, want) {
			t.Errorf("%s holds %q, want %q", key, got, want)
		}
		if ttl := client.PTTL(ctx, key).Val(); ttl > time.Hour || ttl < 59*time.Minute {
			t.Errorf("%s expires in %v, want an hour", key, ttl)
		}
	}
	if n := client.DBSize(ctx).Val(); n != 2 {
		t.Errorf("%d keys, want 2", n)
	}
}

func TestANewerKeyIsLeftAlone(t *testing.T) {
	ctx := t.Context()
	client := redistest.Start(t).Client()
	newer := map[string]string{"format": "2", "anything": "else"}
	must(t, client.HSet(ctx, "harborkit:k", newer).Err())
	if err := add(ctx, open(t, client), "v"); err == nil || !strings.Contains(err.Error(), "newer harborkit") {
		t.Errorf("got %v, want an error that names the cause", err)
	}
	if got := client.HGetAll(ctx, "harborkit:k").Val(); !maps.Equal(got, newer) {
		t.Errorf("the key now holds %q", got)
	}
}

func TestADamagedKeyReadsAsEmptyAndIsReplaced(t *testing.T) {
	ctx := t.Context()
	client := redistest.Start(t).Client()
	s := open(t, client)
	for _, damage := range [][]any{
		{"set", "harborkit:k", "text"},
		{"rpush", "harborkit:k", "item"},
		{"hset", "harborkit:k", "value", "no format"},
		{"hset", "harborkit:k", "format", "1"},
		{"hset", "harborkit:k", "format", "x", "value", "x", "claim", "x", "claimed_at", "x"},
	} {
		must(t, client.Del(ctx, "harborkit:k").Err())
		must(t, client.Do(ctx, damage...).Err())
		expect(t, s, "")
		must(t, add(ctx, s, "v"))
		expect(t, s, "v")
	}
}

func TestAWriteTakesTwoRoundTripsAndAReadOne(t *testing.T) {
	client := redistest.Start(t).Client()
	var ops []string
	client.AddHook(tap(func(op string) { ops = append(ops, op) }))
	s := open(t, client)
	must(t, add(t.Context(), s, "v"))
	expect(t, s, "v")
	if want := []string{"read", "write", "read"}; !slices.Equal(ops, want) {
		t.Errorf("sent %q, want %q", ops, want)
	}
}

func TestAFrozenServerDoesNotOutlastTheContext(t *testing.T) {
	for _, at := range []string{"read", "write"} {
		t.Run(at, func(t *testing.T) {
			server := redistest.Start(t)
			admin := server.Client()
			client := server.Client()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			client.AddHook(tap(func(op string) {
				if op == at {
					if err := admin.ClientPause(ctx, time.Minute).Err(); err != nil {
						t.Error(err)
					}
					time.AfterFunc(50*time.Millisecond, cancel)
				}
			}))
			start := time.Now()
			err := add(ctx, open(t, client), "v")
			if took := time.Since(start); !errors.Is(err, context.Canceled) || took >= client.Options().ReadTimeout {
				t.Errorf("got %v after %v", err, took)
			}
		})
	}
}

func TestARestartedServerIsUsedAtOnce(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.Client())
	must(t, add(t.Context(), s, "before"))
	server.Restart()
	must(t, add(t.Context(), s, "after"))
	expect(t, s, "after")
}

// A lossyConn breaks when the reply to the first write arrives.
type lossyConn struct {
	net.Conn
	spent  *atomic.Bool
	doomed bool
}

func (c *lossyConn) Write(p []byte) (int, error) {
	c.doomed = bytes.Contains(p, []byte("\r\nwrite\r\n")) && !c.spent.Swap(true)
	return c.Conn.Write(p)
}

func (c *lossyConn) Read(p []byte) (int, error) {
	if !c.doomed {
		return c.Conn.Read(p)
	}
	_, _ = c.Conn.Read(p) // The reply, which shows that the write was made.
	_ = c.Close()
	return 0, io.EOF
}

func TestALostResponseDoesNotDoubleTheChange(t *testing.T) {
	var spent atomic.Bool
	client := goredis.NewClient(&goredis.Options{
		Addr: redistest.Start(t).Addr(),
		Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			return &lossyConn{Conn: conn, spent: &spent}, err
		},
	})
	defer func() { _ = client.Close() }()
	s := open(t, client)
	if err := add(t.Context(), s, "v"); err == nil {
		t.Error("got no error, though the connection broke")
	}
	expect(t, s, "v")
}
