// Package harbortest gives a test a real client that cannot reach the network.
// Each service has four helpers:
//
//	client, server := harbortest.LinkHarbor(t)    // a new fake, in memory
//	client := harbortest.LinkHarborFor(t, server) // a fake that you made or share
//	client, mock := harbortest.MockLinkHarbor(t)  // httpmock, on a private transport
//	harbortest.ReplayLinkHarbor(t, file, test)    // a cassette, which you record from the real service
//
// A fake enforces the service's rules and remembers what it saw: see package
// [github.com/harborkit/harborkit/fake]. A mock gives only the responses that
// you register, such as [PagesResponder] and [ErrorResponder]. [Connect] wires a
// client that your own code builds.
//
// The helpers share no state, so they suit parallel tests, and they open no
// socket, so in a [testing/synctest] bubble an hour of waiting takes
// milliseconds. Call them inside the bubble, with its t. All that they start has
// stopped when the test ends. A bubble's clock starts at a full minute, on 1 January
// 2000, and a real socket stops it: use no httptest.NewServer or Redis store there.
//
// Outside a bubble, waits are real. Shorten them with [harborkit.WithBackoff] and
// WithJitter(0), or see the first error with WithMaxRetries(0).
//
// A client has the SDK's defaults unless the options say otherwise. The one
// option that is overruled is [harborkit.WithHTTPClient], so that a test can
// pass a program's real options and still stay in memory.
//
// # Mocks
//
// A path registered without a query matches every query. A responder that panics
// fails the test. The responders report no budget: add X-RateLimit-Limit and
// X-RateLimit-Remaining with HeaderSet. A mock has no connection to break, so test
// lost responses, timeouts and cancellation on a fake.
//
// # Cassettes
//
// A cassette is a file in go-vcr's format. A Replay helper writes it when
// HARBORKIT_RECORD is 1, and only then uses the network and your credentials.
// Otherwise it runs the test in a bubble of its own. So call it outside any bubble,
// and call t.Run and t.Parallel before it, not in its function.
//
// A request gets the first unused response that was recorded for its method, path,
// query and body. If there is none, the test fails and shows the nearest. So send
// nothing that is random or depends on the time. Of an uploaded file, the cassette
// keeps the name and a digest.
//
// A cassette keeps no token exchange, request header or cookie. These become REDACTED:
//
//   - The value of a JSON field or a parameter that is named like a secret, such as
//     webhook_secret, passcode, access_code or webhook_url, or that [Cassette.Redact] names.
//     A header with such a name is dropped. A passcode that is a JSON number becomes 0.
//   - The value in an object such as {"name": "Authorization", "value": "..."}.
//   - A URL at any depth of a field such as slack_webhook or webhooks.
//   - A bearer token, Basic credentials and a URL's password.
//   - Those values and your own credentials wherever else they appear, if they have 8 bytes or more.
//
// All other data stays, even a field named only "key". So a recording prints the names of
// the text fields that it kept on standard error. Read that list before you commit the file.
//
// # httpmock.Activate
//
// A client made without these helpers, and without a transport of its own,
// follows [httpmock.Activate], and the responders here work there too. But
// Activate is global, and does nothing if GONOMOCKS is set: the requests then go
// to the real service. The helpers are affected by neither. With Activate, a route
// that has no responder looks like a network failure, and a loopback base URL rules
// out the real service.
package harbortest
