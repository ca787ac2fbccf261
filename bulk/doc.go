// Package bulk runs long jobs that neither lose nor double work, with any of
// harborkit's clients.
//
// [Run] streams items through a function on a few workers. One item's failure
// does not stop the rest, unless they would all fail alike. With [Job.Journal]
// the job survives a crash: running it again skips what is done, retries what
// failed, and reports whatever may have been applied instead of repeating it.
// The journal is a local file, or is kept in a [State] that several machines share.
//
// [Reconcile] plans the writes that bring a collection in line with your records, and keeps
// what others have changed there. It checks its work, [History] lists it, and [Undo] reverses it.
// [Sync] is the lower-level tool, in which the wanted records always win and you make the calls.
// Neither needs a journal, as the listing shows what is done.
//
// # What counts as sent
//
// A job follows the calls made with each item's context. Before a write leaves, the
// journal records the item as sent; a refusal such as a 429 takes that back.
// So an item that was only waiting when the process died simply runs next time.
// Changes made by other means cannot be seen: see [Job.Client].
//
// An item whose write was in flight or awaiting a retry, or that was between two
// writes or had only just finished, is [Unknown]: at most one for each worker.
//
// A POST or a PATCH that meets a 5xx or loses its response leaves its item Unknown,
// as does any other [harborkit.ErrOutcomeUnknown]. A write that is safe to repeat and
// still gets a 5xx after its retries leaves it [Failed], so the next run sends it again.
// The success of a call declared [harborkit.Repeatable], as an upload is, counts as
// no write, unless the process dies.
//
// # Memory
//
// A job does not hold its items, only a digest of each key and the first
// 1,000 failures: see [Report.Failures]. The journal is mapped into memory, so the
// system's cache of it shows in the resident size. A journal in a [State] is read into memory whole.
package bulk
