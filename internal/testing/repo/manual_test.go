package repo_test

import (
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notWord = regexp.MustCompile(`[^\w -]`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func manual() []string {
	pages, _ := filepath.Glob(root + "/docs/*.md") // The pattern is well formed.
	return append(pages, root+"/README.md")
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range manual() {
		for _, m := range link.FindAllStringSubmatch(prose(read(t, page)), -1) {
			target, anchor := page, m[2]
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s: %s has no heading %s", page, target, anchor)
			}
		}
	}
}

// prose returns a page without its code, in which brackets are not links.
func prose(page string) string {
	return regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(page, "")
}

func anchors(page string) (all []string) {
	for _, m := range heading.FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(notWord.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return all
}

// A snippet is a whole file, or declarations or statements that may use what testdata/context.go declares.
func TestSnippetsCompile(t *testing.T) {
	const contextFile = "./internal/testing/repo/testdata/context.go"
	archives := map[string]string{}
	for _, line := range goList(t, "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", contextFile) {
		path, archive, _ := strings.Cut(line, " ")
		archives[path] = archive
	}
	files := token.NewFileSet()
	compiled := importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(archives[path]) })
	context := read(t, filepath.Join(root, contextFile))
	// A snippet that needs another library is run in the module that has it.
	var elsewhere string
	for _, name := range []string{"tracing_test.go", "metrics_test.go", "generated/client_test.go"} {
		elsewhere += strings.Join(strings.Fields(read(t, root+"/bench/"+name)), " ")
	}

	for _, page := range manual() {
		for _, m := range goBlock.FindAllStringSubmatch(read(t, page), -1) {
			snippet, source := m[1], m[1]
			switch word, _, _ := strings.Cut(snippet, " "); {
			case strings.Contains(elsewhere, strings.Join(strings.Fields(snippet), " ")):
				continue
			case word == "func" || word == "type":
				source = context + snippet
			case word != "package":
				source = context + "func _() error {\n" + snippet + "return nil\n}"
			}
			if err := compile(files, compiled, source, source == snippet); err != nil {
				t.Errorf("%s: %v, in:\n%s", page, err, snippet)
			}
		}
	}
}

// compile type-checks a file. Unless it is whole, it may leave variables unused.
func compile(files *token.FileSet, imports types.Importer, source string, whole bool) (errs error) {
	file, err := parser.ParseFile(files, "snippet.go", source, 0)
	if err != nil {
		return err
	}
	config := types.Config{Importer: imports, Error: func(err error) {
		if whole || !strings.Contains(err.Error(), "declared and not used") {
			errs = errors.Join(errs, err)
		}
	}}
	_, _ = config.Check("snippet", files, []*ast.File{file}, nil) // config.Error hears every error.
	return errs
}
