package redis

import (
	"context"
	_ "embed"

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
