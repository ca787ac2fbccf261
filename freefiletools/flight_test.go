package freefiletools_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
)

func TestIdenticalCallsShareOneRequest(t *testing.T) {
	bubble(t, "and each owns its result", func(t *testing.T) {
		client, server := connect(t, freefiletools.Config{CacheDir: t.TempDir(), MaxCacheBytes: 1}) // The disk cannot help.
		server.Inject(fake.Fault{Delay: time.Second})
		var calls sync.WaitGroup
		var paid atomic.Int32
		for range 20 {
			calls.Go(func() {
				got := echo(t, client, "x")
				clear(got.Data)
				if !got.Cached {
					paid.Add(1)
				}
			})
		}
		calls.Wait()
		wantRequests(t, server, 1)
		if paid.Load() != 1 {
			t.Errorf("%d results are not marked as cached", paid.Load())
		}
	})
	bubble(t, "and its refusal", func(t *testing.T) {
		client, server := connect(t, freefiletools.Config{CacheDir: t.TempDir()})
		server.Inject(fake.Fault{Delay: time.Second, Status: 413})
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() {
				_, err := client.Call(t.Context(), echoOf(text("x")))
				wantError(t, err, harborkit.ErrTooLarge)
			})
		}
		calls.Wait()
		wantRequests(t, server, 1)
	})
}

func TestOneCallersDeadlineDoesNotFailAnother(t *testing.T) {
	// hurried starts a call that has ten seconds, and lets it get as far as it can.
	hurried := func(t *testing.T, client *freefiletools.Client, want error) {
		go func() {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			_, err := client.Call(ctx, echoOf(text("x")))
			wantError(t, err, want)
		}()
		synctest.Wait()
	}
	bubble(t, "the first times out", func(t *testing.T) {
		client, server := connect(t, freefiletools.Config{CacheDir: t.TempDir()})
		server.Inject(fake.Fault{Delay: 20 * time.Second})
		hurried(t, client, context.DeadlineExceeded)
		echo(t, client, "x")
	})
	bubble(t, "the first cannot wait out a 429", func(t *testing.T) {
		client, server := connect(t, freefiletools.Config{CacheDir: t.TempDir()})
		server.Inject(fake.Fault{Delay: time.Second, Status: 429, RetryAfter: time.Minute})
		hurried(t, client, harborkit.ErrWaitTooLong)
		echo(t, client, "x")
	})
	bubble(t, "the first cannot wait for its permit", func(t *testing.T) {
		client, server := connect(t, freefiletools.Config{CacheDir: t.TempDir()})
		server.Spend(49)
		server.Inject(fake.Fault{Delay: time.Second})
		go echo(t, client, "the last of the hour")
		synctest.Wait()
		hurried(t, client, harborkit.ErrWaitTooLong)
		echo(t, client, "x")
	})
	bubble(t, "the second cannot wait for the first's permit", func(t *testing.T) {
		client, server := connect(t, freefiletools.Config{CacheDir: t.TempDir()})
		server.Spend(50)
		var first sync.WaitGroup
		first.Go(func() { echo(t, client, "x") })
		synctest.Wait()
		hurried(t, client, harborkit.ErrWaitTooLong)
		first.Wait()
	})
	bubble(t, "the second times out", func(t *testing.T) {
		client, server := connect(t, freefiletools.Config{CacheDir: t.TempDir()})
		server.Inject(fake.Fault{Delay: 20 * time.Second})
		var first sync.WaitGroup
		first.Go(func() { echo(t, client, "x") })
		synctest.Wait()
		hurried(t, client, context.DeadlineExceeded)
		first.Wait()
		wantRequests(t, server, 1)
	})
}

func TestAForegroundCallDoesNotWaitForAJobsIdenticalOne(t *testing.T) {
	bubble(t, "that is over its limit", func(t *testing.T) {
		client, server := connect(t, freefiletools.Config{CacheDir: t.TempDir()}, harborkit.WithBackgroundLimit(1))
		var job sync.WaitGroup
		job.Go(func() {
			for _, content := range []string{"first", "x"} {
				if _, err := client.Call(harborkit.ContextWithPriority(t.Context(), harborkit.Background), echoOf(text(content))); err != nil {
					t.Error(err)
				}
			}
		})
		synctest.Wait()
		began := time.Now()
		echo(t, client, "x")
		if time.Since(began) != 0 {
			t.Errorf("it took %v", time.Since(began))
		}
		job.Wait()
		wantRequests(t, server, 2)
	})
}
