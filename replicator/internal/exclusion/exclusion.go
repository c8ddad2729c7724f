// Package exclusion follows what a filter excludes through renames and into copies, for both engines.
//
// A table or a column that is kept out has an origin: the name under which a pattern matched it, or
// what it was copied from. It stays out for as long as the filter excludes that name. Where the
// source doesn't say what was copied or renamed, the rules go by shapes, and in doubt they exclude.
package exclusion

import (
	"slices"
	"strings"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// Table is a table of the source, mirrored or not.
type Table struct {
	// OID is PostgreSQL's.
	OID  uint32      `json:"oid,omitempty"`
	Name schema.Name `json:"name"`
	// Origin is set if the whole table is kept out.
	Origin  *schema.Name `json:"origin,omitempty"`
	Columns []Column     `json:"columns"`
	// Lacks is an excluded column without which the table can't be mirrored, so that it is left out.
	Lacks string `json:"-"`
	// Queried says that the table may have been made from a query.
	Queried bool `json:"-"`
	// Steady says that it has had these very columns for as long as any new table has existed.
	Steady bool `json:"-"`
	// Gone says that the source no longer has it, unless under a name that isn't known.
	Gone bool `json:"-"`
}

// Column is a column of a [Table]. PostgreSQL's dropped ones keep their places.
type Column struct {
	Name    string      `json:"name,omitempty"`
	Kind    schema.Kind `json:"kind,omitempty"`
	Dropped bool        `json:"dropped,omitempty"`
	// Nullable is false if that isn't known.
	Nullable bool `json:"nullable,omitempty"`
	// Required says that it was NOT NULL when its table was made, and Key that it is in the primary key.
	Required, Key bool `json:"-"`
	// Origin is set if the column is kept out.
	Origin *Origin `json:"origin,omitempty"`
	// Altered says that it may have had another name since the table was made.
	Altered bool `json:"-"`
	// Inputs has the names of the columns that it is generated from, and maybe other identifiers.
	Inputs []string `json:"-"`
}

// Origin is a column's name, as a pattern matched it. It has no Column for one that holds the rows of an excluded table.
type Origin struct {
	Table  schema.Name `json:"table"`
	Column string      `json:"column"`
}

func (o Origin) String() string { return strings.TrimSuffix(o.Table.String()+"."+o.Column, ".") }

// Clone returns a copy that may be modified.
func (t *Table) Clone() *Table {
	c := *t
	c.Columns = slices.Clone(t.Columns)
	return &c
}

// Excludes reports whether the table, or any column of it, is kept out.
func (t *Table) Excludes() bool { return t.Origin != nil || t.ColumnOrigin() != nil }

// ColumnOrigin returns the origin of the first column which is kept out, or nil.
func (t *Table) ColumnOrigin() *Origin {
	for _, c := range t.Columns {
		if c.Origin != nil {
			return c.Origin
		}
	}
	return nil
}

func (t *Table) live() []Column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(c Column) bool { return c.Dropped })
}

// Rules apply a filter to tables, and pass origins from one table to another.
type Rules struct{ replicator.Filter }

func (r Rules) same(a, b string) bool { return a == b || r.FoldsColumns && strings.EqualFold(a, b) }

// Holds reports whether the filter still excludes an origin.
func (r Rules) Holds(o Origin) bool {
	if o.Column == "" {
		return r.ExcludesTable(o.Table)
	}
	return r.Excludes(o.Table, o.Column)
}

// Named returns a column of a table, or nil. The table may be nil.
func (r Rules) Named(t *Table, name string) *Column {
	for i := 0; t != nil && i < len(t.Columns); i++ {
		if c := &t.Columns[i]; !c.Dropped && r.same(c.Name, name) {
			return c
		}
	}
	return nil
}

// OriginOf returns why a column of a table is kept out, or nil. What is known of the table may be nil.
func (r Rules) OriginOf(known *Table, table schema.Name, column string) *Origin {
	if c := r.Named(known, column); c != nil && c.Origin != nil {
		return c.Origin
	}
	if r.Excludes(table, column) {
		return &Origin{table, column}
	}
	return nil
}

// Vital returns an excluded column without which a table can't be mirrored, or "": one of its key, or the first if it has no others.
// IsNamed says that patterns are the cause by themselves, and not by what they have followed to.
func (r Rules) Vital(t *Table, key []string) (column string, isNamed bool) {
	for _, name := range key {
		if r.Excludes(t.Name, name) {
			return name, true
		}
		if column == "" && r.OriginOf(t, t.Name, name) != nil {
			column = name
		}
	}
	columns := t.live()
	if column != "" || len(columns) == 0 || slices.ContainsFunc(columns, func(c Column) bool { return c.Origin == nil }) {
		return column, false
	}
	followed := slices.IndexFunc(columns, func(c Column) bool { return !r.Excludes(t.Name, c.Name) })
	return columns[max(0, followed)].Name, followed < 0
}

// Match brings a table's origins into line with the filter. A generated column has the origin of its inputs.
func (r Rules) Match(t *Table) {
	// A tool's table that a pattern such as "_*" has kept out is the real one once it has that one's name.
	if t.Origin != nil && (!r.ExcludesTable(*t.Origin) || r.SparesTable(t.Name) || t.Origin.RoleFor(t.Name) != schema.NoRole) {
		t.Origin = nil
	}
	if t.Origin == nil && r.ExcludesTable(t.Name) {
		t.Origin = new(t.Name)
	}
	isNamed := r.ExcludesFrom(t.Name)
	for i := range t.Columns {
		c := &t.Columns[i]
		if c.Origin != nil && (!r.Holds(*c.Origin) || r.Spares(t.Name, c.Name)) {
			c.Origin = nil
		}
		if isNamed && c.Origin == nil && !c.Dropped && r.Excludes(t.Name, c.Name) {
			c.Origin = &Origin{t.Name, c.Name}
		}
	}
	for derived := true; derived; {
		derived = false
		for i := range t.Columns {
			for _, name := range t.Columns[i].Inputs {
				if input := r.Named(t, name); input != nil && r.Pass(input.Origin, t, &t.Columns[i]) {
					derived = true
				}
			}
		}
	}
}

// Pass gives a column of a table an origin, and reports whether that is news. Either may be nil.
func (r Rules) Pass(origin *Origin, t *Table, to *Column) bool {
	if origin == nil || to == nil || to.Origin != nil || r.Spares(t.Name, to.Name) {
		return false
	}
	to.Origin = origin
	return true
}

// PassTable gives a table the origin of another. A tool's name counts as none, since it ends with the swap.
func (r Rules) PassTable(next, model *Table) {
	lacksOne := next.Origin == nil || isToolsName(*next.Origin)
	if lacksOne && model.Origin != nil && !isToolsName(*model.Origin) && !r.SparesTable(next.Name) {
		next.Origin = model.Origin
	}
}

func isToolsName(name schema.Name) bool {
	end := strings.LastIndexByte(name.Local, '_')
	return end > 1 && name.RoleFor(schema.Name{Namespace: name.Namespace, Local: name.Local[1:end]}) != schema.NoRole
}

// PassByName gives a table's columns the origins that their names have in another.
func (r Rules) PassByName(next, model *Table) {
	for _, c := range model.Columns {
		if c.Origin != nil && !c.Dropped {
			r.Pass(c.Origin, next, r.Named(next, c.Name))
		}
	}
}
