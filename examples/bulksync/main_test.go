package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
)

func wantInOrder(t *testing.T, output string, parts ...string) {
	t.Helper()
	rest := output
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, output)
		}
	}
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "records.json")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestSyncsMoreThanAMinuteAllows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, workspace := harbortest.LinkHarbor(t)
		var out strings.Builder
		if err := run(t.Context(), &out, "", client, workspace); err != nil {
			t.Fatal(err)
		}
		wantInOrder(t, out.String(),
			"an illustration", "700 to create", "  full speed", "slowing down", "s to go",
			"a new minute", "700/700 done", "records stored:  700\n", "429s:            0\n", "token exchanges: 1\n")
	})
}

func TestALostCreateIsNotDoubledAndTheNextSyncMerges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, workspace := harbortest.LinkHarbor(t)
		stored := workspace.Collection(route)
		workspace.Inject(fake.Fault{Method: "POST", At: fake.AfterWrite, Status: 502}, fake.Fault{Method: "POST", Status: 502})
		base := filepath.Join(t.TempDir(), "base")
		wanted := madeUpLinks(5)

		var out strings.Builder
		if err := syncRecords(t.Context(), &out, client, base, "slug", wanted); err != nil {
			t.Fatal(err)
		}
		if err := stored.Edit("rec_1", fake.Record{"url": "https://example.com/theirs"}); err != nil {
			t.Fatal(err)
		}
		wanted[4].URL = "https://example.com/ours"
		if err := syncRecords(t.Context(), &out, client, base, "slug", wanted); err != nil {
			t.Fatal(err)
		}
		wantInOrder(t, out.String(), "Result: 5 done", "0 to create, 1 to update", "1 changed by others and kept", "Result: 1 done")
		wantInOrder(t, fmt.Sprintf("%s", stored.Records()), "/theirs", "/ours")
		if n := len(stored.Records()); n != 5 {
			t.Errorf("%d records are stored, want 5", n)
		}
	})
}

const sample = "[{\"id\": 12345678901234567890, \"title\": \"Café ☕\"},\r\n {\"title\": \"no id\"}]\r\n"

func TestSyncsAFileOverLoopback(t *testing.T) {
	if err := runOnLoopback(writeFile(t, sample)); err != nil {
		t.Error(err)
	}
}

func TestAFilesRecordsArriveWhole(t *testing.T) {
	client, workspace := harbortest.LinkHarbor(t)
	if err := run(t.Context(), new(strings.Builder), writeFile(t, sample), client, workspace); err != nil {
		t.Fatal(err)
	}
	stored, err := harborkit.List[json.RawMessage](t.Context(), client, route)
	if err != nil {
		t.Fatal(err)
	}
	const want = `[{"id":12345678901234567890,"title":"Café ☕"} {"id":"record-2","title":"no id"}]`
	if got := fmt.Sprintf("%s", stored.Items); got != want {
		t.Errorf("the server has %s, want %s", got, want)
	}
}

func TestEveryEncodingGivesTheSameRecords(t *testing.T) {
	want, err := parseRecords([]byte(sample))
	if err != nil || len(want) != 2 {
		t.Fatalf("got %v, %v", want, err)
	}
	for name, e := range map[string]encoding.Encoding{
		"UTF-8 with a BOM": unicode.UTF8BOM,
		"UTF-16LE":         unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":         unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		content, err := e.NewEncoder().String(sample)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := loadRecords(writeFile(t, content)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestBadFileIsRefusedBeforeAnyWrite(t *testing.T) {
	for content, want := range map[string]string{
		``:                       "unexpected end",
		`null`:                   "found null",
		`{"id": 1}`:              "expected a JSON array of objects",
		`[{"id": 1}, null]`:      "record 2 is null",
		`[{"id": 1}] [`:          "after top-level value",
		"[{\"id\": \"\xe9\"}]":   "invalid UTF-8",
		`[{"id": ""}]`:           "the key is empty",
		`[{"id": 1}, {"id": 1}]`: `"1" is in row 1 too`,
	} {
		client, workspace := harbortest.LinkHarbor(t)
		err := run(t.Context(), new(strings.Builder), writeFile(t, content), client, workspace)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", content, err, want)
		}
		for _, call := range workspace.Calls() {
			if call.Method == http.MethodPost && call.Path == route {
				t.Errorf("%q: a record was written", content)
			}
		}
	}
}
