// Package fake imitates LinkHarbor, its ingest endpoint and FreeFileTools as
// [net/http.Handler] values, for tests and for trying a program without an
// account.
//
// [LinkHarbor], [Ingest] and [FreeFileTools] enforce the credentials, limits
// and budgets that the vendors document. A zero configuration gives the
// documented limits and accepts this package's constants as credentials. Each
// fake can be made to misbehave with a [Fault], have its clock skewed, and be
// asked what it saw ([Call], [Stats]).
//
// To test a whole program, serve a fake with [net/http/httptest.NewServer], and point
// the program at it with LH_BASE_URL, FFT_BASE_URL or LH_INGEST_URL.
//
// The fakes were written from public documents and share no code with the
// clients. Where those documents are silent, a comment starts with
// "Assumption", and an error code that had to be made up starts with "fake_".
// The wording of every message is the fakes' own.
//
// A fake is safe for concurrent use. It runs nothing in the background but a late
// write, and holds no lock while it waits, so it keeps virtual time
// in a [testing/synctest] bubble.
package fake

// The credentials that the fakes accept unless configured otherwise.
const (
	// KeyID and KeySecret are the key of the [LinkHarbor] fake.
	KeyID     = "fake-key-id"
	KeySecret = "fake-key-secret"

	// APIKey is the key of the [FreeFileTools] fake.
	APIKey = "fft_fake_api_key"

	// IngestPath is where the [Ingest] fake listens, and IngestSecret is its secret.
	IngestPath   = "/v1/ingest/fake-integration"
	IngestSecret = "fake0123456789abfake0123456789abfake0123456789abfake0123456789ab"
)
