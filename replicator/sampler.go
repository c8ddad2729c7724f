package replicator

import (
	"context"
	"errors"

	"rowrelay/schema"
)

// Sampler is one connection that reads, for a check, the rows that a copy would. It reads a table in pages, and holds
// no lock or snapshot between them, so the rows aren't those of one moment. It is of no use after an error.
type Sampler interface {
	// Read emits about limit rows from a cursor on, and moves the cursor past them. It may reuse a row after emit.
	// The table is one of the report's.
	Read(ctx context.Context, table *schema.Table, from *Cursor, limit int, emit func(schema.Row) error) error
	Close()
}

// Cursor is how far a [Sampler] has read a table. Its zero value is the start.
type Cursor struct {
	// After is the last key, in a table that is read in key order. Offset is the source's own measure in any other.
	After  schema.Row
	Offset int64
	Done   bool
}

// ErrBusy is in the chain of a [Sampler]'s error for a table that is locked, or was altered since the report. A copy would wait.
var ErrBusy = errors.New("it is locked, or is being altered")

// ReadInKeyOrder is [Sampler.Read] for a table that read can give in spans.
func (c *Cursor) ReadInKeyOrder(
	table *schema.Table, limit int, emit func(schema.Row) error, read func(Span, func(schema.Row) error) error,
) error {
	var values []schema.Value
	var last schema.Row
	count := 0
	err := read(Span{Limit: limit, After: c.After}, func(row schema.Row) error {
		count++
		if count == limit {
			values = row.Values(values)
			last = last.AppendKey(table, values)
		}
		return emit(row)
	})
	c.After = last
	c.Done = err == nil && count < limit
	return err
}
