package typemap

import (
	"fmt"
	"slices"

	"rowrelay/schema"
)

var maxColumns = map[Engine]int{Postgres: 1600, MySQL: 1017, MariaDB: 1017, SQLite: 2000}

// CollationsQuery returns a query for Collations, with one column. It is empty for SQLite.
func (t Target) CollationsQuery() string {
	switch t.Engine {
	case Postgres:
		return `SELECT collname::text FROM pg_catalog.pg_collation WHERE pg_catalog.pg_collation_is_visible(oid) AND collisdeterministic`
	case MySQL:
		return `SELECT COLLATION_NAME FROM information_schema.COLLATIONS`
	case MariaDB:
		// Only this view has the UCA 14 collations, and under a name without their character set.
		return `SELECT IF(COLLATION_NAME LIKE 'uca%', CONCAT(CHARACTER_SET_NAME, '_', COLLATION_NAME), COLLATION_NAME) ` +
			`FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY`
	}
	return ""
}

func (t Target) hasCollation(name string) bool { return t.Collations == nil || t.Collations[name] }

func (e Engine) isMySQL() bool { return e == MySQL || e == MariaDB }

// Map returns the mapping of a table that rowrelay creates. One column's mapping
// may change with the others and with the key, so after any Define ask
// [Target.Retype] about every column. The error is a table that the target can't hold.
func (t Target) Map(table *schema.Table) (*Table, error) {
	if limit := maxColumns[t.Engine]; len(table.Columns) > limit {
		return nil, fmt.Errorf("it has %d columns and the target allows %d", len(table.Columns), limit)
	}
	m := &Table{Columns: make([]Column, len(table.Columns)), target: t}
	for i, name := range t.columnNames(table) {
		c, err := t.column(table, i)
		if err != nil {
			return nil, err
		}
		c.Name = name
		m.Columns[i] = c
	}
	if t.Engine.isMySQL() {
		m.fitKey(table)
		m.fitRow()
		m.fillSlots(table)
		return m, nil
	}
	for _, position := range table.Key {
		m.KeyParts = append(m.KeyParts, t.Quote(m.Columns[position].Name))
	}
	return m, nil
}

// column maps one column, without regard to the limits on a whole table.
func (t Target) column(table *schema.Table, position int) (Column, error) {
	c := t.blankColumn(table, position)
	var err error
	switch fromPostgres := table.Engine == schema.Postgres; {
	case t.Engine == SQLite:
		err = c.intoSQLite()
	case t.Engine == Postgres && fromPostgres:
		t.withinPostgres(&c, table)
	case t.Engine == Postgres:
		err = c.mysqlIntoPostgres()
	case fromPostgres:
		t.postgresIntoMySQL(&c)
	default:
		err = t.withinMySQL(&c)
	}
	if err != nil {
		return Column{}, fmt.Errorf("column %s: %w", table.Columns[position].Name, err)
	}
	t.allowForBytes(&c)
	if t.Engine == MariaDB && c.form == floatForm {
		c.fitNegativeZero()
	}
	c.finish()
	return c, nil
}

func (t Target) blankColumn(table *schema.Table, position int) Column {
	source := table.Columns[position].Type
	return Column{
		engine: t.Engine, origin: table.Engine, source: source,
		key:       slices.Contains(table.Key, position),
		userTypes: neededTypes(nil, table, &source),
	}
}

func (c *Column) finish() {
	if c.Convert == nil {
		c.Convert, c.Identity = copyValue, true
	}
}

// neededTypes appends the user-defined types that a type is made of, each once.
func neededTypes(found []schema.UserType, table *schema.Table, of *schema.Type) []schema.UserType {
	if of == nil || of.Defined == nil {
		return found
	}
	named := func(u schema.UserType) bool { return u.Name == *of.Defined }
	i := slices.IndexFunc(table.Types, named)
	if i < 0 || slices.ContainsFunc(found, named) {
		return found
	}
	user := table.Types[i]
	found = neededTypes(append(found, user), table, user.Of)
	for _, field := range user.Fields {
		found = neededTypes(found, table, &field.Type)
	}
	return found
}

// postgresIndexBytes is a little under what a B-tree entry may hold.
const postgresIndexBytes = 2600

// IndexParts returns, for a plain index on these positions, the quoted columns
// with any prefix lengths. It returns nil if the target can't have the index, or
// if it could make a write fail.
func (m *Table) IndexParts(positions []int) []string {
	total := 0
	for _, position := range positions {
		size := m.Columns[position].indexBytes
		if size == unindexable {
			return nil
		}
		total += min(size, 1<<16)
	}
	if m.target.Engine.isMySQL() {
		return m.prefixedParts(positions, mysqlPrefixBytes)
	}
	if m.target.Engine == Postgres && total > postgresIndexBytes {
		return nil
	}
	var parts []string
	for _, position := range positions {
		parts = append(parts, m.target.Quote(m.Columns[position].Name))
	}
	return parts
}
