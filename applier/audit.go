package applier

import (
	"context"
	"strings"

	"rowrelay/schema"
)

// Auditor reads what a database holds, and changes nothing.
type Auditor interface {
	// Table fails with a [*NeedsCopy] if the table is missing, and with [MissingColumns] if some of those are.
	Table(definition *schema.Table) (TargetTable, error)
	Close()
}

// MissingColumns has the source's names of the columns that a target's table lacks.
type MissingColumns []string

func (m MissingColumns) Error() string { return "the table lacks the columns " + strings.Join(m, ", ") }

// TargetTable is one table of a target, for comparing with the source's. Expected and Stored append values in a common
// form. The two are equal if, and only if, the target holds what the documented mapping makes of the source's value.
type TargetTable interface {
	// Expected takes the source's value of the column at a position of the definition. It reports whether it
	// has appended a substitute, even if the target allows none. It is safe for concurrent use.
	Expected(dst []byte, position int, raw []byte) (out []byte, substitute bool, err error)
	// Stored takes a value from Scan.
	Stored(dst []byte, position int, data []byte) []byte
	// Scan reads all rows in one snapshot, and returns the checkpoint in it. The values are valid during emit.
	Scan(ctx context.Context, emit func(values []schema.Value) error) (schema.Position, error)
	// Computes reports whether the target computes a column's values itself.
	Computes(position int) bool
	// Shared reports whether the table may have rows from other writers.
	Shared() bool
	// Repairable reports whether rows can be repaired one by one, in any order.
	Repairable() bool
}
