// Package redis is a [harborkit.Store] in Redis, for processes on many machines.
//
// The caller passes a client of github.com/redis/go-redis/v9, and with it the
// choice of TLS, Sentinel or Cluster. Its default options will do. The server
// must be Redis 5 or later, or Valkey, and allow EVAL; it need not persist anything.
// docs/sharing.md has the ACL. The layout of the keys is described in docs/formats.md.
package redis

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"

	"github.com/harborkit/harborkit"
)

// An update that has to let an older one go first pauses, twice as long each
// time, so that a crowd of waiters does not slow the one that they wait for.
const (
	firstPause   = time.Millisecond
	longestPause = 16 * time.Millisecond
)

// A Store keeps each value under one expiring key. It is safe for concurrent use.
type Store struct {
	client goredis.UniversalClient
	prefix string

	// Updates of one key queue here, instead of undoing each other's work on the server.
	queues [64]*semaphore.Weighted
	seed   maphash.Seed
}

var _ harborkit.Store = (*Store)(nil)

// An Option configures a store. A bad value makes [New] fail.
type Option func(*config) error

type config struct{ prefix string }

// WithPrefix sets what every key begins with: "harborkit:" by default. Stores
// share their values only if their prefixes are equal. It cannot be empty,
// because the store overwrites whatever it finds under a key of its own.
func WithPrefix(prefix string) Option {
	return func(c *config) error {
		if prefix == "" {
			return errors.New("the prefix is empty")
		}
		c.prefix = prefix
		return nil
	}
}

// New returns a store that uses client, and never closes it. It does no I/O.
func New(client goredis.UniversalClient, opts ...Option) (*Store, error) {
	if client == nil {
		return nil, errors.New("redis store: no client given")
	}
	c := config{prefix: "harborkit:"}
	for _, opt := range opts {
		if opt == nil {
			return nil, errors.New("redis store: an option is nil")
		}
		if err := opt(&c); err != nil {
			return nil, fmt.Errorf("redis store: %w", err)
		}
	}
	s := &Store{client: client, prefix: c.prefix, seed: maphash.MakeSeed()}
	for i := range s.queues {
		s.queues[i] = semaphore.NewWeighted(1)
	}
	return s, nil
}

// Update implements [harborkit.Store]. It takes one round trip to read, one to
// write, and one more each time that another process wrote in between. change
// must be quick and must not use the store. If ctx ends or the connection breaks
// during the write, Update fails, though the write may take effect.
//
// A damaged key reads as an empty value that is not nil, which a client reports
// and replaces. A key of a newer format is an error, and is left as it is.
func (s *Store) Update(ctx context.Context, key string, ttl time.Duration, change func(old []byte) ([]byte, error)) error {
	if err := s.update(ctx, s.prefix+key, ttl, change); err != nil {
		return fmt.Errorf("redis store: %w", err)
	}
	return nil
}

func (s *Store) update(ctx context.Context, key string, ttl time.Duration, change func([]byte) ([]byte, error)) error {
	queue := s.queues[maphash.String(s.seed, key)%uint64(len(s.queues))]
	if err := queue.Acquire(ctx, 1); err != nil {
		return err
	}
	defer queue.Release(1)

	last, err := s.read(ctx, key)
	if err != nil {
		return err
	}
	pause := firstPause
	for {
		value, err := change(last.value())
		if err != nil {
			if last.outcome == claimed {
				s.release(ctx, key, last)
			}
			return err
		}
		last, err = s.write(ctx, key, last, value, ttl)
		if err != nil || last.outcome == written {
			return err
		}
		// Another process wrote first, and last holds what it wrote.
		if last.outcome == behind {
			time.Sleep(pause)
			pause = min(2*pause, longestPause)
		}
	}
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
