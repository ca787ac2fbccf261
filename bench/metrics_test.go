package bench

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

// The recipe of docs/tracing.md. It is tested here because Prometheus must stay out of users' go.mod.

// withMetrics registers a service's metrics. Call it once, and give the option to all that service's clients.
func withMetrics(registry prometheus.Registerer, service string) harborkit.Option {
	metrics := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"service": service}, registry))
	calls := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "harborkit_calls_total", Help: "Calls, by their last status: 0 if there was no response.",
	}, []string{"workspace", "method", "route", "status"})
	waited := metrics.NewHistogram(prometheus.HistogramOpts{
		Name: "harborkit_wait_seconds", Help: "How long a call waited.", Buckets: []float64{0.1, 0.5, 5, 60, 3600},
	})
	left := metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "harborkit_budget_left", Help: "Requests left in the window after the last call.",
	}, []string{"workspace", "bucket"})

	return harborkit.WithHook(func(_ context.Context, e harborkit.Event) {
		if call, ok := e.(harborkit.CallEvent); ok {
			calls.WithLabelValues(call.Workspace, call.Method, call.Route, strconv.Itoa(call.StatusCode)).Inc()
			waited.Observe(call.Waited.Seconds())
			if call.Remaining.Known {
				left.WithLabelValues(call.Workspace, call.Remaining.Bucket).Set(float64(call.Remaining.Left))
			}
		}
	})
}

func TestCallsBecomeMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewPedanticRegistry()
		withMetrics(registry, "freefiletools") // A second service can share the registry.
		metrics := withMetrics(registry, "linkharbor")
		server := fake.NewLinkHarbor(fake.LinkHarborConfig{})
		connect := func(workspace string) *harborkit.LinkHarbor {
			server.AddWorkspace(workspace).AddKey(workspace, "secret")
			key := func(context.Context) (string, string, error) { return workspace, "secret", nil }
			lh, err := harborkit.NewLinkHarborFromFunc(workspace, key, metrics, harborkit.WithJitter(0),
				harborkit.WithBaseURL("https://harbor.invalid"), harbortest.Connect(t, server))
			if err != nil {
				t.Fatal(err)
			}
			return lh
		}
		lh := connect("acme")
		other := connect("zenith")
		server.Inject(fake.Fault{Status: 429, RetryAfter: 3 * time.Second})
		for _, path := range []string{"/v1/pages", "/v1/pages/1", "/v1/pages/2"} {
			_ = lh.Do(t.Context(), "GET", path, nil, nil) // The metrics show how it went.
		}
		_ = other.Do(t.Context(), "GET", "/v1/pages", nil, nil)

		const want = `
# HELP harborkit_budget_left Requests left in the window after the last call.
# TYPE harborkit_budget_left gauge
harborkit_budget_left{bucket="user",service="linkharbor",workspace="acme"} 597
harborkit_budget_left{bucket="user",service="linkharbor",workspace="zenith"} 599
# HELP harborkit_calls_total Calls, by their last status: 0 if there was no response.
# TYPE harborkit_calls_total counter
harborkit_calls_total{method="GET",route="/v1/pages",service="linkharbor",status="200",workspace="acme"} 1
harborkit_calls_total{method="GET",route="/v1/pages",service="linkharbor",status="200",workspace="zenith"} 1
harborkit_calls_total{method="GET",route="/v1/pages/{id}",service="linkharbor",status="404",workspace="acme"} 2
`
		if err := testutil.GatherAndCompare(registry, strings.NewReader(want), "harborkit_budget_left", "harborkit_calls_total"); err != nil {
			t.Error(err)
		}
		families, err := registry.Gather() // Sorted by name, and then by label.
		if err != nil {
			t.Fatal(err)
		}
		if waits := families[2].Metric[1].Histogram; waits.GetSampleCount() != 4 || waits.GetSampleSum() != 3 {
			t.Errorf("the waits are %v, want 3 s over 4 calls", waits)
		}
	})
}
