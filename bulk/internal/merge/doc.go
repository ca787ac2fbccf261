// Package merge decides what a sync writes, and whether each write arrived. It makes no
// request and reads no file: package engine does that, and tells it what it saw.
//
// A sync compares three things, field by field and at any depth: a row, the server's
// record, and the base, which remembers what both were when they last agreed. It writes
// only where the base shows that the user had the value which is replaced. In any doubt the
// row is a conflict.
//
// A [Collection] holds all that is known at one path. The engine takes it through these steps:
//
//	SetBase, Take (a listing)  ->  Plan.Add  ->  Recheck and Write each change  ->  Settle  ->  Section
//
// [Plan.Add] and [Settle] never guess about a record that they have not seen. They ask for a
// reading of it, and are called again. A killed run is finished by the same steps, as its
// writes are pending in the history.
//
// The files, in the order of those steps:
//
//	table.go, rules.go                           the rows, and how a route's records are read and compared
//	collection.go, listing.go                    the records and how they were read
//	section.go, entry.go                         the base
//	match.go, keys.go                            which record a row stands for
//	older.go                                     whether the file is an older copy
//	compare.go, suspect.go                       who has changed each field
//	plan.go, change.go                           what to do about it
//	undo.go, rewind.go, restore.go               which writes an undo reverses, to what record, and to what base
//	write.go, settle.go, verify.go, created.go   what was sent, and whether it arrived
//	secret.go                                    which of those values are stored only as a hash
package merge
