package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
)

// withTracing is the recipe of docs/tracing.md. It is tested here because
// OpenTelemetry, like the peers, must stay out of users' go.mod.
func withTracing(tracer trace.Tracer) harborkit.Option {
	return harborkit.WithHook(func(ctx context.Context, e harborkit.Event) {
		switch e := e.(type) {
		case harborkit.AttemptEvent:
			_, span := tracer.Start(ctx, e.Method, trace.WithSpanKind(trace.SpanKindClient),
				trace.WithTimestamp(time.Now().Add(-e.Duration)))
			span.SetAttributes(
				attribute.String("http.request.method", e.Method),
				attribute.String("url.path", e.Path),
				attribute.Int("http.request.resend_count", e.Number-1),
				attribute.Int("http.response.status_code", e.StatusCode),
			)
			if e.Err != nil {
				span.SetStatus(codes.Error, "") // The error's text may quote the request.
			}
			span.End()
		case harborkit.WaitEvent:
			trace.SpanFromContext(ctx).AddEvent("wait", trace.WithAttributes(
				attribute.String("reason", string(e.Reason)),
				attribute.Float64("seconds", e.Duration.Seconds()),
			))
		}
	})
}

// traced returns the recipe's client of handler, and what records its spans.
func traced(t *testing.T, handler http.Handler) (*harborkit.LinkHarbor, *tracetest.SpanRecorder) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("LH_BASE_URL", server.URL)
	t.Setenv("LH_KEY_ID", fake.KeyID)
	t.Setenv("LH_KEY_SECRET", fake.KeySecret)
	spans := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
	lh, err := harborkit.NewLinkHarborFromEnv(withTracing(otel.Tracer("harborkit")))
	if err != nil {
		t.Fatal(err)
	}
	return lh, spans
}

func TestEachAttemptIsASpanAndEachWaitAnEvent(t *testing.T) {
	harbor := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	harbor.Inject(fake.Fault{Status: http.StatusServiceUnavailable, RetryAfter: time.Second})
	lh, spans := traced(t, harbor)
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

func TestNoSpanHoldsAQuery(t *testing.T) {
	harbor := fake.NewLinkHarbor(fake.LinkHarborConfig{})
	lh, spans := traced(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/refused": // The service's message quotes the query.
			w.WriteHeader(http.StatusUnprocessableEntity)
			fmt.Fprintf(w, `{"error": "validation_failed", "message": %q}`, r.URL.RawQuery)
		case "/garbled": // So does net/http's error.
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "%s\r\n\r\n", r.URL)
			_ = conn.Close()
		default:
			harbor.ServeHTTP(w, r)
		}
	}))
	const query = "?email=ada@example.com"
	ctx, job := otel.Tracer("test").Start(t.Context(), "job")
	_ = lh.Do(ctx, http.MethodGet, "/v1/pages"+query, nil, nil)
	_ = lh.Do(ctx, http.MethodGet, "/refused"+query, nil, nil)
	_ = lh.Do(ctx, http.MethodPost, "/garbled"+query, nil, nil)
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, lh.BaseURL()+"/v1/pages"+query, nil)
	if resp, err := lh.HTTPClient().Do(req); err == nil {
		_ = resp.Body.Close()
	}
	job.End()

	var failed int
	for _, span := range spans.Ended() {
		exported, err := json.Marshal(tracetest.SpanStubFromReadOnlySpan(span))
		if err != nil || strings.Contains(string(exported), "email") || strings.Contains(string(exported), "example.com") {
			t.Errorf("a span holds the query (%v): %s", err, exported)
		}
		if span.Status().Code == codes.Error {
			failed++
		}
	}
	if n := len(spans.Ended()); n != 6 || failed != 2 {
		t.Errorf("%d of %d spans failed, want 2 of the job, the exchange and 4 attempts", failed, n)
	}
}
