//go:build realtime

package redis_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/load"
	"github.com/harborkit/harborkit/internal/testing/memnet"
	"github.com/harborkit/harborkit/internal/testing/redistest"
)

// relay returns an address on loopback that leads to target, with a delay each way.
func relay(t *testing.T, target string, delay time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	context.AfterFunc(t.Context(), func() { _ = listener.Close() })
	pass := func(from, to net.Conn) {
		defer to.Close() //nolint:errcheck // It only ends the other direction.
		for buf := make([]byte, 64<<10); ; {
			n, err := from.Read(buf)
			time.Sleep(delay)
			if _, werr := to.Write(buf[:n]); err != nil || werr != nil {
				return
			}
		}
	}
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				t.Error(err)
				return
			}
			running.Go(func() { pass(near, far) })
			running.Go(func() { pass(far, near) })
		}
	})
	return listener.Addr().String()
}

// With an update for each permit and each response, the last of these calls would miss its deadline.
func TestACrowdIsServedTogetherByAFarRedis(t *testing.T) {
	for _, roundTrip := range []time.Duration{5 * time.Millisecond, 20 * time.Millisecond} {
		t.Run(fmt.Sprint(roundTrip), func(t *testing.T) {
			client := goredis.NewClient(&goredis.Options{Addr: relay(t, redistest.Start(t).Addr(), roundTrip/2)})
			defer client.Close() //nolint:errcheck // The test is over.
			service := fake.NewLinkHarbor(fake.LinkHarborConfig{})
			service.SetSkew(time.Until(time.Now().Truncate(time.Minute))) // A minute has just begun.
			records := service.Collection("/records")
			network := load.Delay(memnet.Direct(service), 40*time.Millisecond, 120*time.Millisecond, 1)
			lh, err := harborkit.NewLinkHarbor(fake.KeyID, fake.KeySecret, harborkit.WithStore(open(t, client)),
				harborkit.WithHTTPClient(&http.Client{Transport: network}))
			must(t, err)

			var calls sync.WaitGroup
			began := time.Now()
			for range 100 {
				calls.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
					defer cancel()
					if err := lh.Do(ctx, http.MethodPost, "/records", struct{}{}, nil); err != nil {
						t.Error(err)
					}
				})
			}
			calls.Wait()
			t.Logf("%d records in %v", len(records.Records()), time.Since(began).Round(time.Millisecond))
		})
	}
}
