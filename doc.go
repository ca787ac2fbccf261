// Package harborkit is an unofficial client of LinkHarbor, and the request path
// that its sibling packages share. It aims to use the whole rate-limit budget,
// never to hit the limit, and never to lose work.
//
// Start with [NewLinkHarbor] or [NewLinkHarborFromEnv]. [Pages.All] lists pages,
// a [Collection] reads and writes the records of a route as your own type, and
// [Client.Do] reaches every other route.
//
// # Pacing and retries
//
// [Foreground] calls go at full speed until the budget is low, and are then spread over
// the window. [Background] calls take what others leave, and wait out an outage.
//
// The client counts its own requests. The headers correct that count and overrule the
// documented limit, unless they are missing, impossible or late. A call can block for as long
// as a window lasts: bound it with the context's deadline or [WithMaxWait], and it
// returns [ErrWaitTooLong] at once instead.
//
// [Client.Send] says what is retried. No write is doubled: one that may have been
// applied, and is not safe to repeat, gives [ErrOutcomeUnknown]. [Collection.Create]
// looks for its record instead. Use [WithStore] to share one budget between processes.
//
// # Errors
//
// Test an error with [errors.Is] and a sentinel such as [ErrRateLimited], or get the
// server's response with [errors.As] and an [*APIError]. An error can match several
// sentinels, so test [ErrOutcomeUnknown] first. [RetryAfter] says whether to make the
// same call again later. A write that is safe to repeat and ended in [ErrServer] or
// [ErrNetwork] may have been applied too. A 4xx is taken to have had no effect.
//
// [context.Canceled] and [context.DeadlineExceeded] match only when the caller's
// context ended, never for an attempt's timeout. The last attempt's error is kept
// beside them.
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
