package freefiletools_test

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/freefiletools"
)

// A user uploads files one at a time, at regular times.
type user struct {
	first, every time.Duration // the first is counted from the job's start
	cancels      bool          // gives up after 30 s by cancelling, and so has no deadline
}

func (u user) upload(ctx context.Context, client *freefiletools.Client) error {
	var cancel context.CancelFunc
	if u.cancels {
		ctx, cancel = context.WithCancel(ctx)
		defer time.AfterFunc(30*time.Second, cancel).Stop()
	} else {
		ctx, cancel = context.WithTimeout(ctx, 30*time.Second)
	}
	defer cancel()
	_, err := client.Call(ctx, echoOf(text("a user's file")))
	return err
}

// uploadUntil uploads until done is closed, and returns the times of the uploads that failed.
func (u user) uploadUntil(ctx context.Context, client *freefiletools.Client, done <-chan struct{}) (failed []time.Duration) {
	start := time.Now()
	for at := u.first; ; at += u.every {
		select {
		case <-done:
			return failed
		case <-time.After(time.Until(start.Add(at))):
		}
		if err := u.upload(ctx, client); err != nil {
			failed = append(failed, at)
		}
	}
}

// startJob starts n uploads of two seconds each, and returns a channel that is closed when they end.
func startJob(t *testing.T, server *fake.FreeFileTools, client *freefiletools.Client, n int) <-chan struct{} {
	server.Inject(fake.Fault{Delay: 2 * time.Second, Times: 1 << 30})
	numbers := func(yield func(int, error) bool) {
		for i := range n {
			if !yield(i, nil) {
				return
			}
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		report, err := bulk.Run(t.Context(), numbers, bulk.Job[int]{
			Client: client, Total: n,
			Describe: func(i int) bulk.Item { return bulk.Item{Key: strconv.Itoa(i), Repeatable: true} },
			Do: func(ctx context.Context, i int) error {
				_, err := client.Call(ctx, echoOf(text(strconv.Itoa(i))))
				return err
			},
		})
		if err != nil || report.Done != n {
			t.Errorf("the job ended with %v, %v", report, err)
		}
	}()
	return done
}

func TestAJobMakesRoomForUsersWhoseUploadsFailed(t *testing.T) {
	const minute = time.Minute
	for name, u := range map[string]user{
		"every 10 minutes":                      {first: 10 * minute, every: 10 * minute},
		"just after the job's slots come back":  {first: 11 * minute, every: 10 * minute},
		"just before the job's slots come back": {first: 9 * minute, every: 10 * minute},
		"every 4 minutes":                       {first: 5 * minute, every: 4 * minute},
		"every 25 minutes":                      {first: 20 * minute, every: 25 * minute},
		"who cancel":                            {first: 11 * minute, every: 10 * minute, cancels: true},
	} {
		bubble(t, name, func(t *testing.T) {
			client, server := connect(t, freefiletools.Config{})
			start := time.Now()
			done := startJob(t, server, client, 200)
			failed := u.uploadUntil(t.Context(), client, done)
			t.Logf("the job took %v, and uploads failed at %v", time.Since(start), failed)
			if len(failed) == 0 || slices.Max(failed) > time.Hour {
				t.Errorf("uploads failed at %v, want some in the first hour and none later", failed)
			}
			if refused := server.Stats().RateLimited; refused > 0 {
				t.Errorf("got %d 429s", refused)
			}
		})
	}
}

func TestAJobKeepsRoomForAnHourAndAtMostHalf(t *testing.T) {
	for name, tc := range map[string]struct{ failures, want int }{
		"nobody came":                   {0, 50},
		"three uploads failed":          {3, 44},
		"one was tried again and again": {500, 25},
	} {
		bubble(t, name, func(t *testing.T) {
			client, server := connect(t, freefiletools.Config{})
			done := startJob(t, server, client, 200)
			time.Sleep(50 * time.Minute)
			for range tc.failures {
				wantError(t, user{}.upload(t.Context(), client), harborkit.ErrWaitTooLong)
			}
			time.Sleep(15 * time.Minute)
			wantRequests(t, server, 50+tc.want)
			time.Sleep(50 * time.Minute)
			wantRequests(t, server, 100) // The failures are an hour old, so it has taken the rest.
			<-done
		})
	}
}
