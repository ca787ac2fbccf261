// Package harborkit is an unofficial client of LinkHarbor, and the request path
// that its sibling packages share. It aims to use the whole rate-limit budget,
// never to hit the limit, and never to lose work.
//
// Start with [NewLinkHarbor] or [NewLinkHarborFromEnv]. [Pages.All] is typed,
// [All] reads any {"items": [...]} route into your own type, and [Client.Do]
// reaches every other route.
//
// # Tokens, pacing and retries
//
// A client fetches its token on first use and renews it a minute early. Calls go
// at full speed while more than a fifth of the budget is left; the rest is spread
// over the window, less what other programs are seen to spend. A 429 waits as
// long as the server asks, and a 5xx backs off. So a call can block for as long
// as a window lasts: bound it with the context's deadline or [WithMaxWait], and
// it returns [ErrWaitTooLong] at once instead. Use [AtMostOnce] for a write that
// must not be doubled, and [WithStore] to share one budget between processes.
//
// # Errors
//
// Test an error with [errors.Is] and a sentinel such as [ErrRateLimited], or get
// the server's answer with [errors.As] and an [*APIError].
//
// # Seeing what it does
//
// A client is silent unless given [WithLogger] or [WithHook].
//
// # Other packages
//
// freefiletools and ingest are clients of the other services, built on
// [NewClient] and [Client.Send]. bulk runs long jobs that survive a crash. fake
// and harbortest stand in for the services in your tests.
package harborkit
