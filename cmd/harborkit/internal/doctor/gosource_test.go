package doctor_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/harborkit/harborkit/cmd/harborkit/internal/doctor"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// listingOf serves records at /links, one to a page, and returns the Go that doctor prints for them.
func listingOf(t *testing.T, records ...string) (server *fake.LinkHarbor, source string) {
	t.Helper()
	server = fake.NewLinkHarbor(fake.LinkHarborConfig{})
	server.Handle("/links", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		at := len(r.URL.Query().Get("cursor"))
		next := "null"
		if at+1 < len(records) {
			next = `"` + strings.Repeat("c", at+1) + `"`
		}
		fmt.Fprintf(w, `{"items": [%s], "next_cursor": %s}`, strings.Join(records[at:min(at+1, len(records))], ""), next)
	}))
	report, err := doctor.Run(t.Context(), doctor.Config{LinkHarbor: harbortest.LinkHarborFor(t, server), Path: "/links"})
	if err != nil || report.Settings == nil {
		t.Fatalf("got %v, and found %s", err, findings(report))
	}
	if strings.Contains(strings.ToLower(report.Settings.Go), "private") {
		t.Errorf("a record's value is in:\n%s", report.Settings.Go)
	}
	return server, report.Settings.Go
}

func TestTheGoStructFitsTheRecords(t *testing.T) {
	_, got := listingOf(t,
		`{"id": 1, "slug": "private-1", "imageUrl": null, "price": 10, "live": true, "created_at": "2030-01-02T03:04:05Z",
		  "owner": {"name": "private", "since": "2030-01-02"}, "tags": [], "blocks": [{"kind": "private", "size": 1}], "notes": null}`,
		`{"id": 2, "slug": "private-2", "imageUrl": "private", "price": 9.5, "live": false, "created_at": "2030-01-02T03:04:05.5+01:00",
		  "owner": {"name": "private", "since": "2030-01-03"}, "tags": ["private"], "blocks": [{"kind": "private"}], "ends_at": "2031-01-01T00:00:00Z"}`,
	)
	want := strings.ReplaceAll(`import (
	"encoding/json"
	"time"

	"github.com/harborkit/harborkit"
)

var recordRoutes = harborkit.Routes{Path: "/links", Key: "slug", Paging: harborkit.ByCursor("next_cursor", "cursor")}

// Record fits the 2 records that doctor read. Others may have more fields, or fractions where these had none.
type Record struct {
	ID        int64                          'json:"id,omitzero"'
	Slug      string                         'json:"slug"'
	ImageURL  harborkit.Opt[string]          'json:"imageUrl,omitzero"'
	Price     float64                        'json:"price"'
	Live      bool                           'json:"live"'
	CreatedAt time.Time                      'json:"created_at,omitzero"'
	Owner     RecordOwner                    'json:"owner"'
	Tags      []string                       'json:"tags"'
	Blocks    []RecordBlocksItem             'json:"blocks"'
	Notes     harborkit.Opt[json.RawMessage] 'json:"notes,omitzero"'
	EndsAt    harborkit.Opt[time.Time]       'json:"ends_at,omitzero"'
}

type RecordOwner struct {
	Name  string 'json:"name"'
	Since string 'json:"since"'
}

type RecordBlocksItem struct {
	Kind string               'json:"kind"'
	Size harborkit.Opt[int64] 'json:"size,omitzero"'
}
`, "'", "`")
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestWithNoObjectsThereAreOnlyRoutes(t *testing.T) {
	for _, records := range [][]string{nil, {`"private"`}} {
		if _, got := listingOf(t, records...); strings.Contains(got, "type ") || !strings.Contains(got, "harborkit.Routes{") {
			t.Errorf("for %q, got:\n%s", records, got)
		}
	}
}

// reader is a program that lists the records with what doctor printed, and prints them again.
const reader = `package main

import (
	"context"
	stdjson "encoding/json"
	"log"
	"os"
)

%s

func main() {
	lh, err := harborkit.NewLinkHarbor(os.Args[1], os.Args[2], harborkit.WithBaseURL(os.Args[3]))
	if err != nil {
		log.Fatal(err)
	}
	records, err := harborkit.NewCollection[Record](lh, recordRoutes).List(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	if err := stdjson.NewEncoder(os.Stdout).Encode(records); err != nil {
		log.Fatal(err)
	}
}
`

func TestTheGoCompilesAndReadsAllOfAnOddListing(t *testing.T) {
	t.Parallel()
	const untaggable = `"": 1, "a,b": 1, "say \"x\"": 1, "` + "`" + `\n\u001b[2J\u202e*/": 1, `
	records := []string{
		`{"id": "private-1", "ID": 1, "Id": 2, "id2": 3, "2fa": true, "type": "private", "-": 1, "_": 2, "$ref": "private", "first name": "private",
		  "名前": "private", "ßeta": 1, "a-b": 1, "a_b": 2, "a": {"b": {"c": 1}}, "aB": {"d": 1}, "huge": 123456789012345678901234567890,
		  "long": 9007199254740993, "exact": 0.12345678901234567890123, "either": 7, "when": "2030-01-02T03:04:05Z", "at": "2030-01-02T03:04:05Z",
		  "by_email": {"private@example.com": {"clicks": 1}}, "by_name": {"private": 1}, "by_id": {"private_1": null}, "empty": {},
		  "grid": [[1, null], []], "maybe": {"x": null}, "deep": ` + strings.Repeat(`{"d":`, 40) + "1" + strings.Repeat("}", 40) + `}`,
		`{"id": "private-2", "long": 0.5, "either": "private", "when": "", "at": "2030-01-02T03:04:05+02:00", "by_name": {"privately": 2}, "maybe": null}`,
	}
	server, source := listingOf(t, "{"+untaggable+records[0][1:], records[1])
	if strings.Count(source, "cannot be named in a tag") != 4 || strings.ContainsAny(source, "\x1b\u202e") {
		t.Errorf("the fields that no struct can hold are not named safely in:\n%s", source)
	}

	file := filepath.Join(t.TempDir(), "main.go")
	if err := os.WriteFile(file, fmt.Appendf(nil, reader, source), 0o600); err != nil {
		t.Fatal(err)
	}
	loopback := httptest.NewServer(server)
	defer loopback.Close()
	printed, err := exec.CommandContext(t.Context(), "go", "run", file, fake.KeyID, fake.KeySecret, loopback.URL).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s\n%s", err, printed, source)
	}
	decode := func(text string) (v any) {
		if err := strictjson.Decode([]byte(text), &v); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
		return v
	}
	if want := "[" + strings.Join(records, ",") + "]"; !reflect.DeepEqual(decode(string(printed)), decode(want)) {
		t.Errorf("read %s\nwith:\n%s", printed, source)
	}
}
