package dialect

import (
	"context"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/schema"
)

// Statements is the part of a [Conn] that spells statements about rows. None of it does I/O.
type Statements interface {
	// Literal returns a text for a column of the bookkeeping.
	Literal(text string) string
	// Digest returns an expression that fits [Traits.ShortText], and is equal for rows whose values read the same.
	Digest(values []string) string
	// UpdateFrom sets columns of a table, called t, to expressions of another, called s.
	UpdateFrom(table, other string, columns, values []string, condition string) string
	// DeleteFrom starts a DELETE from a table, called t, up to its WHERE.
	DeleteFrom(table string) string
	// KeyOperand makes a join on a key compare as staging does, where its type differs from that of the visible table.
	KeyOperand(visible, staged *layout.Column, operand string) string
	// HasCollation reports whether a column compares text by a collation of the source's.
	HasCollation(column *layout.Column, collation string) bool
	// BlockWriters makes others' writes to a table wait for the commit. Readers go on.
	BlockWriters(table string) []string
	// Together makes statements pass foreign keys that would refuse some order of them.
	Together(statements []string) []string
	// GuardColumns returns a statement that is refused if the tables' columns are no longer as they were found. None is given twice.
	GuardColumns(tables []catalog.ColumnSum) string
	// GuardTriggers returns a statement that is refused if the tables' triggers are no longer as they were found.
	GuardTriggers(sum catalog.TriggerSum) string
	// SetFiring returns the statement that changes when a trigger fires. Only a [Subscriber] is asked for more than [catalog.Never].
	SetFiring(trigger catalog.Trigger, firing catalog.Firing) string
}

// Standard has the methods of a [Conn] that most engines have alike. An engine embeds it, and overrides those that differ.
type Standard struct{}

// UpdateFrom uses UPDATE ... FROM.
func (Standard) UpdateFrom(table, other string, columns, values []string, condition string) string {
	return "UPDATE " + table + " AS t SET " + sqltext.Assign(columns, values) + " FROM " + other + " AS s WHERE " + condition
}

// DeleteFrom gives the table its alias in place.
func (Standard) DeleteFrom(table string) string { return "DELETE FROM " + table + " AS t" }

// KeyOperand leaves the operand as it is.
func (Standard) KeyOperand(_, _ *layout.Column, operand string) string { return operand }

// HasCollation is for an engine that has none of a source's collations.
func (Standard) HasCollation(*layout.Column, string) bool { return false }

// Together is for an engine whose foreign keys aren't checked while rowrelay writes.
func (Standard) Together(statements []string) []string { return statements }

// WasTruncated is for an engine whose listings have no Files.
func (Standard) WasTruncated(context.Context, schema.Name) (bool, error) { return false, nil }

// CheckSize is for an engine that takes any value of the log.
func (Standard) CheckSize(string, int) error { return nil }

// ReadUnlocked is for an engine on which INSERT ... SELECT locks no row that it reads.
func (Standard) ReadUnlocked(columns []string, from string) (prepare []string, values string) {
	return nil, sqltext.List(columns) + from
}
