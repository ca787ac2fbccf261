package callctx

import "context"

type priorityKey struct{}

// WithPriority returns a context that names a priority.
func WithPriority(ctx context.Context, background bool) context.Context {
	return context.WithValue(ctx, priorityKey{}, background)
}

// IsBackground reports whether ctx names the background priority.
func IsBackground(ctx context.Context) bool { return ctx.Value(priorityKey{}) == true }

// BackgroundByDefault returns a context whose priority is background, unless ctx names one.
func BackgroundByDefault(ctx context.Context) context.Context {
	return WithPriority(ctx, ctx.Value(priorityKey{}) != false)
}
