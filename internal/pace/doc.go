// Package pace decides who may send a request, and when.
//
// A caller gets a [Permit] from [Pacer.Acquire], sends one request, and ends the permit with
// [Permit.Report], which takes what the response said. A permit that was not used is ended
// with [Permit.Release].
//
// # Budgets, buckets and windows
//
// A service allows a number of requests in a window of time: that is the budget. It may have
// several budgets, called buckets, which its responses name. There are two kinds of window.
// In a [FixedMinute] the count restarts at each full minute. In a [RollingHour] each request
// holds a slot, which comes back an hour later.
//
// The pacer counts its own requests, and corrects the count from the rate-limit headers.
// What the headers count beyond our own requests was spent by other programs. All times are
// on the server's clock, which is estimated from Date headers.
//
// # Foreground and background
//
// A foreground request is one that somebody waits for. It goes at once until most of the
// budget is spent, and the rest is then spread over what is left of the window.
//
// A background request takes only what others will not need. "Others" here means both our
// own foreground requests and other programs.
//
//   - In a minute, background work leaves others what they are expected to use in the rest of
//     it, going by their rate so far and in recent minutes. Whatever they want, it is
//     guaranteed a tenth of the budget.
//   - A [Job] is background work that knows its speed and its size. If it cannot finish in
//     this minute anyway, it starts as late in the minute as it can while still spending
//     the budget. So a burst of others, which no rate foretells, gets there first.
//   - In an hour, background work keeps slots free for our foreground requests, in
//     proportion to how many there were in the last hour, served or not.
//
// Some finer points, with LinkHarbor's numbers:
//
//   - Even if no others have been seen, 2 requests are left for each second that remains.
//   - A job plans on 50 requests a second at most, so with a whole minute's budget to spend it
//     starts by second 45. One that does not know its size starts late after any minute that was full.
//   - A job with a reserve does not start late, unless its client also makes foreground calls.
//   - Jobs that share neither a client nor a store take each other for others, and get unequal shares.
//   - When other programs hold slots of a full hour, nobody knows when those come back. Background
//     work then sends one request at a time, and obeys its 429.
//
// # Deciding on one request
//
// A request waits for the first of these that applies. [Reason] names the waits.
//
//  1. A 429 has paused the bucket.
//  2. The circuit breaker is open, as the service keeps failing. It lets one probe through at a time.
//  3. A window has only just begun, or a pause has only just ended, and the count is in doubt.
//  4. The budget is spent, or is low and being spread, or what is left is for others.
//  5. The count is out of date, and enough requests are already in flight to fetch a new one.
//     While nothing is known of the count, that is one request.
//
// # The code
//
// There are three layers. A [Pacer] finds a request's bucket. The bucket queues its callers
// by priority, and sleeps until the first may go. The bucket's state does the arithmetic:
// it maps a time and a request to a permit or a wait, and reads no clock and does no I/O
// to do so. The state is stored as JSON, so that processes with one store pace themselves as
// one. The queue is not: each process keeps the order of its own callers.
//
//	pace.go, permit.go, job.go, policy.go   what callers use
//	bucket.go, queue.go, clock.go           waiting, the order of callers, and the server's clock
//	state.go, estimate.go                   the steps above, and forecasts made with them
//	minute.go, hour.go, slots.go            the count of each kind of window
//	background.go, demand.go                what background work leaves for others
//	breaker.go                              outages
package pace
