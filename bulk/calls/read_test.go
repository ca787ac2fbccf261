package calls_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/harborkit/harborkit/bulk/calls"
)

const (
	base = "https://harbor.test"
	get  = `{"method":"GET","path":"/a"}`
	post = `{"method":"POST","path":"/a?q=1","body":{"n":12345678901234567890123, "s":"é☕"},"id":7}`
)

func read(t *testing.T, file string) []calls.Call {
	t.Helper()
	list, err := calls.Read(strings.NewReader(file), base)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := get + "\n" + post + "\n"
	utf16 := func(e unicode.Endianness) string {
		s, _ := unicode.UTF16(e, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		return s
	}
	for name, tc := range map[string]struct {
		file  string
		lines [2]int
	}{
		"clean":            {clean, [2]int{1, 2}},
		"no last newline":  {strings.TrimSpace(clean), [2]int{1, 2}},
		"byte order mark":  {"\ufeff" + clean, [2]int{1, 2}},
		"UTF-16LE":         {utf16(unicode.LittleEndian), [2]int{1, 2}},
		"UTF-16BE":         {utf16(unicode.BigEndian), [2]int{1, 2}},
		"blank lines":      {"\r\n" + get + "\r\n \t\r\n\r\n" + post + "\r\n\r\n", [2]int{2, 5}},
		"lower case":       {strings.NewReplacer("GET", "get", "POST", " Post ").Replace(clean), [2]int{1, 2}},
		"null fields":      {strings.Replace(clean, "}", `,"body":null,"id":null}`, 1), [2]int{1, 2}},
		"id as a string":   {strings.Replace(clean, `"id":7`, `"id":"7"`, 1), [2]int{1, 2}},
		"array on a line":  {"[" + get + "," + post + "]", [2]int{1, 1}},
		"indented array":   {"\ufeff\n[\n  " + get + "\n  ,\n  " + post + "\n]\n", [2]int{3, 5}},
		"indented objects": {strings.ReplaceAll(clean, `,"path"`, ",\n  \"path\""), [2]int{1, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			want := []calls.Call{
				{Key: read(t, get)[0].Key, Line: tc.lines[0], Method: "GET", Path: "/a"},
				{Key: "id:7", ID: "7", Line: tc.lines[1], Method: "POST", Path: "/a?q=1", Body: []byte(`{"n":12345678901234567890123, "s":"é☕"}`)},
			}
			got, err := calls.Read(iotest.OneByteReader(strings.NewReader(tc.file)), base)
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, %v\nwant %+v", got, err, want)
			}
		})
	}
}

func TestNoCallsIsNoError(t *testing.T) {
	for _, file := range []string{"", "\ufeff\r\n", "[]", " [\n]\n"} {
		if list := read(t, file); len(list) != 0 {
			t.Errorf("%q has the calls %v", file, list)
		}
	}
}

var badFiles = []struct{ file, want string }{
	{get + "\n" + `{"method":"GET","path":"/a","bdy":1}`, `line 2: unknown field "bdy"`},
	{`{"Method":"GET","path":"/a"}`, `line 1: unknown field "Method"`},
	{`{"method":"GET","path":"/a","path":"/b"}`, `line 1: "path" is given twice`},
	{`{"path":"/a"}`, `"method" is missing`},
	{`{"method":"GET","path":1}`, `"path" must be a string`},
	{`{"method":"PSOT","path":"/a"}`, `the method "PSOT"`},
	{`{"method":"\u001b[2J","path":"/a"}`, `the method "\x1b[2J"`},
	{`{"method":"GET","path":""}`, "the path is empty"},
	{`{"method":"GET","path":"/a "}`, "ends with a space"},
	{`{"method":"GET","path":"/a/{id}"}`, "placeholder"},
	{`{"method":"GET","path":"/a/../b"}`, `".." segment`},
	{`{"method":"GET","path":"https://other.test/a"}`, "origin"},
	{`{"method":"GET","path":"/` + strings.Repeat("a", 17<<10) + `"}`, "the limit is 16384"},
	{`{"method":"GET","path":"/a","id":[]}`, `"id" must be a string or a number`},
	{`{"method":"GET","path":"/a","id":""}`, `"id" has 0 bytes`},
	{post + "\n\n" + post, `line 3: the id "7" is also on line 1`},
	{get + "\n" + `{"method":"PUT","path":"/a","body":"caf` + "\xe9" + `"}`, "line 2: the text is not UTF-8"},
	{get + "\n42", "line 2: a call must be a JSON object"},
	{get + "\n\n" + `{"method":"GET"` + "\n" + get, "line 3: what begins here is not valid JSON"},
	{get + "\n" + `{"method":"GE`, "line 2: the file ends in the middle of a call"},
	{get + "\n}", "line 2: what begins here is not valid JSON"},
	{"[\n" + get + ",\n{oops}\n]", "line 3: what begins here is not valid JSON"},
	{"[\n" + get + "\n" + get + "\n]", "line 3: "},
	{"[\n" + get + ",\n]", "line 2: what begins here is not valid JSON"},
	{"[\n" + get + "\n", `no closing "]"`},
	{"[" + get + "]\n[" + get + "]", "line 2: more follows the array"},
	{"1\n" + get + "\n2", "line 1: a call must be a JSON object, such as " + `{"method": "GET", "path": "/v1/pages"}` + "\nline 3: "},
	{strings.Repeat("{}\n", 1000), "line 20: \"method\" is missing\nline 21 and those after it were not checked"},
}

func TestBadFilesNameTheLineAndTheCause(t *testing.T) {
	for _, tc := range badFiles {
		list, err := calls.Read(strings.NewReader(tc.file), base)
		if list != nil || err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.80q: got %d calls and %v; want %q", tc.file, len(list), err, tc.want)
		}
	}
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return copy(p, strings.Repeat("a", len(p))), nil
}

func TestTheLimitIsOnACall(t *testing.T) {
	rest := new(endless)
	_, err := calls.Read(io.MultiReader(strings.NewReader(get+"\n"+`{"body":"`), rest), base)
	if want := "line 2: the call is longer than the limit of 4 MiB"; err == nil || err.Error() != want || rest.read > 5<<20 {
		t.Errorf("an endless line gave %v after %d bytes", err, rest.read)
	}

	sized := func(n int) string {
		const frame = `{"method":"PUT","path":"/a","body":""}`
		return strings.Replace(frame, `""`, `"`+strings.Repeat("a", n-len(frame))+`"`, 1)
	}
	if list := read(t, "["+sized(4<<20)+","+sized(1<<17)+"]"); len(list) != 2 {
		t.Errorf("an array longer than the limit has %d calls", len(list))
	}
	if _, err := calls.Read(strings.NewReader(sized(4<<20+1)), base); err == nil {
		t.Error("a call one byte over the limit was accepted")
	}
}

func TestAHugeFileIsRefusedUnread(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "calls.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	if err := file.Truncate(256<<20 + 1); err != nil {
		t.Fatal(err)
	}
	if _, err := calls.Read(file, base); !strings.Contains(fmt.Sprint(err), "the file is longer than the limit of 256 MiB") {
		t.Errorf("got %v", err)
	}
	if err := file.Close(); err != nil {
		t.Error(err)
	}
}

func TestAFailedReadIsNotTheEndOfTheFile(t *testing.T) {
	broken := errors.New("the disk has gone")
	list, err := calls.Read(io.MultiReader(strings.NewReader(get+"\n"), iotest.ErrReader(broken)), base)
	if list != nil || !errors.Is(err, broken) {
		t.Errorf("got %v, %v", list, err)
	}
}

// Journals hold these keys, so they must never change.
func TestKeysAreStable(t *testing.T) {
	var got []string
	for _, c := range read(t, get+get+post+`
		{"method":"POST","path":"/a","body":{"b":[1.50,true,null],"a":"é<"}}
		{"path":"/a","method":"post","body":{ "a": "\u00e9\u003c", "b": [1.50, true, null] }}`) {
		got = append(got, c.Key)
	}
	want := []string{
		"call:2e71758343fa94fa34801f3050bf0102:1", "call:2e71758343fa94fa34801f3050bf0102:2", "id:7",
		"call:036b676dac4599a62f32b9de3405f267:1", "call:036b676dac4599a62f32b9de3405f267:2",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestDifferentBodiesHaveDifferentKeys(t *testing.T) {
	seen := map[string]string{}
	for _, body := range []string{
		`null`, `{}`, `[]`, `""`, `1`, `"1"`, `[1,2]`, `[12]`, `[[1],2]`, `[[1,2]]`, `{"a":"b"}`, `["a","b"]`,
		`9007199254740992`, `9007199254740993`, `0`, `-1`, `10`, `0.1`, `1.01`, `1.1`, `1e999999999`, `1e9999999999`, `2e9999999999`,
	} {
		key := read(t, fmt.Sprintf(`{"method":"POST","path":"/a","body":%s}`, body))[0].Key
		if other, ok := seen[key]; ok {
			t.Errorf("%s and %s have one key", body, other)
		}
		seen[key] = body
	}
}

func TestANumbersSpellingIsNoPartOfTheKey(t *testing.T) {
	key := func(number string) string { return read(t, `{"method":"POST","path":"/a","body":[`+number+`]}`)[0].Key }
	for _, alike := range []string{
		"9.9 9.90 0.99E1 990e-2", "1 1.0 1e0 0.001e+03", "-1200 -1.2e3 -1200.00", "0 -0 0.0 0e5", "1e999999999 10e999999998",
	} {
		numbers := strings.Fields(alike)
		for _, n := range numbers[1:] {
			if key(n) != key(numbers[0]) {
				t.Errorf("%s and %s have different keys", n, numbers[0])
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(get + "\n" + get + "\n" + post)
	f.Add(`{"method":"PUT","path":"/a","body":[-0.10E+2,1e99999999999999999999]}`)
	f.Add("\xff\xfe[\x00]\x00")
	for _, tc := range badFiles {
		f.Add(tc.file[:min(len(tc.file), 200)])
	}
	f.Fuzz(func(t *testing.T, file string) {
		list, err := calls.Read(strings.NewReader(file), base)
		if err != nil && (!strings.HasPrefix(err.Error(), "line ") || strings.ContainsAny(err.Error(), "\x1b\r\u009b")) {
			t.Errorf("the error is %q", err)
		}
		keys, line := map[string]bool{}, 1
		for _, c := range list {
			if keys[c.Key] || c.Line < line || c.Body != nil && !json.Valid(c.Body) {
				t.Errorf("bad call: %+v", c)
			}
			keys[c.Key], line = true, c.Line
		}
	})
}

func BenchmarkRead(b *testing.B) {
	var file strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&file, `{"method":"POST","path":"/demo/records","body":{"title":"Record %d","n":%d}}`+"\n", i, i)
	}
	b.SetBytes(int64(file.Len()))
	for b.Loop() {
		if _, err := calls.Read(strings.NewReader(file.String()), base); err != nil {
			b.Fatal(err)
		}
	}
}
