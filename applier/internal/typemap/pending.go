package typemap

import (
	"database/sql/driver"
	"errors"

	"rowrelay/schema"
)

var errPending = errors.New("typemap: not written yet")

// CollationsQuery returns a query for Collations, with one column. It is empty for SQLite.
func (t Target) CollationsQuery() string { return "" }

// Map returns the mapping of a table that rowrelay creates. One column's mapping
// may change with the others and with the key, so after any Define ask
// [Target.Retype] about every column. The error is a table that the target can't hold.
func (t Target) Map(table *schema.Table) (*Table, error) { return nil, errPending }

// Adopt returns the mapping of a table's column into one that the user made.
// Its Convert marks as Substituted what the target would round, and refuses what it would cut.
func (t Target) Adopt(table *schema.Table, position int, existing Existing) (Column, error) {
	return Column{}, errPending
}

// Retype compares two results of Map for one column. With Alter, using is what
// PostgreSQL needs after USING, in terms of to.Name, or empty.
func (t Target) Retype(from, to *Column) (how Retype, using string) { return Recopy, "" }

// IndexParts returns, for a plain index on these positions, the quoted columns
// with any prefix lengths. It returns nil if the target can't have the index, or
// if it could make a write fail.
func (m *Table) IndexParts(positions []int) []string { return nil }

// Cast returns PostgreSQL's expression that makes the column's value of a text
// expression, such as $1::text or a column of unnest. Elsewhere it returns text.
func (c *Column) Cast(text string) string { return text }

// AppendLiteral appends converted data as SQL, for any engine. In MySQL it serves
// in VALUES, in SET, and after "key =" or in IN, where it finds the row by index.
func (c *Column) AppendLiteral(dst, data []byte, outcome Outcome) []byte { return dst }

// Default returns what follows DEFAULT in DDL for a source's value, to fill old
// rows with when the column is added. If ok is false the target has no such
// default: add the column as nullable, and UPDATE it.
func (c *Column) Default(raw []byte) (sql string, ok bool) { return "", false }

// Load returns, for LOAD DATA with CHARACTER SET binary, the expression to SET the
// column to from a user variable such as @v1. It returns "" if the field can go straight in.
func (c *Column) Load(variable string) string { return "" }

// Bind returns converted data as an argument for SQLite: an int64, a float64, a
// string, or a []byte that shares data's memory and is never nil.
func (c *Column) Bind(data []byte) driver.Value { return nil }

// Match returns a condition that holds if the column has exactly the operand's
// value, or both are NULL: case, padding, scale and the sign of zero all count. The
// operand is a result of Cast or AppendLiteral, NULL, a column of the same type,
// or in SQLite a numbered parameter. It may appear more than once.
func (c *Column) Match(column, operand string) string { return "" }

// Exact returns an expression of a column, or in PostgreSQL of a Cast, that can be
// compared, hashed and grouped, and is equal only for the very same values.
func (c *Column) Exact(column string) string { return column }

// Quote returns a name as the target's SQL spells it.
func (t Target) Quote(name string) string { return name }

// Name returns what the target calls a namespace, a table or an index: the name
// itself if it is allowed, and otherwise what is allowed of it and a hash of the whole.
func (t Target) Name(name string) string { return name }

// DistinctName is Name with the hash always added: for a table whose Name has
// the same [Target.FoldName] as another's.
func (t Target) DistinctName(name string) string { return name }

// FoldName returns a text that is equal for names of tables that the target can't tell apart.
func (t Target) FoldName(name string) string { return name }

// TypesQuery returns a query for PostgreSQL whose one text value says what it has
// of a table's user-defined types. It returns "" if the table needs none.
func (t Target) TypesQuery(table *schema.Table) string { return "" }

// TypeStatements returns, in order, what brings the target from the answer to
// TypesQuery to the types that a table needs. It is empty once they have run.
// previous is the definition that the target had, or nil: it tells renames from additions.
func (t Target) TypeStatements(table, previous *schema.Table, answer []byte) ([]TypeStatement, error) {
	return nil, errPending
}
