// Package freefiletools is an unofficial client of FreeFileTools, a service that
// processes files and allows a free key 50 requests in a rolling hour.
//
// Make a [Client] with [New] or [NewFromEnv], name a [File], and call
// [Client.CompressImage]. [Client.Call] reaches the vendor's other tools.
//
// # Spending the hour
//
// Calls are paced and retried by package harborkit, whose options and errors
// apply here. Once the hour is spent a call waits, for up to an hour: bound that
// with the context's deadline or [harborkit.WithMaxWait].
//
// A file that is missing, empty or too large is refused without a request. With
// [Config.CacheDir] set, results are kept on disk, and no call is paid for twice.
//
// # The cache
//
// A call is the same if its base URL, route, fields and files' content are, whatever
// the key. [Client.Call] also compares the files' names. Entries do not expire, a
// damaged one is a miss, and the folder may be deleted at any time. Other files in
// it are left alone.
//
// Identical calls on one client make one request, but one whose deadline comes
// before the next permit does not wait for another. Across processes, a waiting call
// looks again just before it sends, and two that send together both pay.
package freefiletools
