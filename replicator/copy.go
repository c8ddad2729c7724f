package replicator

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"rowrelay/schema"
)

// A slice of copied rows is one transaction of the log, so that targets load a
// table while it is still being read.
const sliceSize, sliceRows = 256 << 10, 8192

// Snapshot is a consistent view of a source, at the position that its log has reached.
type Snapshot struct {
	Origin schema.Origin
	// Offset is the snapshot's LSN, or its position in Origin.File.
	Offset uint64
	// Scans read through one connection each, all in this same view. There is at least one.
	Scans []Scan
	// Sorted, if set, reports whether a scan that has begun keeps the order of the key, so that slices can go on from any row.
	Sorted func(schema.TableID) bool
}

// ErrSkip is the error of a [Scan] that can't read a table just now, and has
// emitted none of its rows. The table gets no records, and so stays wanted.
var ErrSkip = errors.New("the table is left for a later copy")

// Scan calls emit with each row of a table, and may reuse the row afterwards.
// It runs on a goroutine of its own, so of the log it may only use [Monitor].
type Scan func(ctx context.Context, table *schema.Table, emit func(schema.Row) error) error

// MaxReaders is the most scans that a snapshot has.
const MaxReaders = 4

// Readers returns how many scans are worth having for so many tables.
func Readers(tables int) int { return min(tables, MaxReaders, max(2, runtime.GOMAXPROCS(0)/2)) }

// Copy logs the tables' rows, and commits. Each scan reads one table at a time.
// Their slices take turns, so the order of records doesn't depend on timing.
// If it fails, the capture must end.
func Copy(ctx context.Context, log Log, snapshot Snapshot, tables []*schema.Table) error {
	var scanning sync.WaitGroup
	defer scanning.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var turns []*reading
	start := func(scan Scan) {
		if len(tables) > 0 {
			r := &reading{table: tables[0], scan: scan, slices: make(chan slice, 1)}
			tables, turns = tables[1:], append(turns, r)
			scanning.Go(func() { r.run(ctx) })
		}
	}
	for _, scan := range snapshot.Scans {
		start(scan)
	}
	w := copyWriter{log: log, snapshot: &snapshot, edge: schema.FirstOfSnapshot}
	for ; len(turns) > 0; turns = turns[1:] {
		r := turns[0]
		s, open := <-r.slices
		switch {
		case !open:
			return context.Cause(ctx)
		case errors.Is(s.err, ErrSkip) && s.first && len(s.rows) == 0:
		case s.err != nil:
			return fmt.Errorf("copy %s: %w", r.table.Name, s.err)
		default:
			if err := w.write(r.table, s); err != nil {
				return err
			}
		}
		if s.last {
			start(r.scan)
		} else {
			turns = append(turns, r)
		}
	}
	return w.close()
}

// Empty logs a copy of no rows, for a table that was created just now.
func Empty(log Log, table *schema.Table) error {
	if err := log.Append(&schema.Record{Op: schema.CopyBegin, Table: table}); err != nil {
		return err
	}
	return log.Append(&schema.Record{Op: schema.CopyEnd, Table: table})
}

// slice is a run of one table's rows. Only an empty table's has none.
type slice struct {
	rows        []schema.Row
	first, last bool
	err         error
}

type reading struct {
	table  *schema.Table
	scan   Scan
	slices chan slice
}

func (r *reading) run(ctx context.Context) {
	defer close(r.slices)
	send := func(s slice) error {
		select {
		case r.slices <- s:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	next := slice{first: true}
	var data []byte
	err := r.scan(ctx, r.table, func(row schema.Row) error {
		if len(data)+len(row) > sliceSize && len(next.rows) > 0 || len(next.rows) == sliceRows {
			if err := send(next); err != nil {
				return err
			}
			next, data = slice{rows: make([]schema.Row, 0, len(next.rows)+1)}, make([]byte, 0, sliceSize)
		}
		data = append(data, row...)
		next.rows = append(next.rows, data[len(data)-len(row):])
		return nil
	})
	next.last, next.err = true, err
	_ = send(next) // the closed channel says so
}

// copyWriter holds a table's last row back: only a further row, or the lack of
// one, tells whether it is the snapshot's last.
type copyWriter struct {
	log      Log
	snapshot *Snapshot
	held     []schema.Record // that row, and the ends and beginnings that follow it
	edge     schema.Edge     // for the next row
	size     int             // bytes since the last commit
}

func (w *copyWriter) write(table *schema.Table, s slice) error {
	if s.first && w.snapshot.Sorted != nil && w.snapshot.Sorted(table.ID) {
		w.held = append(w.held, schema.Record{Op: schema.CopyBegin, Table: table})
	} else if s.first {
		w.held = append(w.held, schema.Record{Op: schema.CopyBegin, Table: table, Edge: schema.Unsorted})
	}
	if len(s.rows) > 0 {
		if err := w.release(); err != nil {
			return err
		}
		if s.first {
			w.edge |= schema.FirstOfTable
		}
	}
	record := schema.Record{Op: schema.Read, Table: table, Origin: &w.snapshot.Origin, Offset: w.snapshot.Offset}
	for i, row := range s.rows {
		record.After, record.Edge, w.edge = row, w.edge, 0
		if record.After == nil {
			record.After = schema.Row{} // of a table with no columns
		}
		if w.size += len(row) + 1; s.last && i == len(s.rows)-1 {
			record.Edge |= schema.LastOfTable
			w.held = append(w.held, record)
		} else if err := w.log.Append(&record); err != nil {
			return err
		}
	}
	if s.last {
		w.held = append(w.held, schema.Record{Op: schema.CopyEnd, Table: table})
	}
	if s.last && w.size < sliceSize {
		return nil
	}
	w.size = 0
	return w.log.Commit(nil)
}

func (w *copyWriter) release() error {
	for i := range w.held {
		if err := w.log.Append(&w.held[i]); err != nil {
			return err
		}
	}
	w.held = slices.Delete(w.held, 0, len(w.held))
	return nil
}

func (w *copyWriter) close() error {
	if len(w.held) > 0 && w.held[0].Op == schema.Read {
		w.held[0].Edge |= schema.LastOfSnapshot
	}
	if err := w.release(); err != nil {
		return err
	}
	return w.log.Commit(nil)
}
