//go:build realtime

package redis_test

import (
	"context"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/harborkit/harborkit/internal/testing/redistest"
	"github.com/harborkit/harborkit/store/storetest"
)

func TestConformsOnACluster(t *testing.T) {
	ctx := t.Context()
	var nodes []*goredis.Client
	for i := range 2 {
		bus := strconv.Itoa(redistest.FreePort(t))
		server := redistest.Start(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		nodes = append(nodes, server.Client())
		must(t, nodes[i].ClusterAddSlotsRange(ctx, i*8192, i*8192+8191).Err())
		host, port, _ := net.SplitHostPort(server.Addr())
		must(t, nodes[0].Do(ctx, "cluster", "meet", host, port, bus).Err())
	}
	deadline := time.Now().Add(time.Minute)
	for _, node := range nodes {
		for !strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") {
			if time.Now().After(deadline) {
				t.Fatal("the cluster did not form")
			}
			time.Sleep(50 * time.Millisecond)
		}
	}

	// One client knows the cluster. The other takes every key to be on the first node, and is redirected.
	addrs := []string{nodes[0].Options().Addr}
	informed := goredis.NewClusterClient(&goredis.ClusterOptions{Addrs: addrs})
	misled := goredis.NewClusterClient(&goredis.ClusterOptions{
		ClusterSlots: func(context.Context) ([]goredis.ClusterSlot, error) {
			return []goredis.ClusterSlot{{End: 16383, Nodes: []goredis.ClusterNode{{Addr: addrs[0]}}}}, nil
		},
	})
	defer func() { _, _ = informed.Close(), misled.Close() }()
	must(t, storetest.Check(ctx, open(t, informed), open(t, misled)))
	for i, node := range nodes {
		if node.DBSize(ctx).Val() == 0 {
			t.Errorf("node %d was not used", i)
		}
	}
}
