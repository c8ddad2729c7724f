package replicator

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"rowrelay/schema"
)

// Filter picks tables and columns. A table pattern is a glob on "table" or on
// "namespace.table". A column pattern is a table pattern, a dot and a glob.
type Filter struct {
	// Tables are the patterns to mirror. None means all.
	Tables         []string
	ExcludeTables  []string
	ExcludeColumns []string
	// Pick, if set, takes the place of Tables, in every namespace.
	Pick func(schema.Name) bool
}

// Validate refuses a pattern that is no glob.
func (f Filter) Validate() error {
	for _, pattern := range slices.Concat(f.Tables, f.ExcludeTables, f.ExcludeColumns) {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf(`the pattern %q is malformed; close each "[", or write "\[" for the character itself`, pattern)
		}
	}
	for _, pattern := range f.ExcludeColumns {
		if !strings.Contains(pattern, ".") {
			return fmt.Errorf(`the column pattern %q names no table; write "TABLE.%s", or "*.%[2]s" for every table`, pattern, pattern)
		}
	}
	return nil
}

// Selects reports whether a table is mirrored. The scope is the one namespace
// that is mirrored unless a pattern names another, or "" if all are. The tables
// that rowrelay keeps in a target are never selected.
func (f Filter) Selects(name schema.Name, scope string) bool {
	matches := func(pattern string) bool { return Matches(pattern, name, scope) }
	if strings.HasPrefix(name.Local, "_rowrelay_") || slices.ContainsFunc(f.ExcludeTables, func(p string) bool { return Matches(p, name, "") }) {
		return false
	}
	if f.Pick != nil {
		return f.Pick(name)
	}
	if len(f.Tables) == 0 {
		return matches("*")
	}
	return slices.ContainsFunc(f.Tables, matches)
}

// Excludes reports whether a column must stay out of the log.
func (f Filter) Excludes(table schema.Name, column string) bool {
	return slices.ContainsFunc(f.ExcludeColumns, func(pattern string) bool {
		dot := strings.LastIndexByte(pattern, '.')
		return dot >= 0 && glob(pattern[dot+1:], column) && Matches(pattern[:dot], table, "")
	})
}

// WarnUnmatched warns of each pattern in Tables that matches none of the names,
// and takes back the warnings of the others.
func (f Filter) WarnUnmatched(monitor Monitor, names []schema.Name, scope string) {
	for _, pattern := range f.Tables {
		text := ""
		if !slices.ContainsFunc(names, func(name schema.Name) bool { return Matches(pattern, name, scope) }) {
			text = fmt.Sprintf("the pattern %q matches no table; check its spelling and case, and that this user can see the table", pattern)
		}
		monitor.Warn("pattern "+pattern, text)
	}
}

// Matches reports whether a table pattern matches a name. The scope is as for [Filter.Selects].
func Matches(pattern string, name schema.Name, scope string) bool {
	if (scope == "" || scope == name.Namespace) && glob(pattern, name.Local) {
		return true
	}
	for i, c := range pattern {
		if c == '.' && glob(pattern[:i], name.Namespace) && glob(pattern[i+1:], name.Local) {
			return true
		}
	}
	return false
}

// glob is path.Match with "/" as an ordinary character.
func glob(pattern, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}
