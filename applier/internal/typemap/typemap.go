// Package typemap is the contract between the SQL targets and their type mappings: what to create for a
// source's column, and how to write and compare its values. docs/types.md states the mappings.
//
// Each target implements [Target] in a package below its own folder, from the parts that they share:
// this package, coerce (checks and rounding of values), family (which types meet) and translate (from one family to another).
package typemap

import (
	"slices"

	"rowrelay/schema"
)

// Target is the type mapping of one database.
type Target interface {
	Namer
	Mapper
	Adopter
	TypeCreator
	WidthLimiter
}

// Namer knows what a database allows as a name.
type Namer interface {
	// Quote returns a name as the target's SQL spells it.
	Quote(name string) string
	// Name returns what the target calls a namespace, a table or an index: the name
	// itself if it is allowed, and otherwise what is allowed of it and a hash of the whole.
	Name(name string) string
	// DistinctName is Name with the hash always added: for a table whose Name has the same FoldName as another's.
	DistinctName(name string) string
	// NamespaceName is Name for a namespace, which must not be one of the server's own.
	// The target's default one is the user's choice, whatever it is.
	NamespaceName(name, byDefault string) string
	// FoldName returns a text that is equal for names of tables that the target can't tell apart.
	FoldName(name string) string
}

// Mapper maps the tables that rowrelay creates.
type Mapper interface {
	// Map returns a table's mapping. One column's mapping may change with the others and with the key,
	// so after any Define ask Retype about every column. The error is a table that the target can't hold.
	Map(table *schema.Table) (*Table, error)
	// Retype compares two results of Map for one column. With Alter, using is the
	// expression that gives the new value, in terms of to.Name, or empty if the target needs none.
	Retype(from, to *Column) (how Retype, using string)
}

// Adopter maps into the tables that the user made. Its arguments named own, from and to are results of Map.
type Adopter interface {
	// DetailsQuery returns the query for what Adopt has to know of a table besides the types of these columns, or "".
	DetailsQuery(table schema.Name, columns []Existing) string
	// WithDetails is given the rows of DetailsQuery, and returns the target that adopts that table's columns.
	WithDetails(rows [][]string) Target
	// WithStrict says whether the target refuses substitutes. A column that would get nothing else then takes no value.
	WithStrict(strict bool) Target
	// Adopt returns the mapping of a table's column into one that the user made.
	// Its Convert marks as Substituted what the target would round, and refuses what it would cut.
	// If it would refuse every value, the result has a [Column.Mismatch].
	Adopt(table *schema.Table, position int, existing Existing) (Column, error)
	// KeepsRows reports whether a user's column already has what it would get, once the source has retyped a column
	// and kept what its values mean. A text has 1.5 and needs 1.50, where a number needs nothing.
	KeepsRows(from, to *Column, existing Existing) bool
	// WasSpelled reports whether an earlier release gave a user's column other values than it gets now.
	WasSpelled(own *Column, existing Existing) bool
	// HoldAlike reports whether two columns hold the same values, however their types are spelled.
	HoldAlike(a, b Existing) bool
	// Wider returns a type that holds own's values, and those that the user's column may have already. It is empty if none is known to.
	Wider(own *Column, existing Existing) string
	// InUnicode returns a column's type as one that takes every character, if it has a character set that doesn't.
	InUnicode(existing Existing) (_ Existing, differs bool)
	// Replacement returns the type, and the clauses of ALTER TABLE, that cure a [Column.Mismatch].
	// The type is rowrelay's own unless the table has rows, whose present values only text or bytes are sure to hold.
	Replacement(own *Column, existing Existing, hasRows bool) (columnType string, clauses []string)
}

// TypeCreator makes the source's user-defined types in the target. A target that has none embeds [NoUserTypes].
type TypeCreator interface {
	// TypeNames returns what the target calls each of a table's user-defined types.
	TypeNames(table *schema.Table) []schema.Name
	// TypesQuery returns a query whose one text value says what the target has of those types, or "" if the table needs none.
	TypesQuery(table *schema.Table) string
	// TypeStatements returns, in order, what brings the target from the answer to TypesQuery to the types that a table needs.
	// It is empty once they have run. previous is the definition that the target had, or nil: it tells renames from additions.
	TypeStatements(table, previous *schema.Table, answer []byte) ([]TypeStatement, error)
}

// TypeStatement is a step towards the user-defined types that a table needs.
type TypeStatement struct {
	SQL string
	// CommitFirst says that what it makes, a new enum label, can't be used until
	// it is committed. Such a statement is harmless ahead of the checkpoint.
	CommitFirst bool
}

// WidthLimiter keeps the columns that don't fit in a row in the slots of a [Table.Pack].
// A target that takes rows of any width embeds [NoWidthLimit].
type WidthLimiter interface {
	// CheckWidth refuses a table that the target would make neither as it is nor with a pack.
	CheckWidth(table *schema.Table) error
	// Pack returns the definition with slots for so many columns that any row fits. The first of earlier, if any, is the
	// definition that the table has now: columns keep their slots if they can. No slot of any earlier one gets another use.
	Pack(table *schema.Table, earlier ...*schema.Table) (*schema.Table, error)
	// JoinSlots returns the expression that makes a pack of results of [Packing.Slot]. An empty one is a free slot.
	JoinSlots(slots []string) string
}

// IsPacked reports whether any column of a definition has a slot.
func IsPacked(table *schema.Table) bool {
	return slices.ContainsFunc(table.Columns, func(c schema.Column) bool { return c.Slot > 0 })
}

// Existing is a column of a table that the user made.
type Existing struct {
	Name string
	// Type is as the catalog spells it: PostgreSQL's format_type, MySQL's COLUMN_TYPE, or SQLite's declared type.
	Type string
	// Base is the type below a domain, and otherwise empty.
	Base string
	// Charset and Collation are set where each column has its own.
	Charset, Collation string
}
