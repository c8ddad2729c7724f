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

// Unconnected is the error of a database's Check that couldn't log in. Further tries might lock the account.
type Unconnected struct{ Err error }

func (e *Unconnected) Error() string { return e.Err.Error() }

func (e *Unconnected) Unwrap() error { return e.Err }
