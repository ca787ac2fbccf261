package bench

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

// tracedClient is the recipe of docs/tracing.md. It is tested here because
// OpenTelemetry, like the peers, must stay out of users' go.mod.
func tracedClient() (*harborkit.LinkHarbor, error) {
	traced := &http.Client{Transport: otelhttp.NewTransport(http.DefaultTransport)}
	noteWaits := func(ctx context.Context, e harborkit.Event) {
		if wait, ok := e.(harborkit.WaitEvent); ok {
			trace.SpanFromContext(ctx).AddEvent("wait", trace.WithAttributes(
				attribute.String("reason", string(wait.Reason)),
				attribute.Float64("seconds", wait.Duration.Seconds()),
			))
		}
	}
	return harborkit.NewLinkHarborFromEnv(harborkit.WithHTTPClient(traced), harborkit.WithHook(noteWaits))
}

func TestEachAttemptIsASpanAndEachWaitAnEvent(t *testing.T) {
	harbor := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	harbor.Inject(fake.Fault{Status: http.StatusServiceUnavailable, RetryAfter: time.Second})
	server := httptest.NewServer(harbor)
	defer server.Close()
	t.Setenv("LH_BASE_URL", server.URL)
	t.Setenv("LH_KEY_ID", fake.KeyID)
	t.Setenv("LH_KEY_SECRET", fake.KeySecret)
	spans := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))

	lh, err := tracedClient()
	if err != nil {
		t.Fatal(err)
	}
	ctx, job := otel.Tracer("test").Start(t.Context(), "job")
	if _, err := lh.Pages.List(ctx); err != nil {
		t.Fatal(err)
	}
	job.End()

	var got []string
	for _, span := range spans.Ended() {
		if span.SpanContext().TraceID() == job.SpanContext().TraceID() {
			got = append(got, span.Name())
		}
		for _, event := range span.Events() {
			got = append(got, event.Name)
		}
	}
	if want := []string{"POST", "GET", "GET", "job", "wait"}; !slices.Equal(got, want) {
		t.Errorf("the trace has %q, want %q", got, want)
	}
}
