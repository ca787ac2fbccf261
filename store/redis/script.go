package redis

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// script is sent whole each time, so a server that has restarted costs no extra round trip.
//
//go:embed update.lua
var script string

// The outcomes of a write.
const (
	written = "written"
	claimed = "claimed" // not written, but this update now goes first
	behind  = "behind"  // not written, and an older update goes first
)

// A reply is what the script returns. See update.lua.
type reply struct {
	outcome string
	ticket  string // gives this update its place among those that compete for the key
	seen    string // empty if there is no value, and otherwise a marker byte and the value
}

// value returns what the key holds, or nil.
func (r reply) value() []byte {
	if r.seen == "" {
		return nil
	}
	return []byte(r.seen[1:])
}

func (s *Store) read(ctx context.Context, key string) (reply, error) {
	return s.run(ctx, eval(ctx, key, "read"))
}

// write stores value if the key still holds what last saw.
func (s *Store) write(ctx context.Context, key string, last reply, value []byte, ttl time.Duration) (reply, error) {
	ms := ttl.Milliseconds()
	if ttl%time.Millisecond > 0 {
		ms++
	}
	return s.run(ctx, sentOnce{eval(ctx, key, "write", last.ticket, last.seen, string(value), ms)})
}

// release gives up a claim. If that fails, the claim lapses by itself.
func (s *Store) release(ctx context.Context, key string, last reply) {
	_, _ = s.run(ctx, eval(ctx, key, "release", last.ticket))
}

type command interface {
	goredis.Cmder
	Val() []string
}

func eval(ctx context.Context, key string, args ...any) *goredis.StringSliceCmd {
	cmd := goredis.NewStringSliceCmd(ctx, append([]any{"eval", script, 1, key}, args...)...)
	cmd.SetFirstKeyPos(3) // for a cluster to route by
	return cmd
}

// sentOnce stops go-redis from resending a command whose reply was lost. A
// second write would take the first for a rival's, and the change would be made twice.
type sentOnce struct{ *goredis.StringSliceCmd }

func (sentOnce) NoRetry() bool { return true }

// run returns as soon as ctx ends, which go-redis does not while it waits for a
// reply. The command is then left to end by the client's own timeout.
func (s *Store) run(ctx context.Context, cmd command) (reply, error) {
	if err := ctx.Err(); err != nil {
		return reply{}, err
	}
	done := make(chan error, 1)
	go func() { done <- s.client.Process(ctx, cmd) }()
	select {
	case <-ctx.Done():
		return reply{}, ctx.Err()
	case err := <-done:
		if err != nil {
			return reply{}, err
		}
	}
	fields := cmd.Val()
	if len(fields) != 3 {
		return reply{}, fmt.Errorf("the server replied with %d fields instead of 3", len(fields))
	}
	return reply{fields[0], fields[1], fields[2]}, nil
}
