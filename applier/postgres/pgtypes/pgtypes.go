// Package pgtypes is PostgreSQL's type mapping. Its converters give a type's input text.
//
// It expects a connection with the settings that PostgreSQL's codec lists for a source, and with standard_conforming_strings.
package pgtypes

import (
	"strings"
	"unicode/utf8"

	"rowrelay/applier"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

const (
	maxColumns = 1600
	nameBytes  = 63
	// maxIndexBytes is a little under what a B-tree entry may hold.
	maxIndexBytes = 2600
)

// The queries for the fields of a [Target].
const (
	CollationsQuery = `SELECT collname::text FROM pg_catalog.pg_collation
		WHERE pg_catalog.pg_collation_is_visible(oid) AND collisdeterministic`
	ExtensionsQuery = `SELECT extname::text, nspname::text FROM pg_catalog.pg_extension
		JOIN pg_catalog.pg_namespace n ON n.oid = extnamespace`
)

// Target describes one database. It implements [typemap.Target], which documents its methods.
type Target struct {
	typemap.NoWidthLimit

	// Version is server_version_num.
	Version int
	// Encoding is server_encoding. Empty counts as UTF8.
	Encoding string
	// Collations are the rows of [CollationsQuery]. With nil the server is taken to have any that a source names.
	Collations map[string]bool
	// Names and Namespace say where user-defined types go. Namespace is the target's own default schema; empty means public.
	Names     applier.Names
	Namespace string
	// Extensions maps the installed extensions to their schemas: the rows of [ExtensionsQuery].
	// One that isn't listed is created where Names says.
	Extensions map[string]string

	strict bool
	// compounds are the compound types in the table whose columns are being adopted, by format_type's name.
	compounds map[string]compound
}

func (t Target) hasCollation(name string) bool { return t.Collations == nil || t.Collations[name] }

var identifiers = typemap.Identifiers{
	QuoteMark:       `"`,
	FitTable:        cutName,
	FitColumn:       cutName,
	FoldColumn:      func(name string) string { return name },
	ReservedColumns: []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"},
}

func cutName(name string, suffix int) string {
	for len(name) > nameBytes-suffix {
		_, width := utf8.DecodeLastRuneInString(name)
		name = name[:len(name)-width]
	}
	return name
}

// Quote uses double quotes.
func (Target) Quote(name string) string { return identifiers.Quote(name) }

// Name changes only a name that is too long.
func (Target) Name(name string) string { return identifiers.Name(name) }

// DistinctName adds a hash.
func (Target) DistinctName(name string) string { return identifiers.DistinctName(name) }

// NamespaceName avoids information_schema, and the names that start with pg_.
func (t Target) NamespaceName(name, byDefault string) string {
	switch {
	case name == byDefault:
		return name
	case strings.HasPrefix(name, "pg_"):
		return t.DistinctName("_" + name)
	case name == "information_schema":
		return t.DistinctName(name)
	}
	return t.Name(name)
}

// FoldName folds nothing, since every name is quoted.
func (Target) FoldName(name string) string { return name }

func (t Target) qualified(name schema.Name) string {
	return t.Quote(name.Namespace) + "." + t.Quote(name.Local)
}
