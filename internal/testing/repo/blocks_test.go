package repo_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A kind says what becomes of one of the manual's blocks.
type kind int

const (
	picture   kind = iota // a diagram or a stored format, which nobody pastes
	shell                 // run by bash
	savedFile             // saved under the name that the page gives, for the next block to run
	goSnippet             // statements or a test, run with what testdata/context.go declares
	inBench               // Go that is copied from bench or an example, whose tests run it
	redisACL              // sent to a Redis server
	sqlScript             // run by a PostgreSQL server
	cronJob               // Kubernetes YAML, whose command is run by bash
	output                // what the block before it prints, among other lines
)

type block struct {
	kind       kind
	page       string
	line       int
	text, file string
}

func (b block) String() string { return fmt.Sprintf("%s:%d", filepath.Base(b.page), b.line) }

var (
	fenced   = regexp.MustCompile("(?s)(?:[Aa]s `([\\w.]+)`:\n\n)?```(\\w*)\n(.*?)```")
	testFunc = regexp.MustCompile(`^func (Test\w+)`)
	notName  = regexp.MustCompile(`\W`)
)

// blocks returns a page's blocks, and fails on one that no test would run.
func blocks(t *testing.T, page string) (all []block) {
	t.Helper()
	words := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	var bench string
	for _, name := range []string{"bench/tracing_test.go", "bench/metrics_test.go", "bench/generated/client_test.go", "examples/webapp/status.go"} {
		bench += words(read(t, root+"/"+name))
	}
	text := read(t, page)
	for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
		b := block{page: page, line: 1 + strings.Count(text[:at[6]], "\n"), text: text[at[6]:at[7]]}
		switch language := text[at[4]:at[5]]; {
		case at[2] >= 0:
			b.kind = savedFile
			b.file = text[at[2]:at[3]]
		case language == "sh":
			b.kind = shell
		case language == "go" && strings.Contains(bench, words(b.text)):
			b.kind = inBench
		case language == "go":
			b.kind = goSnippet
		case language == "sql":
			b.kind = sqlScript
		case language == "yaml":
			b.kind = cronJob
		case language == "output":
			b.kind = output
		case strings.HasPrefix(b.text, "ACL "):
			b.kind = redisACL
		case language != "" && language != "text":
			t.Errorf("%v: nothing runs a block of %s", b, language)
		}
		all = append(all, b)
	}
	for i, b := range all {
		if b.kind == savedFile && (i+1 == len(all) || all[i+1].kind != shell) {
			t.Errorf("%v: no shell block runs %s", b, b.file)
		}
	}
	return all
}

// test returns the name and the source of the test that runs a Go snippet.
func (b block) test(t *testing.T) (name, source string) {
	t.Helper()
	code := fmt.Sprintf("//line %v\n%s", b, b.text)
	if m := testFunc.FindStringSubmatch(b.text); m != nil {
		return m[1], code
	}
	parsed, err := parser.ParseExprFrom(token.NewFileSet(), "", "func() {\n"+code+"}", 0)
	if err != nil {
		t.Fatal(err)
	}
	// A snippet may leave variables for the reader to use, but not a failure in err.
	var uses string
	for _, statement := range parsed.(*ast.FuncLit).Body.List {
		if assign, ok := statement.(*ast.AssignStmt); ok && assign.Tok == token.DEFINE {
			for _, variable := range assign.Lhs {
				uses += strings.TrimPrefix("_ = "+variable.(*ast.Ident).Name+"\n", "_ = _")
			}
		}
	}
	name = "Test_" + notName.ReplaceAllString(b.String(), "_")
	return name, fmt.Sprintf("func %s(t *testing.T) { run(t, func() (err error) {\n{\n%s%sreturn err\n}}) }\n", name, code, uses)
}

// writeSnippets saves all the manual's Go snippets as one test file.
func writeSnippets(t *testing.T) (file string) {
	t.Helper()
	source := read(t, "testdata/context.go")
	for _, page := range manual() {
		for _, b := range blocks(t, page) {
			if b.kind == goSnippet {
				_, test := b.test(t)
				source += test
			}
		}
	}
	file = filepath.Join(t.TempDir(), "snippets_test.go")
	must(t, os.WriteFile(file, []byte(source), 0o600))
	return file
}

// Listing with -export compiles them without linking, and -N -l without optimizing. The realtime tests build and run them.
func TestSnippetsCompile(t *testing.T) {
	goCommand(t, "list", "-test", "-export", "-gcflags=-N -l", writeSnippets(t))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
