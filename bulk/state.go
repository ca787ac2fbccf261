package bulk

import "github.com/harborkit/harborkit/store"

// A State keeps what jobs and syncs remember: a job's journal, and a sync's base and
// history. It also lets one run at a time have a journal, or sync a path of one workspace.
//
// With no State, all of that is in local files, which need no set-up. A program that has
// no lasting disk, or runs on several machines, uses
// [github.com/harborkit/harborkit/store/postgres] instead. [Job.Journal] and
// [Reconciler.Base] are then names in the State, and any machine can resume or undo what
// another began. Nothing is imported from files.
//
// A State is never bypassed. A write leaves for the service only after the State has
// recorded it, so a run that has lost its turn or its database sends nothing more.
// It holds the items' keys and the synced records, and no credential.
//
// To write one of your own, see [store.State].
type State = store.State
