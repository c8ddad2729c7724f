package applier

import (
	"context"

	"rowrelay/schema"
)

// RowCheck finds the values that would hold a target, and changes nothing in it. One goroutine at a time may use it.
type RowCheck interface {
	// Try takes rows of a table, as a copy has them. All those of one table come before any of the next.
	// It fails only if it can't go on. What is wrong with the rows is in the Findings.
	Try(ctx context.Context, table *schema.Table, rows []schema.Row) error
	// Findings returns what the rows have shown, as [Target.Check] does.
	Findings() (warnings []string, err error)
	Close()
}

// Rereader is a [RowCheck] that must read some tables a second time, in an order that it chooses.
type Rereader interface {
	// Reread comes after the last Try, and fails as that does.
	Reread(ctx context.Context, source Rows) error
}

// Rows reads a source's tables. Each call sees the rows as they are then.
type Rows interface {
	// IsWhole reports whether Try has had every row of a table.
	IsWhole(table *schema.Table) bool
	// Read emits a table's rows in batches, and reports whether those were all. Its only errors are those of emit.
	Read(table *schema.Table, emit func([]schema.Row) error) (whole bool, err error)
}
