package ingest

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/route"
)

// A Client sends events to one integration. It is safe for concurrent use.
type Client struct {
	client *harborkit.Client
	path   string
	secret func() string            // a function, so that fmt cannot print it
	sign   func(body []byte) string // nil without a signing key
	order  *cardOrder
}

// New returns a client of an integration. It does no I/O. [harborkit.WithBaseURL]
// replaces the scheme and host of the URL; a path in it goes before the URL's own.
func New(c Config, opts ...harborkit.Option) (*Client, error) {
	switch {
	case strings.TrimSpace(c.URL) == "":
		return nil, errors.New("ingest: the URL is empty")
	case strings.TrimSpace(c.Secret) == "":
		return nil, errors.New("ingest: the secret is empty")
	}
	origin, path, err := splitURL(c.URL)
	if err != nil {
		return nil, fmt.Errorf("ingest: bad URL: %w", err)
	}
	// No rate limit is documented, so there is no window: only a 429 slows calls down.
	client, err := harborkit.NewClient(harborkit.Service{
		Name: "ingest", BaseURL: origin, Credential: harborkit.BearerKey(c.Secret),
	}, opts...)
	if err != nil {
		return nil, err
	}
	return &Client{
		client: client,
		path:   path,
		secret: func() string { return strings.TrimSpace(c.Secret) },
		sign:   signer(strings.TrimSpace(c.SigningKey)),
		order:  newCardOrder(),
	}, nil
}

// NewFromEnv is [New] with the vendor's variables LH_INGEST_URL and
// LH_INGEST_SECRET. An optional signing key is read from LH_INGEST_SIGNING_KEY,
// a name of this package's own.
func NewFromEnv(opts ...harborkit.Option) (*Client, error) {
	for _, name := range []string{"LH_INGEST_URL", "LH_INGEST_SECRET"} {
		if strings.TrimSpace(os.Getenv(name)) == "" {
			return nil, fmt.Errorf("ingest: %s is not set", name)
		}
	}
	return New(Config{
		URL:        os.Getenv("LH_INGEST_URL"),
		Secret:     os.Getenv("LH_INGEST_SECRET"),
		SigningKey: os.Getenv("LH_INGEST_SIGNING_KEY"),
	}, opts...)
}

func splitURL(raw string) (origin, path string, err error) {
	u, err := route.ParseBase(raw)
	if err != nil {
		return "", "", err
	}
	if strings.HasSuffix(strings.TrimSpace(raw), "/v1/ingest/") || strings.Contains(u.Path, "{id}") {
		return "", "", errors.New("it lacks the integration's id; copy the whole URL from the dashboard")
	}
	base := &url.URL{Scheme: u.Scheme, Host: u.Host}
	_, err = route.Resolve(base, u.EscapedPath(), nil) // What would fail every Send fails now.
	return base.String(), u.EscapedPath(), err
}

func signer(key string) func(body []byte) string {
	if key == "" {
		return nil
	}
	return func(body []byte) string {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write(body)
		return "sha256=" + hex.EncodeToString(mac.Sum(nil))
	}
}

// Send posts e to the integration's URL, POST /v1/ingest/{id}, unless
// [Event.Validate] refuses it. Every attempt carries the same event id, so the
// call is repeated after a 429, a 5xx or a lost response. A 401 is final, and a 2xx without
// "ok": true gives [harborkit.ErrBadResponse].
//
// Even with an error, the receipt has the ID of an event that passed the checks.
// Send it again under that ID, and it counts once whether or not it had arrived.
//
// Cards keep the order in which Send was called on this client. Their attempts go
// one at a time. A foreground card passes the [harborkit.Background] ones that
// are waiting. A card that a newer one overtakes, in that way or during a backoff,
// is dropped, and the rest of its event is still sent: see [Receipt.Superseded]. An
// event without a card waits for no other.
//
// The order cannot hold between clients, or if the server applies an attempt after it
// has timed out. Sending a failed event again makes its card the newest, so leave the
// card out if you have sent another since.
func (c *Client) Send(ctx context.Context, e Event) (Receipt, error) {
	if e.ID == "" {
		e.ID = newID(ctx, e.Name)
	}
	receipt, err := c.post(ctx, e)
	if errors.Is(err, errSuperseded) {
		e.State = nil
		if strings.TrimSpace(e.Name) == "" {
			e.Name = defaultName
		}
		receipt, err = c.post(ctx, e)
		receipt.Superseded = true
	}
	return receipt, err
}

// defaultName is what the server calls an event that has only a card.
const defaultName = "state.updated"

// post sends e, which has its id.
func (c *Client) post(ctx context.Context, e Event) (Receipt, error) {
	body, err := e.body()
	if err != nil {
		return Receipt{}, err
	}
	if e.card() != nil {
		ctx = c.order.follow(ctx)
	}
	return c.postBody(ctx, e.ID, body)
}

// postBody sends an encoded event, which has the given id.
func (c *Client) postBody(ctx context.Context, id string, body []byte) (Receipt, error) {
	header := http.Header{"Accept": {"application/json"}}
	if c.sign != nil {
		// The secret alone authenticates, so it is sent too.
		header.Set("X-LinkHarbor-Signature", c.sign(body))
	}
	receipt := Receipt{ID: id}
	req := harborkit.Request{
		Method: http.MethodPost, Path: c.path, Header: header,
		Body:   harborkit.BytesBody("application/json", body),
		Repeat: harborkit.RepeatAlways,
		Decode: func(resp *harborkit.Response) error { return receipt.decode(resp, c.secret()) },
	}
	_, err := c.client.Send(ctx, req)
	return receipt, err
}

// idLength is the length of an id that Send makes.
const idLength = 32

func newID(ctx context.Context, name string) string {
	if id, ok := callctx.NextID(ctx, name); ok {
		return id
	}
	return randomID()
}

func randomID() string {
	var random [idLength / 2]byte
	rand.Read(random[:])
	return hex.EncodeToString(random[:])
}

// Identity is a digest of the integration's URL, for telling whose work a journal
// records. It stays the same when a secret is replaced, and in every release.
func (c *Client) Identity() string {
	sum := sha256.Sum256([]byte(c.url()))
	return hex.EncodeToString(sum[:16])
}

// Estimate returns how long the given number of further events would be held up.
// No rate limit is documented, so that is zero except during a 429's pause.
func (c *Client) Estimate(ctx context.Context, calls int) time.Duration {
	return c.client.Estimate(ctx, calls)
}

// AwaitPermit waits until an event could go at once. See [harborkit.Client.AwaitPermit].
func (c *Client) AwaitPermit(ctx context.Context) (_ context.Context, release func(), err error) {
	return c.client.AwaitPermit(ctx)
}

// Close closes idle connections, as [harborkit.Client.Close] does. It is
// optional, and the client remains usable.
func (c *Client) Close() { c.client.Close() }

// String names the integration.
func (c *Client) String() string { return "ingest client of " + c.url() }

func (c *Client) url() string { return c.client.BaseURL() + c.path }
