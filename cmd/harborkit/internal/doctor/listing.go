package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/callctx"
	"github.com/harborkit/harborkit/internal/listing"
	"github.com/harborkit/harborkit/internal/probe"
)

// maxResponses is how far a listing is read with each paging that is tried.
const maxResponses = 4

// A reading is what was learned of a listing.
type reading struct {
	fits    bool
	paging  paging
	items   []json.RawMessage
	saw     string
	refused bool // by a 403, which shows nothing of its shape
	hasMore bool // the first response says so, beyond doubt
}

func examinePages(ctx context.Context, r *Report, c harborkit.Doer, first sample) error {
	a := assumption{"listing", `GET /v1/pages gives a list under "items", whole or with next links`}
	found, err := read(ctx, c, first)
	switch {
	case err != nil:
		return err
	case found.refused:
		r.add(a.skipped(found.saw))
	case !found.fits:
		r.add(a.mismatch(found.saw, `Pages.List and "harborkit pages" fail.`))
	case found.paging != paging{}:
		r.add(a.mismatch(found.saw, fmt.Sprintf(`Pages.List fails. Use Pages.All with %s, or "harborkit pages %s".`,
			found.paging.literal(), shellWords(found.paging.flags()))))
	default:
		r.add(a.ok(found.saw))
	}
	return nil
}

func examinePath(ctx context.Context, r *Report, c harborkit.Doer, first sample) error {
	a := assumption{"your listing", "a list, whole or with a way to its next page"}
	found, err := read(ctx, c, first)
	switch {
	case err != nil:
		return err
	case found.refused:
		r.add(a.mismatch(found.saw, "This key cannot list or sync it. Check the key's scopes, and the workspace's plan."))
	case first.err != nil:
		r.add(a.mismatch(found.saw, "It cannot be listed or synced. Take the path from the vendor's reference."))
	case !found.fits && found.hasMore:
		r.add(a.mismatch(found.saw, "It cannot be listed or synced as it is. Take its paging from the vendor's reference."))
	case !found.fits:
		r.add(a.mismatch(found.saw, "It cannot be listed or synced as it is. Take the path and its paging from the vendor's "+
			"reference, or use --unpaged if one response is all."))
	default:
		r.add(a.ok(found.saw))
		r.Settings = newSettings(first.path, found)
	}
	return nil
}

// read tries the pagings that a listing's first response suggests, until one gets past that response.
func read(ctx context.Context, c harborkit.Doer, first sample) (reading, error) {
	if first.err != nil {
		return reading{saw: describe(first.err), refused: first.StatusCode == http.StatusForbidden}, nil //nolint:nilerr // That is the finding.
	}
	in := findList(first)
	list, fields, err := listing.Split(first.Body, in)
	if err != nil {
		return reading{saw: "no list in the response"}, nil //nolint:nilerr // That is the finding.
	}
	length := len(listing.Items(list, ""))
	signs := listing.ReadSigns(listing.Response{Path: first.path, Header: first.Header, Fields: fields, In: in, Items: length})
	var failure error // of the default paging
	for _, p := range candidates(in, signs) {
		got, err := walk(ctx, c, first.path, p)
		if err == nil && got.unmarked != nil {
			p, got, err = walkUnmarked(ctx, c, first.path, p, got)
		}
		cut := errors.Is(err, errEnough)
		// A parameter that the server does not know may draw any error, even a 5xx.
		wrongPaging := cut || errors.Is(err, harborkit.ErrTruncated) || isFinding(err) || failure != nil && errors.Is(err, harborkit.ErrServer)
		switch {
		case err == nil || cut && len(got.items) > length:
			return reading{fits: true, paging: p, items: got.items, saw: summary(p, signs, len(got.items), got.responses, cut)}, nil
		case !wrongPaging:
			return reading{}, err
		case failure == nil:
			failure = err
		}
	}
	saw := remedy.ReplaceAllString(describe(failure), "") + "; no usual parameter gets further"
	return reading{saw: saw, hasMore: signs.More.Found()}, nil
}

// walkUnmarked asks for a second page of a listing whose one response has no sign either
// way. If that comes, it reads the listing again with the paging that brought it.
func walkUnmarked(ctx context.Context, c harborkit.Doer, route string, p paging, got walked) (paging, walked, error) {
	param, err := probe.Find(ctx, c, route, got.unmarked)
	if err != nil || param == "" {
		return p, got, err
	}
	p = paging{in: p.in, style: byOffset, param: param}
	if param == "page" {
		p.style = byPage
	}
	got, err = walk(ctx, c, route, p)
	return p, got, err
}

// remedy is the end of a listing's error: advice for Go, or a link that may quote a record.
var remedy = regexp.MustCompile(`(; | \().*`)

var errEnough = errors.New("its first responses are empty")

// walked is the start of a listing.
type walked struct {
	items     []json.RawMessage
	responses int
	unmarked  *listing.Unmarked
}

// walk reads the start of a listing.
func walk(ctx context.Context, c harborkit.Doer, route string, p paging) (got walked, _ error) {
	ctx = callctx.WithHooks(ctx, callctx.Hooks{
		Send: func(callctx.Attempt) (func(callctx.Result), error) {
			if got.responses == maxResponses {
				return nil, errEnough
			}
			return func(r callctx.Result) {
				if r.Sent {
					got.responses++
				}
			}, nil
		},
		Listed: func(r listing.Report) { got.unmarked = r.Unmarked },
	})
	for item, err := range harborkit.All[json.RawMessage](ctx, c, route, p.value()) {
		if err != nil {
			return got, err
		}
		got.items = append(got.items, item)
	}
	return got, nil
}

func summary(p paging, s listing.Signs, items, responses int, cut bool) string {
	text := plural(items, "item")
	if cut {
		text = "the first " + text
	}
	if p.in != "" {
		text += fmt.Sprintf(" under %q", p.in)
	}
	switch {
	case responses > 1:
		return text + ", paged by " + p.String()
	case s.Last || s.NoNext || s.Total.Found() || s.Pages.Found():
		return text + " in one response, which has paging fields; check again once there is a second page"
	}
	return text + " in one response, with no sign of paging"
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// findList returns the name of a response's list, or "" if it needs none or has none.
// Of several it takes one with a usual name, and otherwise the longest.
func findList(s sample) (in string) {
	_, _, err := listing.Split(s.Body, "")
	noList, ok := errors.AsType[*listing.NoListError](err)
	if !ok {
		return ""
	}
	route, _, _ := strings.Cut(s.path, "?")
	longest := -1
	for _, name := range noList.Lists {
		if slices.Contains([]string{"items", "data", "results", "records", path.Base(route)}, name[strings.LastIndex(name, ".")+1:]) {
			return name
		}
		list, _, _ := listing.Split(s.Body, name) // One that cannot be named is empty.
		if n := len(listing.Items(list, "")); n > longest {
			in = name
			longest = n
		}
	}
	return in
}

var nextPrefix = regexp.MustCompile(`^(?i:next)[_-]?(.)`)

// candidates returns the pagings worth trying, the default first.
// Assumption: the vendor documents no paging, so these are the names that most APIs use.
func candidates(in string, s listing.Signs) []paging {
	all := []paging{{in: in}}
	add := func(style style, field string, params ...string) {
		for _, param := range params {
			if p := (paging{in, style, field, param}); !slices.Contains(all, p) {
				all = append(all, p)
			}
		}
	}
	for _, sign := range []listing.Sign{s.Next, s.Cursor} {
		if sign.Found() && !sign.Header && !strings.Contains(sign.Name, ":") { // --cursor could not name it.
			name := sign.Name[strings.LastIndex(sign.Name, ".")+1:]
			bare := nextPrefix.ReplaceAllStringFunc(name, func(m string) string { return strings.ToLower(m[len(m)-1:]) })
			add(byCursor, sign.Name, bare, "cursor", "after", name)
			break
		}
	}
	add(byPage, "", "page")
	add(byOffset, "", "offset", "skip")
	if !s.Next.Found() && !s.Cursor.Found() { // A server that gives a position does not need an id.
		add(byLastID, "", "starting_after", "after", "after_id")
	}
	return all
}
