package layout

import (
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// Layout is how the rows of one definition lie in one table of the target.
type Layout struct {
	Name schema.Name
	// SQL is the quoted name.
	SQL    string
	Source *schema.Table
	// Columns match those of Source, by position.
	Columns []Column
	KeyHash *typemap.KeyHash
	// Own says that rowrelay made the table, so that only its key is constrained.
	Own   bool
	RowID string
	// ActOnChildren says that tables which aren't mirrored refer to this one.
	ActOnChildren bool
	// ColumnSum is of the columns that values are converted for. It is empty for a spare table.
	ColumnSum catalog.ColumnSum

	// onConflict follows INSERT or UPDATE, for a table that is [catalog.Table.Lenient].
	onConflict string
	mapping    *typemap.Table
	// types adopted the columns that have an Existing.
	types  typemap.Target
	mapper *Mapper
}

// Column is a column of a [Layout].
type Column struct {
	typemap.Column
	// SQL is the quoted name.
	SQL             string
	Computed, Fixed bool
	FillsNull       bool
	// Existing is the user's column whose type this has, if any.
	Existing typemap.Existing

	// slot is the column's place in the quoted pack, or 0.
	slot int
	pack string
}

// IsUsers reports whether the column has a type that the user chose.
func (c *Column) IsUsers() bool { return c.Existing != typemap.Existing{} }

// Mapped returns the column that rowrelay would make at a position, whatever type the user has given it.
func (l *Layout) Mapped(position int) *typemap.Column { return &l.mapping.Columns[position] }

// Types returns the type mapping that knows the user's types in this table.
func (l *Layout) Types() typemap.Target { return l.types }

// IsTooWide reports whether the table is sure to need a pack.
func (l *Layout) IsTooWide() bool { return l.mapping.IsTooWide() }

// As returns the layout under another name.
func (l *Layout) As(name schema.Name) *Layout {
	other := *l
	other.Name = name
	other.SQL = l.mapper.syntax.Quote(name)
	return &other
}

// WithColumns returns a layout for inserts, with some of the user's own columns after the mirrored ones.
func (l *Layout) WithColumns(own []catalog.Column) *Layout {
	wider := &Layout{SQL: l.SQL, types: l.types, onConflict: l.onConflict, Columns: slices.Clone(l.Columns)}
	for _, column := range own {
		wider.Columns = append(wider.Columns, Column{SQL: l.mapper.syntax.Types.Quote(column.Name), Fixed: column.Fixed})
	}
	return wider
}

// Attach fits the layout's statements to a table as it was found.
func (l *Layout) Attach(found *catalog.Table, withoutInheritors bool) {
	l.SQL = l.mapper.syntax.Rows(l.Name, withoutInheritors)
	l.RowID = found.RowID
	l.ColumnSum = found.ColumnSum
	if found.Lenient {
		l.onConflict = "OR ABORT "
	}
}

// Bind finds each of the layout's columns in a table by name: exactly, or else whatever the case. A missing one is nil.
func (l *Layout) Bind(found *catalog.Table) []*catalog.Column {
	bound := make([]*catalog.Column, len(l.Columns))
	taken := make([]bool, len(found.Columns))
	exactly := func(a, b string) bool { return a == b }
	for _, same := range []func(a, b string) bool{exactly, strings.EqualFold} {
		for position := range l.Columns {
			for i := 0; i < len(found.Columns) && bound[position] == nil; i++ {
				if !taken[i] && same(found.Columns[i].Name, l.Columns[position].Name) {
					bound[position] = &found.Columns[i]
					taken[i] = true
				}
			}
		}
	}
	return bound
}

// LacksColumn reports whether a table is without one of the layout's columns.
func (l *Layout) LacksColumn(found *catalog.Table) bool { return slices.Contains(l.Bind(found), nil) }

// ExtraColumns returns the user's own columns of a table: those that aren't mirrored, and get their defaults in an insert.
func (l *Layout) ExtraColumns(found *catalog.Table) (extra []catalog.Column) {
	bound := l.Bind(found)
	for i, column := range found.Columns {
		if !column.Computed && !slices.Contains(bound, &found.Columns[i]) {
			extra = append(extra, column)
		}
	}
	return extra
}

// WithoutInvisible leaves out the pack and a made-up key, which are neither mirrored nor the user's. The server fills such a key.
func (l *Layout) WithoutInvisible(found *catalog.Table) *catalog.Table {
	bound := l.Bind(found)
	shown := *found
	shown.Columns = nil
	shown.Unique = slices.Clone(found.Unique)
	for i, column := range found.Columns {
		if column.Invisible && !slices.Contains(bound, &found.Columns[i]) {
			shown.Unique = slices.DeleteFunc(shown.Unique, func(key []string) bool { return slices.Equal(key, []string{column.Name}) })
		} else {
			shown.Columns = append(shown.Columns, column)
		}
	}
	return &shown
}

// Stamped returns the positions of the columns that take the time of an update which doesn't set them.
func (l *Layout) Stamped(found *catalog.Table) []int {
	bound := l.Bind(found)
	return l.Where(func(p int) bool { return bound[p] != nil && bound[p].Stamped })
}

// Names returns the quoted names of the columns at these positions.
func (l *Layout) Names(positions []int) []string {
	names := make([]string, len(positions))
	for i, position := range positions {
		names[i] = l.Columns[position].SQL
	}
	return names
}

// Where returns the positions that pass a test.
func (l *Layout) Where(test func(position int) bool) (positions []int) {
	for position := range l.Columns {
		if test(position) {
			positions = append(positions, position)
		}
	}
	return positions
}

// Writable returns the positions of the columns that an insert gives values for.
func (l *Layout) Writable() []int {
	return l.Where(func(p int) bool { return !l.Columns[p].Computed })
}

// ColumnIDs returns the ids of the columns at some positions.
func ColumnIDs(definition *schema.Table, positions []int) []schema.ColumnID {
	ids := make([]schema.ColumnID, len(positions))
	for i, position := range positions {
		ids[i] = definition.Columns[position].ID
	}
	return ids
}

// KeyIDs returns the ids of the key's columns.
func KeyIDs(definition *schema.Table) []schema.ColumnID { return ColumnIDs(definition, definition.Key) }

// Positions is the reverse of [ColumnIDs]. It returns nil if a column is missing.
func Positions(definition *schema.Table, ids []schema.ColumnID) []int {
	found := make([]int, len(ids))
	for i, id := range ids {
		found[i] = definition.Position(id)
		if found[i] < 0 {
			return nil
		}
	}
	return found
}
