package rules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"strings"
	"testing"
)

// file is parsed source.
type file struct {
	path string // from the repository's root
	*ast.File
}

// rule returns the parts of a file that break it.
type rule func(file) []ast.Node

var rules = []struct {
	advice string
	check  rule
}{
	{"a header holds only the value that it tests: put this statement on a line of its own", hiddenStatements},
	{"one statement does one thing: split these assignments", longAssignments},
	{"cmp.Or computes all its arguments, which hides the control flow: test each error with an if", errorsInOr},
	{"only an engine's own folders name it: ask its codec or its driver", namedEngines},
}

func TestRepositoryKeepsTheRules(t *testing.T) {
	root := os.DirFS("../..")
	checked := 0
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") {
			return nil
		}
		source, err := fs.ReadFile(root, path)
		if err != nil {
			return err
		}
		checked++
		positions, f := parse(t, path, string(source))
		for _, rule := range rules {
			for _, node := range rule.check(f) {
				t.Errorf("%s: %s", positions.Position(node.Pos()), rule.advice)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if checked < 100 {
		t.Errorf("only %d files were found", checked)
	}
}

func parse(t *testing.T, path, source string) (*token.FileSet, file) {
	t.Helper()
	positions := token.NewFileSet()
	parsed, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return positions, file{path, parsed}
}

// expectBreaks checks whether a rule finds anything in a file.
func expectBreaks(t *testing.T, check rule, want bool, path, source string) {
	t.Helper()
	_, f := parse(t, path, "package p\n"+source)
	if got := len(check(f)) > 0; got != want {
		t.Errorf("%s breaks the rule: got %t, want %t, for\n%s", path, got, want, source)
	}
}
