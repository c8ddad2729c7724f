// Package catalog describes what a SQL target's catalog says of a table: its columns, keys, triggers and rules.
// The engines fill these values in, and nothing here does I/O.
package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/internal/lineage"
	"rowrelay/schema"
)

// Mark is in the comment of each table that rowrelay makes. It tells that table from a later one of its name.
const Mark = lineage.Mark

// Table is a table as the target's catalog has it.
type Table struct {
	Columns []Column
	// Unique lists the columns of each unique index. One that an upsert can't
	// rely on, such as a partial one, lists none.
	Unique   [][]string
	Triggers bool
	// HiddenTriggers says that the user may not see whether it has any.
	HiddenTriggers bool
	Attached       Attached
	ColumnSum      ColumnSum
	// Parents and Children are the tables at the other end of its foreign keys.
	Parents, Children []schema.Name
	// Inheritors are the tables that inherit from it, other than partitions.
	Inheritors []schema.Name
	// ActsOnDelete says that a child's foreign key cascades or refuses when a row is deleted, even if the same statement puts it back.
	ActsOnDelete bool
	// RowID is the expression that tells equal rows apart, if the engine needs one.
	RowID string
	// Lenient says that its constraints replace or skip rows, unless a statement tells them to refuse. SQLite has such tables.
	Lenient bool
	// Marked says that it has the [Mark].
	Marked bool
	// Unfit says why the table can't be written in transactions, if it can't.
	Unfit string
}

// Neighbours returns the tables at the other end of its foreign keys, in either direction.
func (t *Table) Neighbours() []schema.Name { return slices.Concat(t.Parents, t.Children) }

// CheckFit refuses a table that can't be written in transactions.
func (t *Table) CheckFit(name schema.Name) error {
	if t.Unfit == "" {
		return nil
	}
	return fault.Setup(fmt.Errorf("table %s in the target %s", name, t.Unfit), "make it an ordinary, transactional table, or drop it")
}

// Column is a column of a [Table].
type Column struct {
	typemap.Existing
	// Computed columns take no value, and Fixed ones take one only on insert.
	Computed, Fixed bool
	// Stamped is MySQL's ON UPDATE CURRENT_TIMESTAMP.
	Stamped bool
	// FillsNull says that it can't be NULL, and that the server may store another value, or skip the row, rather than refuse.
	FillsNull bool
	// Invisible says that it is a pack, or a key that rowrelay or MySQL has made up.
	Invisible bool
}

// ColumnSum is a checksum of a table's columns, by which a guard notices that they have been altered.
type ColumnSum struct {
	// Namespace and Table name the table in the engine's own way.
	Namespace, Table string
	// Sum adds up a hash of each column.
	Sum int64
}

// Attachments are what a table has besides its columns and its primary key.
type Attachments struct {
	// Indexes has the names of its indexes.
	Indexes []string
	// Others says that it has checks or policies, or that views depend on it.
	Others bool
	// Grants is a text that is equal for two tables if their grants are. It is empty if grants go by a table's name.
	Grants string
}

// Scope is the tables of some namespaces, or only those called Local.
type Scope struct {
	Namespaces []string
	Local      string
	// Hurried lets a listing do without the ids, if they take as long for one table as for all.
	Hurried bool
}

// Listing is a table's name, with what tells it from a later table of that name.
type Listing struct {
	Name schema.Name
	Identity
}

// Identity tells a table from a later one of its name. A fact that isn't known is empty. The bookkeeping stores it.
type Identity struct {
	// ID is another for each new table. Created stands in for it, and may also change when the table is altered.
	ID      string `json:"id,omitempty"`
	Created string `json:"created,omitempty"`
	// Columns is a short text that changes with the names of the columns.
	Columns string `json:"columns,omitempty"`
	// Constraints counts them, on an engine that rebuilds a table to add one.
	Constraints int `json:"constraints,omitempty"`
	// Files changes when the server truncates or rewrites the table, and Types with the types of the columns.
	Files string `json:"files,omitempty"`
	Types string `json:"types,omitempty"`
}

// Differs reports whether two are known to be different tables.
func (a Identity) Differs(b Identity) bool {
	if a.ID != "" && b.ID != "" {
		return a.ID != b.ID
	}
	return a.Created != "" && b.Created != "" && a.Created != b.Created
}

// Or fills in what is unknown from an earlier look at the same table.
func (a Identity) Or(earlier Identity) Identity {
	a.ID = cmp.Or(a.ID, earlier.ID)
	a.Created = cmp.Or(a.Created, earlier.Created)
	return a
}
