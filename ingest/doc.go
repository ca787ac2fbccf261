// Package ingest sends events to a LinkHarbor integration. An event can replace
// the live card on a page, and can trigger the push rules set in the dashboard.
//
// Make a client with [New] or [NewFromEnv], and pass an [Event] to [Client.Send].
// A card is a [GameServer] or a [Status]. [ParseEvent] reads an event written in
// the vendor's JSON. To keep a card up to date without waiting for the server, use
// a [Publisher].
//
// Every event is sent with an id, by which the server knows a repeat, so a retry
// never pushes twice, and a retried card never overwrites a newer one of the same
// client. The documented limits are checked before sending; to have a card cut
// down instead of refused, use [GameServer.Fit] or [Status.Fit].
//
// Options, retries and errors are those of package [harborkit].
package ingest
