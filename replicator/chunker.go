package replicator

import (
	"context"
	"time"

	"rowrelay/schema"
)

// Chunker reads a source's tables beside its stream, with no lock, slot or long snapshot.
//
// A read sees every transaction that the log had committed when it began, and none past a
// [Watermark] that is taken after it. So its rows, with the changes between those two places
// applied to them, are true where the watermark is passed.
type Chunker interface {
	// Sorts reports whether a table can be read in parts, in the order of its key, and the stream
	// has all its changes. It is called as a Watermark is.
	Sorts(table *schema.Table) bool
	// Open connects, for as long as ctx lasts.
	Open(ctx context.Context) (Reader, error)
	// Columns asks the server, and not the log, for the names of a table's columns. It leaves out the excluded ones.
	Columns(ctx context.Context, table *schema.Table) ([]string, error)
	Head(ctx context.Context) (Watermark, error)
	// Wake asks for a call of [Scheduler.RunPending].
	Wake()
}

// Watermark reports whether the log has all changes and definitions up to some moment, and
// then where that was. It is called only within [Scheduler.RunPending].
type Watermark func(ctx context.Context) (at Place, passed bool, err error)

// Reader is one connection. It is of no use after an error.
type Reader interface {
	// Read returns the time on the source's clock. It may reuse a row after emit. If the table
	// is no longer as its definition says, it fails, or else the log gets a new definition or a
	// call of Stale before the next watermark.
	Read(ctx context.Context, table *schema.Table, span Span, emit func(schema.Row) error) (time.Time, error)
	// Estimate returns about how many rows a table has, or 0.
	Estimate(ctx context.Context, table *schema.Table) int64
	Close()
}

// Span chooses rows of a table. Its zero value is all of them. A key is a row of only the key's values.
type Span struct {
	// Limit asks for so many rows in key order: from the first, or those After a key.
	Limit int
	After schema.Row
	// Keys asks for the rows that have them.
	Keys []schema.Row
}
