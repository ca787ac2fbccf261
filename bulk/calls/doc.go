// Package calls reads a file of API calls and runs it as a bulk job. It is what
// the command "harborkit run" does.
//
// The file is JSON Lines, or one JSON array, of objects such as
//
//	{"method": "POST", "path": "/demo/records", "body": {"title": "Shop"}, "id": "shop"}
//
// where body and id are optional. [Read] checks all of it, and [Job] returns the
// job to pass to [bulk.Run].
//
// # Editing a file between runs
//
// A call is known by its id, or else by its method, path and body, but never by
// its place. So fixing, inserting, moving or reformatting a line reruns no other.
// A fixed line is sent even if later calls to its path are done, and those are not
// sent again.
//
// Changing a finished call that has no id, or giving it one, makes it a new call,
// which is sent.
//
// A finished PUT, PATCH or DELETE counts as done only until a different call, which has
// since left the file, has written to its path. So if you change a body from on to off and
// back, each run sends it. The PUTs, PATCHes and DELETEs of that path further down the file
// are then sent again too, to keep their order, unless a DELETE among them still stands.
// A POST is never sent again in this way. So neither is a PUT or a DELETE that could wipe
// out a POST to its path further down the file, nor a DELETE of a path below which a later
// line has written.
//
// A finished POST or PATCH that has an id and is changed is [bulk.Edited]. Any other
// method is sent again.
//
// Spacing, escapes, the order of fields and the spelling of numbers do not count as
// changes. Identical lines are separate calls, known only as the first, the second
// and so on, so removing one stands for removing the last.
//
// # Calls that may have been applied
//
// A POST or PATCH that met a 5xx, a lost response, an HTML page or a kill is
// [bulk.Unknown]. One whose 2xx could not be read, as when it is over 32 MiB, is
// [bulk.Partial]. Neither is sent again: see [Options.Arrived]. Other methods are.
package calls
