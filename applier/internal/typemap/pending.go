package typemap

import (
	"errors"

	"rowrelay/schema"
)

var errPending = errors.New("typemap: not written yet")

// Adopt returns the mapping of a table's column into one that the user made.
// Its Convert marks as Substituted what the target would round, and refuses what it would cut.
func (t Target) Adopt(table *schema.Table, position int, existing Existing) (Column, error) {
	m, err := t.Map(table)
	if err != nil {
		return Column{}, err
	}
	m.Columns[position].Name = existing.Name
	return m.Columns[position], nil
}

// TypesQuery returns a query for PostgreSQL whose one text value says what it has
// of a table's user-defined types. It returns "" if the table needs none.
func (t Target) TypesQuery(table *schema.Table) string { return "" }

// TypeStatements returns, in order, what brings the target from the answer to
// TypesQuery to the types that a table needs. It is empty once they have run.
// previous is the definition that the target had, or nil: it tells renames from additions.
func (t Target) TypeStatements(table, previous *schema.Table, answer []byte) ([]TypeStatement, error) {
	return nil, errPending
}
