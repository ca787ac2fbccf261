package bench

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/go-cleanhttp"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/harborkit/harborkit"
)

// unlimited responds as LinkHarbor would with a budget that never runs low. It does
// less work than the fake, which would flatter every client.
func unlimited(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Path == "/v1/token" {
		_, _ = io.WriteString(w, `{"token":"token","expires_in":900}`)
		return
	}
	w.Header().Set("X-RateLimit-Bucket", "user")
	w.Header().Set("X-RateLimit-Limit", "1000000000")
	w.Header().Set("X-RateLimit-Remaining", "999999999")
	_, _ = io.WriteString(w, `{"items":[{"id":1,"title":"Home"},{"id":2,"title":"Shop"}]}`)
}

type pages struct {
	Items []struct {
		ID    int    `json:"id"`
		Title string `json:"title"`
	} `json:"items"`
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// BenchmarkCall times a small GET and the decoding of its JSON, on loopback.
func BenchmarkCall(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(unlimited))
	defer server.Close()
	ctx := b.Context()
	url := server.URL + "/v1/pages"

	bare := cleanhttp.DefaultPooledClient()
	retryable := newRetryable(cleanhttp.DefaultPooledClient())
	rest := newResty(cleanhttp.DefaultPooledClient()).SetAuthToken("token").SetHeader("Accept", "application/json")
	lh, err := harborkit.NewLinkHarbor("id", "secret", harborkit.WithBaseURL(server.URL))
	check(b, err)

	base, ratios := race(b, func() error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		setHeaders(req.Header)
		return fetch(new(pages), func() (*http.Response, error) { return bare.Do(req) })
	}, map[string]func() error{
		"harborkit": func() error { return lh.Do(ctx, http.MethodGet, "/v1/pages", nil, new(pages)) },
		"go-retryablehttp": func() error {
			req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, url, nil)
			if err != nil {
				return err
			}
			setHeaders(req.Header)
			return fetch(new(pages), func() (*http.Response, error) { return retryable.Do(req) })
		},
		"resty": func() error { return restyErr(rest.R().SetContext(ctx).SetResult(new(pages)).Get(url)) },
	})

	ours := ratios["harborkit"]
	costTable = append(costTable, []string{
		fmt.Sprintf("A small JSON call on loopback, against bare net/http (%v)", base.Round(time.Microsecond)), "1.5x",
		judged(fmt.Sprintf("%.2fx", ours), ours <= 1.5),
		fmt.Sprintf("go-retryablehttp %.2fx, resty %.2fx", ratios["go-retryablehttp"], ratios["resty"]),
	})
}

// setHeaders makes a request the same as harborkit's.
func setHeaders(h http.Header) {
	h.Set("Authorization", "Bearer token")
	h.Set("Accept", "application/json")
}

// race returns the time of a baseline call, and each rival's as a multiple of it.
// All run in short turns of random order, so that a busy moment favours none.
func race(b *testing.B, baseline func() error, rivals map[string]func() error) (time.Duration, map[string]float64) {
	const rounds, callsPerTurn = 100, 500
	type runner struct {
		name  string
		call  func() error
		total time.Duration
	}
	base := &runner{call: baseline}
	runners := []*runner{base}
	for name, call := range rivals {
		runners = append(runners, &runner{name: name, call: call})
	}
	order := slices.Clone(runners)
	for b.Loop() {
		for range rounds {
			rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
			for _, r := range order {
				start := time.Now()
				for range callsPerTurn {
					if err := r.call(); err != nil {
						b.Fatal(err)
					}
				}
				r.total += time.Since(start)
			}
		}
	}
	b.ReportMetric(0, "ns/op") // Hides it: an op is all the rounds.
	ratios := map[string]float64{}
	for _, r := range runners[1:] {
		ratios[r.name] = float64(r.total) / float64(base.total)
		b.ReportMetric(ratios[r.name], r.name+"/baseline")
	}
	return base.total / time.Duration(b.N*rounds*callsPerTurn), ratios
}
