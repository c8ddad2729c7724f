package applier

import (
	"encoding/json"

	"rowrelay/internal/codec"
	"rowrelay/schema"
)

// Existing says what to do with a table that the user made, and that has rows.
type Existing string

// The choices. With none, such a table is refused.
const (
	// Replace makes its rows equal to the source's.
	Replace Existing = "replace"
	// Keep leaves the other rows alone: rows are deleted only by key, and
	// several pipelines may share the table.
	Keep Existing = "keep"
)

// DatabaseOptions are a database target's settings.
type DatabaseOptions struct {
	URL      string
	Existing Existing
	// Strict stops at a value that has no equal in the target, instead of
	// writing a substitute.
	Strict bool
	Names  Names
}

// Names says what a target calls the source's tables.
type Names struct {
	// Default is the namespace for the source's default one. Empty means the target's own.
	Default string
	// Namespaces maps the source's namespaces to the target's.
	Namespaces map[string]string
	// Tables maps "table" or "namespace.table" to a table name.
	Tables map[string]string
}

// Of returns a table's name in the target. An empty namespace is the target's default.
func (n Names) Of(table *schema.Table) schema.Name {
	name := table.Name
	if local, ok := n.Tables[name.String()]; ok {
		name.Local = local
	} else if local, ok := n.Tables[name.Local]; ok {
		name.Local = local
	}
	if namespace, ok := n.Namespaces[name.Namespace]; ok {
		name.Namespace = namespace
	} else if name.Namespace == codec.For(table.Engine).DefaultNamespace(table.Database) {
		name.Namespace = n.Default
	}
	return name
}

// Shape sums the names up in a form that is stored, so that a change of them can be noticed.
func (n Names) Shape() string {
	shape, _ := json.Marshal([]map[string]string{{"": n.Default}, n.Namespaces, n.Tables}) // strings can't fail
	return string(shape)
}

// NamesIn is the inverse of [Names.Shape]. Any other text renames nothing.
func NamesIn(shape string) Names {
	var parts [3]map[string]string
	_ = json.Unmarshal([]byte(shape), &parts)
	return Names{Default: parts[0][""], Namespaces: parts[1], Tables: parts[2]}
}
