package replicator

import (
	"fmt"

	"rowrelay/schema"
)

// sliceSize is how many bytes of copied rows make one transaction of the log,
// so that targets load a table while it is still being read.
const sliceSize, sliceRows = 256 << 10, 8192

// Snapshot is a consistent view of a source, at the position that its log has reached.
type Snapshot struct {
	Origin schema.Origin
	// Offset is the snapshot's LSN, or its position in Origin.File.
	Offset uint64
	// Scan calls emit with each row of a table. It may reuse the row afterwards.
	Scan func(table *schema.Table, emit func(schema.Row) error) error
	// Scans read through one connection each, all in this same view. There is at least one.
	Scans []Scan
}

// Copy logs the tables' rows, and commits. If it fails, the capture must end.
func Copy(log Log, snapshot Snapshot, tables []*schema.Table) error {
	c := copier{log: log, held: schema.Record{Op: schema.Read, Origin: &snapshot.Origin, Offset: snapshot.Offset}}
	first := schema.FirstOfSnapshot
	for _, table := range tables {
		c.marks = append(c.marks, schema.Record{Op: schema.CopyBegin, Table: table})
		first |= schema.FirstOfTable
		err := snapshot.Scan(table, func(row schema.Row) error {
			if err := c.release(); err != nil {
				return err
			}
			c.held.Table, c.held.Edge, c.held.After = table, first, append(c.held.After[:0], row...)
			first = 0
			return nil
		})
		if err != nil {
			return fmt.Errorf("copy %s: %w", table.Name, err)
		}
		c.held.Edge |= schema.LastOfTable
		c.marks = append(c.marks, schema.Record{Op: schema.CopyEnd, Table: table})
	}
	c.held.Edge |= schema.LastOfSnapshot
	if err := c.release(); err != nil {
		return err
	}
	return log.Commit(nil)
}

// Empty logs a copy of no rows, for a table that was created just now.
func Empty(log Log, table *schema.Table) error {
	if err := log.Append(&schema.Record{Op: schema.CopyBegin, Table: table}); err != nil {
		return err
	}
	return log.Append(&schema.Record{Op: schema.CopyEnd, Table: table})
}

// copier runs one row behind the scan: only the next row, or the lack of one,
// tells whether a row is the last.
type copier struct {
	log   Log
	held  schema.Record   // a row if its Table is set
	marks []schema.Record // the ends and beginnings that follow the held row
	size  int             // bytes since the last commit
}

func (c *copier) release() error {
	if c.held.Table != nil {
		if err := c.log.Append(&c.held); err != nil {
			return err
		}
		c.size += len(c.held.After)
	}
	for i := range c.marks {
		if err := c.log.Append(&c.marks[i]); err != nil {
			return err
		}
	}
	c.marks = c.marks[:0]
	if c.size < sliceSize {
		return nil
	}
	c.size = 0
	return c.log.Commit(nil)
}
