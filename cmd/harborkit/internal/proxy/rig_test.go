package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

// A rig is a server in front of both fakes, all in memory and in virtual time.
type rig struct {
	*testing.T
	*Server
	harbor  *fake.LinkHarbor
	files   *fake.FreeFileTools
	records *fake.Collection
	pipes   pipes
	client  *http.Client

	stop   func() // as a first Ctrl-C does
	cutOff func() // as a second does
	served func() error
}

// A setup is what a test changes in its rig.
type setup struct {
	Config
	options []harborkit.Option
}

func withRig(t *testing.T, name string, s setup, test func(*rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{T: t, pipes: pipes{make(chan net.Conn), make(chan struct{})}}
			s.LinkHarbor, r.harbor = harbortest.LinkHarbor(t, s.options...)
			s.FreeFileTools, r.files = harbortest.FreeFileTools(t, s.options...)
			r.records = r.harbor.Collection("/records")
			r.files.Handle("/api/tool", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			r.Server = &Server{New(netip.MustParseAddrPort("127.0.0.1:8787"), s.Config), r.pipes}
			r.client = &http.Client{
				Transport:     &http.Transport{DialContext: r.pipes.dial, DisableCompression: true},
				CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			}
			ctx, cancel := context.WithCancel(t.Context())
			stop := make(chan struct{})
			served := make(chan error, 1)
			r.stop = func() { close(stop) }
			r.cutOff = cancel
			r.served = sync.OnceValue(func() error { return <-served })
			go func() { served <- r.Serve(ctx, stop) }()

			test(r)

			cancel()
			_ = r.served()
			time.Sleep(time.Second) // net/http lingers on a connection with an unread body.
			r.equal("the bytes still held", r.held.total(), 0)
		})
	})
}

// pipes is a listener in memory.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.conns <- far:
		return near, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p pipes) Close() error   { close(p.closed); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

// A reply is what a caller got. Its status is 0 if that was nothing.
type reply struct {
	r      *rig
	status int
	header http.Header
	text   string
	body
}

// request makes one from a line such as "GET /v1/pages", with the local token
// and then headers given as name, value, name, value... An empty value removes one.
func (r *rig) request(line, content string, headers ...string) *http.Request {
	method, target, _ := strings.Cut(line, " ")
	req, err := http.NewRequestWithContext(r.Context(), method, r.URL(), strings.NewReader(content))
	r.must(err)
	req.URL.Opaque = "//" + req.Host + target // As it is written.
	req.Header.Set("Authorization", "Bearer "+r.token)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
		if pair[1] == "" {
			req.Header.Del(pair[0])
		}
	}
	return req
}

func (r *rig) do(req *http.Request) reply {
	resp, err := r.client.Do(req)
	if err != nil {
		return reply{r: r, text: err.Error()}
	}
	defer resp.Body.Close() //nolint:errcheck // It is only read.
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return reply{r: r, text: err.Error()}
	}
	got := reply{r: r, status: resp.StatusCode, header: resp.Header, text: string(data)}
	_ = json.Unmarshal(data, &got.body)
	return got
}

func (r *rig) call(line, content string, headers ...string) reply {
	return r.do(r.request(line, content, headers...))
}

func (r *rig) useTool() reply {
	return r.call("POST /api/tool", "", "Authorization", "", "X-Api-Key", r.Variables()["FFT_API_KEY"])
}

// start sends req, and returns once it has its response or waits.
func (r *rig) start(req *http.Request) <-chan reply {
	replies := make(chan reply, 1)
	go func() { replies <- r.do(req) }()
	synctest.Wait()
	return replies
}

// raw opens a connection and writes text to it.
func (r *rig) raw(text string) net.Conn {
	conn, err := r.pipes.dial(r.Context(), "", "")
	r.must(err)
	r.Cleanup(func() { _ = conn.Close() })
	go fmt.Fprint(conn, text)
	synctest.Wait()
	return conn
}

// head is the start of a request with the local token.
func (r *rig) head(line string) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: %v\r\nAuthorization: Bearer %s\r\n", line, r.addr, r.token)
}

// exhaust spends the minute, lets the proxy learn that, and returns the requests so far.
func (r *rig) exhaust() int {
	r.harbor.Spend(599)
	r.call("GET /v1/pages", "").is(200, "")
	return r.requests()
}

func (r *rig) requests() int { return r.harbor.Stats().Requests + r.files.Stats().Requests }

func (got reply) is(status int, code string) reply {
	got.r.Helper()
	if got.status != status || got.Error != code {
		got.r.Errorf("got %d %.300s, want %d %s", got.status, got.text, status, code)
	}
	return got
}

// equal compares two values as they print.
func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s = %v, want %v", what, got, want)
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
