package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-resty/resty/v2"
	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/internal/testing/load"
)

// Each peer obeys Retry-After, has retries to spare, and sends a cached token.
const peerRetries = 100

func newRetryable(hc *http.Client) *retryablehttp.Client {
	c := retryablehttp.NewClient()
	c.HTTPClient = hc
	c.Logger = nil
	c.RetryMax = peerRetries
	return c
}

func newResty(hc *http.Client) *resty.Client {
	return resty.NewWithClient(hc).
		SetDisableWarn(true).
		SetRetryCount(peerRetries).
		SetRetryMaxWaitTime(2 * time.Hour).
		AddRetryCondition(func(r *resty.Response, err error) bool {
			return err != nil || r.StatusCode() == http.StatusTooManyRequests || r.StatusCode() >= 500
		}).
		SetRetryAfter(func(_ *resty.Client, r *resty.Response) (time.Duration, error) {
			seconds, _ := strconv.Atoi(r.Header().Get("Retry-After")) // Zero asks for resty's own backoff.
			return time.Duration(seconds) * time.Second, nil
		})
}

// A request is what a peer sends for each call of a scenario.
type request struct {
	method, url, contentType string
	body                     []byte
}

func requestOf(s load.Scenario) request {
	if !s.Files {
		return request{method: http.MethodGet, url: load.BaseURL + "/v1/pages"}
	}
	form := "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.txt\"\r\n\r\ntext\r\n--b--\r\n"
	return request{http.MethodPost, load.BaseURL + load.UploadPath, "multipart/form-data; boundary=b", []byte(form)}
}

func retryableCaller(s load.Scenario, hc *http.Client) load.Caller {
	c := newRetryable(authenticated(s, hc))
	r := requestOf(s)
	return func(ctx context.Context) error {
		req, err := retryablehttp.NewRequestWithContext(ctx, r.method, r.url, r.body)
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", r.contentType)
		return fetch(nil, func() (*http.Response, error) { return c.Do(req) })
	}
}

// limitedCaller puts a limiter at the even rate before every attempt. In a
// fleet, each client has its own, as they know nothing of each other.
func limitedCaller(s load.Scenario, hc *http.Client) load.Caller {
	limiter := rate.NewLimiter(rate.Every(time.Minute/600), 1)
	if s.Files {
		limiter.SetLimit(rate.Every(time.Hour / 50))
	}
	return retryableCaller(s, before(hc, func(r *http.Request) error {
		if r.URL.Path == "/v1/token" {
			return nil
		}
		return limiter.Wait(r.Context())
	}))
}

func restyCaller(s load.Scenario, hc *http.Client) load.Caller {
	c := newResty(authenticated(s, hc))
	r := requestOf(s)
	return func(ctx context.Context) error {
		return restyErr(c.R().SetContext(ctx).SetHeader("Content-Type", r.contentType).SetBody(r.body).Execute(r.method, r.url))
	}
}

func restyErr(resp *resty.Response, err error) error {
	if err == nil && !resp.IsSuccess() {
		err = fmt.Errorf("status %d", resp.StatusCode())
	}
	return err
}

// fetch sends a request, fails unless it gets a 200, and decodes the body into out unless that is nil.
func fetch(out any, send func() (*http.Response, error)) error {
	resp, err := send()
	if err != nil {
		return err
	}
	defer resp.Body.Close() //nolint:errcheck // It has been read to its end.
	body, err := io.ReadAll(resp.Body)
	switch {
	case resp.StatusCode != http.StatusOK:
		return fmt.Errorf("status %d", resp.StatusCode)
	case err != nil || out == nil:
		return err
	}
	return json.Unmarshal(body, out)
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// before returns a client that passes a copy of each request to prepare, and then to hc.
func before(hc *http.Client, prepare func(*http.Request) error) *http.Client {
	return &http.Client{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		if err := prepare(r); err != nil {
			return nil, err
		}
		return hc.Transport.RoundTrip(r)
	})}
}

// authenticated gives every attempt the key, or a token that is renewed a minute early.
func authenticated(s load.Scenario, hc *http.Client) *http.Client {
	var (
		lock  = make(chan struct{}, 1) // Waiting for a mutex would stop the virtual clock.
		token string
		renew time.Time
	)
	return before(hc, func(r *http.Request) error {
		if s.Files {
			r.Header.Set("X-Api-Key", fake.APIKey)
			return nil
		}
		lock <- struct{}{}
		defer func() { <-lock }()
		if !time.Now().Before(renew) {
			var response struct {
				Token     string `json:"token"`
				ExpiresIn int    `json:"expires_in"`
			}
			key := fmt.Appendf(nil, `{"key_id":%q,"key_secret":%q}`, fake.KeyID, fake.KeySecret)
			if err := fetch(&response, func() (*http.Response, error) {
				return hc.Post(load.BaseURL+"/v1/token", "application/json", bytes.NewReader(key))
			}); err != nil {
				return err
			}
			token = response.Token
			renew = time.Now().Add(time.Duration(response.ExpiresIn)*time.Second - time.Minute)
		}
		r.Header.Set("Authorization", "Bearer "+token)
		return nil
	})
}
