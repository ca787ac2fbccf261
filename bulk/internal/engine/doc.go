// Package engine does the reading and writing of a sync or an undo. Package merge decides what
// to write, package ledger stores the base and the history, and package bulk runs the writes
// as a job.
//
// A [Session] makes the plan:
//
//	take the turn -> read the base -> list -> settle what a killed run left -> plan, and fetch what that needs
//
// A [Run] applies it in rounds. Each call of [Run.Next] checks the writes of the last round,
// plans again, saves the base, and yields the writes that can go now:
//
//	Next -> Send and Sent, for each task -> Next ...
//
// A write enters the history before it leaves, and an update or a delete leaves only on a
// reading that is under a minute old.
package engine
