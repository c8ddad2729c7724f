// Package layout says how the rows of a source's table lie in a table of the target: which column takes each value,
// in which type, and what becomes of a value that has no equal there. Nothing here does I/O.
package layout

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// Prefix starts the name of all that rowrelay keeps for itself in a target.
const Prefix = "_rowrelay_"

// Syntax is how a target spells names and declares tables.
type Syntax struct {
	Types typemap.Target
	// TableOptions ends CREATE TABLE.
	TableOptions string
	// Nullable ends the declaration of a column that allows NULL, where that isn't the default for every type.
	Nullable string
}

// Quote returns a table's name as SQL.
func (s *Syntax) Quote(name schema.Name) string {
	if name.Namespace == "" {
		return s.Types.Quote(name.Local)
	}
	return s.Types.Quote(name.Namespace) + "." + s.Types.Quote(name.Local)
}

// Fold returns a name that is the same for all which the target takes for equal.
func (s *Syntax) Fold(name schema.Name) schema.Name {
	return schema.Name{Namespace: s.Types.FoldName(name.Namespace), Local: s.Types.FoldName(name.Local)}
}

// only goes before a table's name to leave out the rows of the tables that inherit from it. INSERT doesn't take it.
const only = "ONLY "

// Rows names a table for a statement that finds rows in it.
func (s *Syntax) Rows(name schema.Name, withoutInheritors bool) string {
	if withoutInheritors {
		return only + s.Quote(name)
	}
	return s.Quote(name)
}

// Mapper makes the layouts of one connection, and counts the substitutes that their values get.
type Mapper struct {
	syntax *Syntax
	strict bool

	// mu guards substituted, since several connections may convert rows at once.
	mu          sync.Mutex
	substituted map[substitution]int
}

// NewMapper returns a mapper. A strict one refuses a value that has no equal in the target.
func NewMapper(syntax *Syntax, strict bool) *Mapper {
	return &Mapper{syntax: syntax, strict: strict, substituted: map[substitution]int{}}
}

// Own lays out a table that rowrelay makes.
func (m *Mapper) Own(name schema.Name, definition *schema.Table) (*Layout, error) {
	mapping, err := m.syntax.Types.Map(definition)
	if err != nil {
		return nil, failure.Unfit(definition, err)
	}
	l := &Layout{
		Name: name, SQL: m.syntax.Quote(name), Source: definition, KeyHash: mapping.KeyHash,
		Own: true, mapping: mapping, mapper: m, types: m.syntax.Types,
	}
	quote := m.syntax.Types.Quote
	pack := quote(mapping.Pack)
	for p, column := range mapping.Columns {
		l.Columns = append(l.Columns, Column{Column: column, SQL: quote(column.Name), slot: definition.Columns[p].Slot, pack: pack})
	}
	return l, nil
}

// Querier runs a query of the target's catalog.
type Querier func(sql string) ([][]string, error)

// Users lays out a table that the user made. A column that the table lacks is laid out as rowrelay would add it.
func (m *Mapper) Users(name schema.Name, definition *schema.Table, found *catalog.Table, query Querier) (*Layout, error) {
	l, err := m.Own(name, definition)
	if err != nil {
		return nil, err
	}
	l.Own = false
	l.KeyHash = nil
	for p := range l.Columns {
		l.Columns[p].slot = 0 // only its staging has the pack
	}
	return l, l.adopt(l.Bind(found), query)
}

// Altered lays out a table that rowrelay made, and that the user may have altered. A column that they have retyped counts as theirs.
func (m *Mapper) Altered(name schema.Name, definition *schema.Table, found *catalog.Table, query Querier) (*Layout, error) {
	l, err := m.Own(name, definition)
	if err != nil {
		return nil, err
	}
	bound := l.Bind(found)
	for position, existing := range bound {
		if existing == nil {
			continue
		}
		l.Columns[position].FillsNull = existing.FillsNull
		if !l.Columns[position].IsAltered(existing.Existing) {
			bound[position] = nil
		}
	}
	return l, l.adopt(bound, query)
}

// TryAdopt fails if one of the user's columns, taken by itself, can't hold the values at a position. It changes nothing.
func (l *Layout) TryAdopt(position int, existing *catalog.Column, query Querier) error {
	bound := make([]*catalog.Column, len(l.Columns))
	bound[position] = existing
	trial := *l
	trial.Columns = slices.Clone(l.Columns)
	return trial.adopt(bound, query)
}

// adopt gives a layout the user's types, at the positions where a column is bound.
func (l *Layout) adopt(bound []*catalog.Column, query Querier) (err error) {
	l.types, err = l.mapper.typesOf(l.Name, bound, query)
	if err != nil {
		return err
	}
	for position, existing := range bound {
		if existing == nil {
			continue
		}
		column, err := l.types.Adopt(l.Source, position, existing.Existing)
		if err != nil {
			return failure.Unfit(l.Source, err)
		}
		l.Columns[position] = Column{
			Column: column, SQL: l.types.Quote(column.Name), Existing: existing.Existing,
			Computed: existing.Computed, Fixed: existing.Fixed, FillsNull: existing.FillsNull,
		}
	}
	return nil
}

// typesOf returns the target with what it has to know of the types of a user's table.
func (m *Mapper) typesOf(name schema.Name, columns []*catalog.Column, query Querier) (typemap.Target, error) {
	types := m.syntax.Types.WithStrict(m.strict)
	var existing []typemap.Existing
	for _, column := range columns {
		if column != nil {
			existing = append(existing, column.Existing)
		}
	}
	sql := types.DetailsQuery(name, existing)
	if sql == "" {
		return types, nil
	}
	rows, err := query(sql)
	if err != nil {
		return types, err
	}
	return types.WithDetails(rows), nil
}

// SpareColumn returns a name that no column of the source's or the user's has, and the same one after a restart.
func SpareColumn(role, seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return fmt.Sprintf("%s%s_%x", Prefix, role, sum[:8])
}
