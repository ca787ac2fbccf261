package harborkit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/shared"
)

// An Option configures a client. A bad value makes the constructor fail. Of two
// options that set the same thing, the later wins. All three clients take them.
type Option func(*config) error

type config struct {
	baseURL     string
	httpClient  *http.Client
	timeout     time.Duration
	maxResponse int64

	retryConfig
	maxWait time.Duration

	threshold       float64
	thresholdSet    bool
	reserve         int
	backgroundLimit int
	store           Store
	budgetName      string

	logger *slog.Logger
	hooks  []func(context.Context, Event)
	clock  shared.Clock
}

type retryConfig struct {
	maxRetries                         int
	backoffInitial, backoffMax, jitter time.Duration
}

func defaultConfig() config {
	return config{
		timeout:     30 * time.Second,
		maxResponse: 32 << 20,
		retryConfig: retryConfig{maxRetries: 4, backoffInitial: 500 * time.Millisecond, backoffMax: 30 * time.Second, jitter: 2 * time.Second},
		maxWait:     65 * time.Minute,
		threshold:   0.2,
		clock:       shared.SystemClock(),
	}
}

func newConfig(s Service, opts []Option) (config, error) {
	c := defaultConfig()
	c.baseURL = s.BaseURL
	for _, opt := range opts {
		if opt == nil {
			return c, errors.New("an option is nil")
		}
		if err := opt(&c); err != nil {
			return c, err
		}
	}
	if limit := s.Window.limit; limit > 0 && c.reserve >= limit {
		return c, plain.Errorf("%s is %d, which leaves nothing of the limit of %d", plain.Option("WithReserve"), c.reserve, limit)
	}
	return c, nil
}

// option returns an Option that applies set if ok, and otherwise fails with the problem.
func option(ok bool, name plain.Option, problem string, set func(*config)) Option {
	return func(c *config) error {
		if !ok {
			return plain.Errorf("%s: %s", name, problem)
		}
		set(c)
		return nil
	}
}

// WithBaseURL replaces the service's address. It may have a path, which goes
// before every call's. Plain http is allowed only to a loopback address.
func WithBaseURL(url string) Option {
	return option(strings.TrimSpace(url) != "", "WithBaseURL", "the base URL is empty",
		func(c *config) { c.baseURL = url })
}

// WithHTTPClient sends requests through c's Transport, and applies c's Timeout,
// if any, to each attempt. It ignores c's cookie jar and redirect policy, and
// never modifies c.
//
// The client's own transport honours HTTPS_PROXY and NO_PROXY, keeps 100 idle
// connections, pings quiet HTTP/2 ones, and uses a new one after a timeout.
func WithHTTPClient(c *http.Client) Option {
	return option(c != nil, "WithHTTPClient", "the client is nil", func(cfg *config) { cfg.httpClient = c })
}

// WithTimeout sets how long an attempt may go without progress: by default 30 s,
// or 2 minutes in package freefiletools.
// Each 4 KiB sent or received starts the time anew, so a slow transfer is not cut
// off. Waiting for a permit does not count.
func WithTimeout(d time.Duration) Option {
	return option(d > 0, "WithTimeout", fmt.Sprintf("%v is not positive", d), func(c *config) { c.timeout = d })
}

// WithMaxResponseBytes caps the body of a success: 32 MiB by default. A longer
// one gives [ErrBadResponse]. A refusal's body is read up to 1 MiB.
func WithMaxResponseBytes(n int64) Option {
	return option(n > 0, "WithMaxResponseBytes", fmt.Sprintf("%d is not positive", n),
		func(c *config) { c.maxResponse = min(n, 1<<62) })
}

// WithMaxRetries sets how often a call is resent after a 429 and, counted apart,
// after a failure: 4 each by default. While 429s name no wait, any count but 0
// stretches until a whole window has passed.
func WithMaxRetries(n int) Option {
	return option(n >= 0, "WithMaxRetries", fmt.Sprintf("%d is negative", n), func(c *config) { c.maxRetries = n })
}

// WithBackoff sets the first wait after a failure, and the longest: 0.5 s and
// 30 s by default. Waits double, and each is varied by up to half.
func WithBackoff(initial, longest time.Duration) Option {
	return option(0 < initial && initial <= longest,
		"WithBackoff", fmt.Sprintf("want 0 < initial <= longest, got %v and %v", initial, longest),
		func(c *config) {
			c.backoffInitial = initial
			c.backoffMax = longest
		})
}

// WithJitter sets the most that is added at random to a 429's wait: 2 s by
// default. Zero also makes backoff exact, which suits tests.
func WithJitter(d time.Duration) Option {
	return option(d >= 0, "WithJitter", fmt.Sprintf("%v is negative", d), func(c *config) { c.jitter = d })
}

// WithMaxWait sets the longest single wait, for a permit or before a retry: 65
// minutes by default. A call that faces a longer one returns [ErrWaitTooLong] at
// once, with a wait for budget in [APIError.RetryAfter]. Zero never waits for budget.
// Time in the queue behind the client's other calls is not foreseen, and only a
// deadline bounds it. The time for which a job gives way to others does not count.
func WithMaxWait(d time.Duration) Option {
	return option(d >= 0, "WithMaxWait", fmt.Sprintf("%v is negative", d), func(c *config) { c.maxWait = d })
}

// WithSlowdownThreshold sets the share of the budget that is spread over the
// rest of the window instead of being spent at full speed: 0.2 by default.
// 0 bursts until nothing is left; 1 spaces all calls evenly.
//
// By default it spaces out only [Foreground] calls. Once it is set, it spaces out
// [Background] calls too, and a job no longer holds its share back until late in the
// minute. At 0, a job leaves others nothing.
func WithSlowdownThreshold(share float64) Option {
	return option(0 <= share && share <= 1, "WithSlowdownThreshold", fmt.Sprintf("%v is not between 0 and 1", share),
		func(c *config) {
			c.threshold = share
			c.thresholdSet = true
		})
}

// WithReserve leaves n requests of each window unspent, for other programs. It
// must be less than the service's documented limit.
func WithReserve(n int) Option {
	return option(n >= 0, "WithReserve", fmt.Sprintf("%d is negative", n), func(c *config) { c.reserve = n })
}

// WithBackgroundLimit lets [Background] calls take at most n requests of a window,
// those of other clients of the same [Store] included. Use it to leave other programs
// their share of a rolling hour, which has too few requests to learn their rate from.
func WithBackgroundLimit(n int) Option {
	return option(n > 0, "WithBackgroundLimit", fmt.Sprintf("%d is not positive", n), func(c *config) { c.backgroundLimit = n })
}

// WithStore shares the budget, pauses, token and lockout with every client of
// the same store. The token and a lockout go only to clients with the same base URL,
// key id and secret. A call updates the store twice: for its permit, and for its
// response. If the store fails, calls go on with local pacing. If it comes back empty,
// running clients keep their token, and a new one fetches another.
func WithStore(s Store) Option {
	return option(s != nil, "WithStore", "the store is nil", func(c *config) { c.store = s })
}

// WithBudgetName makes clients of one store and base URL share a budget by this
// name instead of by their key: use it for different keys of one workspace.
// They still keep their own tokens. Logs and events carry the name.
func WithBudgetName(name string) Option {
	name = strings.TrimSpace(name)
	return option(name != "", "WithBudgetName", "the name is empty", func(c *config) { c.budgetName = name })
}

// WithLogger logs each [Event]. Without it the client is silent.
func WithLogger(l *slog.Logger) Option {
	return option(l != nil, "WithLogger", "the logger is nil", func(c *config) { c.logger = l })
}

// WithHook passes each [Event] to hook, with the context of the call that caused
// it. The hook runs in that call, so it must be quick and safe for concurrent use.
// Hooks add up, and run in the order given.
func WithHook(hook func(context.Context, Event)) Option {
	return option(hook != nil, "WithHook", "the hook is nil", func(c *config) { c.hooks = append(c.hooks, hook) })
}
