// Package proxy lends harborkit's clients to programs in any language. It serves
// the vendors' protocols on loopback, under credentials of its own, and hands each
// request to a client's HTTPClient, which does all the pacing and retrying.
package proxy

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/freefiletools"
	"github.com/harborkit/harborkit/internal/callctx"
)

// Config configures a [Proxy].
type Config struct {
	// The services to serve. One may be nil.
	LinkHarbor    *harborkit.LinkHarbor
	FreeFileTools *freefiletools.Client

	// Repeatable lets a POST or a PATCH be resent after a 5xx or a lost response.
	Repeatable bool
	Priority   harborkit.Priority
	// OnFailure, if set, hears why a caller got a 502 from the proxy itself.
	OnFailure func(message string)
}

// A Proxy is the [http.Handler] of one address. The credential that a request
// carries says which service it is for.
type Proxy struct {
	cfg                       Config
	addr                      netip.AddrPort
	linkHarbor, freeFileTools *service // nil if not served

	keyID, keySecret, token, apiKey string // the local credentials

	held *memory
}

// New returns a proxy for addr, with new local credentials.
func New(addr netip.AddrPort, cfg Config) *Proxy {
	p := &Proxy{
		cfg: cfg, addr: addr, held: newMemory(),
		keyID: "local-" + rand.Text(), keySecret: "local-" + rand.Text(),
		token: "local-" + rand.Text(), apiKey: "fft_local_" + rand.Text(),
	}
	if cfg.LinkHarbor != nil {
		p.linkHarbor = newService(cfg.LinkHarbor, cfg.Repeatable, harborkit.CodeRateLimited)
	}
	if cfg.FreeFileTools != nil {
		p.freeFileTools = newService(cfg.FreeFileTools, cfg.Repeatable, "Rate limit exceeded")
	}
	return p
}

// URL is the local base URL of both services.
func (p *Proxy) URL() string { return "http://" + p.addr.String() }

// Variables returns the environment that points a program at the proxy.
func (p *Proxy) Variables() map[string]string {
	v := map[string]string{}
	if p.linkHarbor != nil {
		v["LH_BASE_URL"] = p.URL()
		v["LH_KEY_ID"] = p.keyID
		v["LH_KEY_SECRET"] = p.keySecret
	}
	if p.freeFileTools != nil {
		v["FFT_BASE_URL"] = p.URL()
		v["FFT_API_KEY"] = p.apiKey
	}
	return v
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s := p.serviceOf(r)
	forToken := isTokenPath(r.URL.Path)
	switch {
	case !p.isOwnHost(r.Host): // As when a web page's name has been pointed at loopback.
		refusal(http.StatusForbidden, "proxy_forbidden", "The Host is not this proxy's. Use "+p.URL()+".").write(w)
	case r.Header["Origin"] != nil:
		refusal(http.StatusForbidden, "proxy_forbidden", "The proxy serves no web page, so it refuses a request with an Origin.").write(w)
	case forToken && r.Method == http.MethodPost && p.linkHarbor != nil:
		p.exchange(r).write(w)
	case s == nil:
		unauthorized.write(w)
	case forToken, !strings.HasPrefix(r.URL.Path, "/"):
		refusal(http.StatusBadRequest, "proxy_bad_request", "The proxy does not forward that path.").write(w)
	default:
		p.forward(w, r, s)
	}
}

func (p *Proxy) isOwnHost(host string) bool {
	u := url.URL{Host: strings.ToLower(host)}
	return (u.Hostname() == p.addr.Addr().String() || u.Hostname() == "localhost") &&
		cmp.Or(u.Port(), "80") == strconv.Itoa(int(p.addr.Port()))
}

// serviceOf returns the service whose local credential r has, or nil. If r has
// both, its path decides.
func (p *Proxy) serviceOf(r *http.Request) *service {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	hasToken := strings.EqualFold(scheme, "Bearer") && same(strings.TrimSpace(token), p.token)
	hasKey := same(r.Header.Get("X-Api-Key"), p.apiKey)
	switch {
	case hasKey && (!hasToken || strings.HasPrefix(r.URL.Path, "/api/")):
		return p.freeFileTools
	case hasToken:
		return p.linkHarbor
	}
	return nil
}

// same compares in constant time.
func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// exchange serves POST /v1/token. The local token in fact lasts as long as the proxy.
func (p *Proxy) exchange(r *http.Request) response {
	var key struct {
		ID     string `json:"key_id"`
		Secret string `json:"key_secret"`
	}
	err := json.NewDecoder(io.LimitReader(r.Body, 4<<10)).Decode(&key)
	if err != nil || !same(key.ID, p.keyID) || !same(key.Secret, p.keySecret) {
		return unauthorized
	}
	return response{status: http.StatusOK, body: body{Token: p.token, ExpiresIn: 15 * 60}}
}

// forward sends a caller's request through the service's client, and passes the response on.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, s *service) {
	rl := &relay{proxy: p, service: s, w: w, host: r.Host, request: claim{memory: p.held}, response: claim{memory: p.held}}
	defer rl.release()
	ctx := harborkit.ContextWithPriority(r.Context(), p.cfg.Priority)
	rl.ctx = callctx.WithHooks(ctx, callctx.Hooks{Send: rl.beforeAttempt, Reserve: rl.response.await})

	w.Header()["Content-Type"] = nil // Or net/http would add one where the service gave none.
	reverse := httputil.ReverseProxy{
		Rewrite:        rl.rewrite,
		Transport:      rl,
		ModifyResponse: rl.prepareResponse,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			rl.release()
			rl.fail(err, r.Body)
		},
	}
	reverse.ServeHTTP(w, r)
}

// Run runs cmd with the proxy's variables in place of the real ones, and passes on
// the signals that did not reach it too. It returns the exit code as a shell reports
// it, or an error if cmd could not be run.
func (p *Proxy) Run(cmd *exec.Cmd, signals <-chan os.Signal) (code int, err error) {
	variables := p.Variables()
	maps.Copy(variables, p.NoProxy())
	cmd.Env = cmd.Environ()
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value) // Of two with one name, os/exec keeps the later.
	}
	others := make(chan os.Signal, len(otherSignals))
	for _, sig := range otherSignals {
		signal.Notify(others, sig)
	}
	defer signal.Stop(others)
	witness := startWitness()
	defer witness.stop()

	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	// Signals are gathered for settleTime from the first, and then those that cmd missed are passed on.
	var received []os.Signal
	var settled <-chan time.Time
	for {
		select {
		case sig := <-signals:
			received = append(received, sig)
		case sig := <-others:
			received = append(received, sig)
		case <-settled:
			for _, sig := range witness.missedBy(cmd.Process, received) {
				_ = cmd.Process.Signal(sig) // It may have just ended.
			}
			received = nil
			settled = nil
		case err := <-ended:
			return exitCode(err)
		}
		if len(received) == 1 {
			settled = time.After(settleTime)
		}
	}
}

// NoProxy returns NO_PROXY and no_proxy with the proxy's address added, so that a
// program does not send its calls to the HTTP proxy of its environment.
func (p *Proxy) NoProxy() map[string]string {
	add := func(list string) string {
		host := p.addr.Addr().String() // Not every client understands a port here.
		// To curl, "*" is a wildcard only when it stands alone.
		if list == "*" || slices.Contains(strings.Split(list, ","), host) {
			return list
		}
		return strings.TrimPrefix(list+","+host, ",")
	}
	// Programs read one name and fall back on the other, so a new one must not hide the old.
	upper := os.Getenv("NO_PROXY")
	lower := os.Getenv("no_proxy")
	return map[string]string{"NO_PROXY": add(cmp.Or(upper, lower)), "no_proxy": add(cmp.Or(lower, upper))}
}

var (
	escape = regexp.MustCompile(`%(25)*[0-9a-fA-F]{2}`)
	// ignorable is what some servers drop from a path: all after "?", "#" or a zero byte, a
	// segment's ";parameters" or ".extension", and space.
	ignorable = regexp.MustCompile(`(?s)[?#\x00].*|(;|\b\.)[^/]*|\s`)
)

// isTokenPath reports whether any server might take the decoded path p for the
// token route, where a caller's failed exchanges would lock the machine's address.
func isTokenPath(p string) bool {
	p = escape.ReplaceAllStringFunc(p, func(e string) string { // It may be decoded again on the way.
		c, _ := url.PathUnescape("%" + e[len(e)-2:]) // The pattern has checked it.
		return c
	})
	p = ignorable.ReplaceAllString(strings.ReplaceAll(p, `\`, "/"), "")
	return strings.HasSuffix(strings.ToLower(path.Clean("/"+p)), "/v1/token")
}
