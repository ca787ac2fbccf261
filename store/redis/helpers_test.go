package redis_test

import (
	"context"
	"errors"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/harborkit/harborkit/store/redis"
)

var errSkip = errors.New("skip")

func open(t *testing.T, client goredis.UniversalClient, opts ...redis.Option) *redis.Store {
	t.Helper()
	s, err := redis.New(client, opts...)
	must(t, err)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// add appends text to the value under "k".
func add(ctx context.Context, s *redis.Store, text string) error {
	return s.Update(ctx, "k", time.Hour, func(old []byte) ([]byte, error) { return append(old, text...), nil })
}

func expect(t *testing.T, s *redis.Store, want string) {
	t.Helper()
	var got []byte
	err := s.Update(t.Context(), "k", 0, func(old []byte) ([]byte, error) { got = old; return nil, errSkip })
	if !errors.Is(err, errSkip) || got == nil || string(got) != want {
		t.Errorf("got %#v (%v), want %q", got, err, want)
	}
}

// A tap is a hook that sees each run of the script by its operation, just before it is sent.
type tap func(op string)

func (tap) DialHook(next goredis.DialHook) goredis.DialHook { return next }

func (tap) ProcessPipelineHook(next goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return next
}

func (f tap) ProcessHook(next goredis.ProcessHook) goredis.ProcessHook {
	return func(ctx context.Context, cmd goredis.Cmder) error {
		if cmd.Name() == "eval" {
			f(cmd.Args()[4].(string))
		}
		return next(ctx, cmd)
	}
}
