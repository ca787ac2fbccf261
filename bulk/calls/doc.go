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
// which is sent. Changing it back makes it the finished call again, which is not:
// give an id to a PUT whose edit you may undo.
package calls
