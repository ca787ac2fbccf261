// Package probe finds out whether a route is paged although its response shows no sign
// of that. It asks for a second page by the usual parameters, in four requests at most.
package probe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
)

// Assumption: the vendor documents no paging, so these are the names that most APIs use.
const pageParam = "page"

var offsetParams = []string{"offset", "skip"}

// Check fails with [harborkit.ErrTruncated] if the listing that r describes was only the
// first page of path. It makes requests only if [Suspect] is true of r.
func Check(ctx context.Context, c harborkit.Doer, path string, r listing.Report, opts ...harborkit.CallOption) error {
	if !Suspect(r) {
		return nil
	}
	param, err := Find(ctx, c, path, r.Unmarked, opts...)
	if err != nil || param == "" {
		return err
	}
	remedy := fmt.Sprintf("ByOffset(%q)", param)
	if param == pageParam {
		remedy = fmt.Sprintf("ByPage(%q)", param)
	}
	return plain.Errorf("GET %s: %w after %d items: the response shows no paging, but the parameter %q brings more; read it with %s",
		plain.Short(route.WithoutQuery(path), 300), harborkit.ErrTruncated, len(r.Unmarked.Items), param, plain.Option(remedy))
}

// Suspect reports whether a listing was one response, with no sign either way, of a usual page size.
func Suspect(r listing.Report) bool {
	if r.Unmarked == nil {
		return false
	}
	size := len(r.Unmarked.Items)
	return slices.Contains([]int{10, 15, 20, 25, 30, 40}, size) || size > 0 && size%50 == 0
}

// Find returns the parameter that brings a page after first, or "" if none does. That
// is "page" for a page number, and any other name for an offset. A refusal shows
// nothing, so it is no error. An outage is one.
func Find(ctx context.Context, c harborkit.Doer, path string, first *listing.Unmarked, opts ...harborkit.CallOption) (string, error) {
	if len(first.Items) == 0 {
		return "", nil
	}
	p := prober{c, path, opts, first}
	got, err := p.ask(ctx, pageParam, 2)
	if got == pastTheEnd { // A server that counts from 0 has its second page at 1.
		got, err = p.ask(ctx, pageParam, 1)
	}
	if err != nil {
		return "", err
	}
	if got == more {
		return pageParam, nil
	}
	for _, param := range offsetParams {
		got, err := p.ask(ctx, param, len(first.Items))
		if err != nil {
			return "", err
		}
		if got == more {
			return param, nil
		}
	}
	return "", nil
}

type prober struct {
	client harborkit.Doer
	path   string
	opts   []harborkit.CallOption
	first  *listing.Unmarked
}

// An answer is what one request has shown.
type answer int

const (
	nothing    answer = iota // the parameter was ignored or refused
	pastTheEnd               // there is no such page
	more
)

// ask requests the listing with one more parameter.
func (p prober) ask(ctx context.Context, param string, value int) (answer, error) {
	_, query, _ := strings.Cut(p.path, "?")
	if given, _ := url.ParseQuery(query); given.Has(param) { // The caller has chosen its value.
		return nothing, nil
	}
	var body json.RawMessage
	position := harborkit.Query(url.Values{param: {strconv.Itoa(value)}})
	err := p.client.Do(withoutRetryOf500(ctx), http.MethodGet, p.path, nil, &body, append(slices.Clip(p.opts), position)...)
	switch {
	case errors.Is(err, harborkit.ErrNotFound):
		return pastTheEnd, nil
	case isRefusal(err):
		return nothing, nil
	case err != nil:
		return nothing, fmt.Errorf("checking for a second page: %w", err)
	}
	return p.compare(body), nil
}

// compare tells a second page from the first one over again, which may have gained a record meanwhile.
func (p prober) compare(body json.RawMessage) answer {
	list, _, _ := listing.Split(body, p.first.In) // Without a list it has no items.
	items := listing.Items(list, p.first.IDField)
	if len(items) == 0 {
		return pastTheEnd
	}
	known := map[uint64]bool{}
	for _, item := range p.first.Items {
		known[item.Key] = true
	}
	again := 0
	for _, item := range items {
		if known[item.Key] {
			again++
		}
	}
	// A second page has something new, and repeats less than half of the first.
	if again < len(items) && 2*again < len(p.first.Items) {
		return more
	}
	return nothing
}

var errGot500 = errors.New("not sent again after a 500")

// withoutRetryOf500 returns a context whose call ends at a 500, which is how some
// servers answer a parameter that they do not know.
func withoutRetryOf500(ctx context.Context) context.Context {
	status := 0
	return callctx.WithHooks(ctx, callctx.Hooks{Send: func(callctx.Attempt) (func(callctx.Result), error) {
		if status == http.StatusInternalServerError {
			return nil, errGot500
		}
		return func(r callctx.Result) { status = r.Status }, nil
	}})
}

// isRefusal reports whether err may be the server's answer to the parameter itself.
func isRefusal(err error) bool {
	api, ok := errors.AsType[*harborkit.APIError](err)
	if !ok || errors.Is(err, harborkit.ErrNoToken) || errors.Is(err, harborkit.ErrNetwork) || errors.Is(err, harborkit.ErrKeyLocked) {
		return false
	}
	switch api.StatusCode {
	case 0, http.StatusUnauthorized, http.StatusTooManyRequests:
		return false
	}
	return api.StatusCode <= http.StatusInternalServerError
}
