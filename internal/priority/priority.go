// Package priority keeps a call's priority in a context, so that a job can tell
// whether its caller has named one.
package priority

import "context"

type key struct{}

// With returns a context that names a priority.
func With(ctx context.Context, background bool) context.Context {
	return context.WithValue(ctx, key{}, background)
}

// IsBackground reports whether ctx names the background priority.
func IsBackground(ctx context.Context) bool { return ctx.Value(key{}) == true }

// BackgroundByDefault returns a context whose priority is background, unless ctx names one.
func BackgroundByDefault(ctx context.Context) context.Context {
	return With(ctx, ctx.Value(key{}) != false)
}
