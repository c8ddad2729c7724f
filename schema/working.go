package schema

import (
	"regexp"
	"slices"
	"strings"
)

// Role is what a table is to gh-ost or pt-online-schema-change while they rebuild another.
type Role uint8

// The roles.
const (
	NoRole Role = iota
	// Successor is filled with the table's rows, and then takes its name.
	Successor
	// Predecessor is the table itself, once it has given its name up.
	Predecessor
	// Journal has the tool's own notes.
	Journal
)

// longestTableName is MySQL's limit, at which both tools cut the names that they make.
const longestTableName = 64

var (
	ghostName   = regexp.MustCompile(`^_(.+)_(gho|del|ghc|ghk)$`)
	ghostStamp  = regexp.MustCompile(`_\d{14}$`)
	suffixRoles = map[string]Role{
		"gho": Successor, "new": Successor, "del": Predecessor, "old": Predecessor, "ghc": Journal, "ghk": Journal,
	}
)

// RoleFor returns the role that a table of this name would have in the rebuilding of another.
func (n Name) RoleFor(rebuilt Name) Role {
	if n.Namespace != rebuilt.Namespace || n == rebuilt || !strings.HasPrefix(n.Local, "_") {
		return NoRole
	}
	isCut := len(n.Local) == longestTableName
	// gh-ost cuts the table's name, and keeps its own suffix.
	if parts := ghostName.FindStringSubmatch(n.Local); parts != nil {
		for _, stem := range []string{parts[1], ghostStamp.ReplaceAllString(parts[1], "")} {
			if stem == rebuilt.Local || isCut && strings.HasPrefix(rebuilt.Local, stem) {
				return suffixRoles[parts[2]]
			}
		}
	}
	// pt-online-schema-change adds underscores until the name is free, and cuts the end.
	for rest := n.Local; strings.HasPrefix(rest, "_"); {
		rest = rest[1:]
		for _, suffix := range []string{"new", "old"} {
			whole := rebuilt.Local + "_" + suffix
			if rest == whole || isCut && rest != "" && strings.HasPrefix(whole, rest) {
				return suffixRoles[suffix]
			}
		}
	}
	return NoRole
}

// Follow notes in a definition how it comes from the one before it, which is nil for a new table.
func (t *Table) Follow(before *Table) {
	if before != nil && before.Name == t.Name {
		t.Displaced = before.Displaced
	} else if before != nil {
		// A name that was cut may have lost the suffix that tells the roles apart.
		t.Displaced = t.Name.RoleFor(before.Name) != NoRole
	}
}

// WorksFor reports whether a table is a tool's for rebuilding another.
// People use names such as _orders_old too, so most names aren't enough.
func (t *Table) WorksFor(rebuilt *Table) bool {
	role := t.Name.RoleFor(rebuilt.Name)
	isYounger := t.ID > rebuilt.ID
	switch {
	case role == NoRole:
		return false
	case t.Displaced || role == Journal || strings.HasSuffix(t.Name.Local, "_gho"):
		return true
	case role == Predecessor:
		// gh-ost holds the name with such a table until it swaps.
		return isYounger && strings.HasSuffix(t.Name.Local, "_del") && len(t.Columns) == 1 && t.Columns[0].Name == "id"
	}
	shared := 0
	for _, column := range rebuilt.Columns {
		if slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Name == column.Name }) {
			shared++
		}
	}
	return isYounger && 2*shared > len(rebuilt.Columns)
}
