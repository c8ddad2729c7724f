package rules

import (
	"go/ast"
	"go/types"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// engineFolders are the names of the folders that belong to one engine, with all that is in them.
var engineFolders = slices.Concat(
	foldersWith("replicator", "replicator.Driver{"),
	foldersWith("applier", "applier.DatabaseDriver("),
	[]string{"pgdb", "mydb"},
)

// foldersWith names the folders in a parent whose product code has a text. TestEnginesAreFound fails if they can't be read.
func foldersWith(parent, text string) (names []string) {
	root := os.DirFS("../..")
	files, _ := fs.Glob(root, parent+"/*/*.go")
	for _, name := range files {
		source, _ := fs.ReadFile(root, name)
		if !isForTests(name) && strings.Contains(string(source), text) {
			names = append(names, path.Base(path.Dir(name)))
		}
	}
	return names
}

// engineTables are the files that list the engines, so that no other has to.
var engineTables = []string{
	"config/drivers.go",            // the schemes of URLs
	"internal/codec/codec.go",      // the codecs
	"applier/debezium/debezium.go", // the events of Debezium's connectors
	"config/connector/plugins.go",  // the properties of those connectors
}

// namedEngines finds where product code outside the engines' folders imports an engine's package, or uses its constant.
func namedEngines(f file) (found []ast.Node) {
	dir := path.Dir(f.path)
	if isForTests(f.path) || isEngineFolder(dir) || slices.Contains(engineTables, f.path) {
		return nil
	}
	for _, spec := range f.Imports {
		imported, isOurs := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "rowrelay/")
		if isOurs && isEngineFolder(imported) {
			found = append(found, spec)
		}
	}
	for node := range ast.Preorder(f.File) {
		selector, ok := node.(*ast.SelectorExpr)
		if ok && slices.Contains([]string{"schema.Postgres", "schema.MySQL"}, types.ExprString(selector)) {
			found = append(found, selector)
		}
	}
	return found
}

func isEngineFolder(dir string) bool {
	return slices.ContainsFunc(strings.Split(dir, "/"), func(name string) bool { return slices.Contains(engineFolders, name) })
}

// isForTests accepts tests, and their helpers in folders such as testenv and logtest.
func isForTests(file string) bool {
	top, _, _ := strings.Cut(file, "/")
	return strings.HasSuffix(file, "_test.go") || strings.HasSuffix(path.Dir(file), "test") || top == "test" || top == "testenv"
}

func TestEnginesAreFound(t *testing.T) {
	for _, name := range []string{"postgres", "mysql", "sqlite"} {
		if !isEngineFolder(name) {
			t.Errorf("%s isn't among the engines %v", name, engineFolders)
		}
	}
}

func TestRuleOfEngines(t *testing.T) {
	for _, source := range []string{
		"var _ = schema.Postgres",
		"func f() bool { return engine != schema.MySQL }",
		`import "rowrelay/internal/pgdb"`,
		`import other "rowrelay/applier/sqlite"`,
		`import "rowrelay/internal/codec/mysql/charsets"`,
	} {
		for _, path := range []string{"pipeline/open.go", "applier/internal/typemap/postgres.go", "config/other.go"} {
			expectBreaks(t, namedEngines, true, path, source)
		}
		own := []string{"replicator/mysql/internal/binlog/read.go", "internal/pgdb/url.go"}
		tests := []string{"pipeline/open_test.go", "testenv/compare/read.go", "applier/internal/feedtest/feed.go"}
		for _, path := range slices.Concat(own, tests, engineTables) {
			expectBreaks(t, namedEngines, false, path, source)
		}
	}
	expectBreaks(t, namedEngines, false, "pipeline/open.go", `import "rowrelay/schema"; var _ schema.Table`)
}
