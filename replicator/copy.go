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

// A chunk of copied rows is one transaction of the log, so that targets load a
// table while it is still being read.
const (
	chunkSize = 256 << 10
	chunkRows = 8192
)

// Snapshot is a consistent view of a source, at the position that its log has reached.
type Snapshot struct {
	Origin schema.Origin
	// Offset is the snapshot's LSN, or its position in Origin.File.
	Offset uint64
	// Scans read through one connection each, all in this same view. There is at least one.
	Scans []Scan
	// Sorted, if set, reports whether a scan that has begun keeps the order of the key, so that chunks can go on from any row.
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
// Their chunks take turns, so the order of records doesn't depend on timing.
// If it fails, the capture must end.
func Copy(ctx context.Context, log Log, snapshot Snapshot, tables []*schema.Table) error {
	var scanning sync.WaitGroup
	defer scanning.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var turns []*reading
	start := func(scan Scan) {
		if len(tables) > 0 {
			r := &reading{table: tables[0], scan: scan, chunks: make(chan chunk, 1)}
			tables = tables[1:]
			turns = append(turns, r)
			scanning.Go(func() { r.run(ctx) })
		}
	}
	for _, scan := range snapshot.Scans {
		start(scan)
	}
	w := copyWriter{log: log, snapshot: &snapshot, edge: schema.FirstOfSnapshot}
	for ; len(turns) > 0; turns = turns[1:] {
		r := turns[0]
		c, open := <-r.chunks
		if !open {
			return context.Cause(ctx)
		}
		if !c.isSkipped() {
			if c.err != nil {
				return fmt.Errorf("copy %s: %w", r.table.Name, c.err)
			}
			if err := w.write(r.table, c); err != nil {
				return err
			}
		}
		if c.last {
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

// chunk is a run of one table's rows. Only an empty table's has none.
type chunk struct {
	rows        []schema.Row
	first, last bool
	err         error
}

func (c chunk) isSkipped() bool { return errors.Is(c.err, ErrSkip) && c.first && len(c.rows) == 0 }

// reading is one table's scan, which hands its rows on in chunks.
type reading struct {
	table  *schema.Table
	scan   Scan
	chunks chan chunk
}

func (r *reading) run(ctx context.Context) {
	defer close(r.chunks)
	send := func(c chunk) error {
		select {
		case r.chunks <- c:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	next := chunk{first: true}
	var data []byte
	err := r.scan(ctx, r.table, func(row schema.Row) error {
		if len(data)+len(row) > chunkSize && len(next.rows) > 0 || len(next.rows) == chunkRows {
			if err := send(next); err != nil {
				return err
			}
			next = chunk{rows: make([]schema.Row, 0, len(next.rows)+1)}
			data = make([]byte, 0, chunkSize)
		}
		data = append(data, row...)
		next.rows = append(next.rows, data[len(data)-len(row):])
		return nil
	})
	next.last = true
	next.err = err
	_ = send(next) // if ctx has ended, the closed channel tells the writer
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

func (w *copyWriter) write(table *schema.Table, c chunk) error {
	if c.first {
		begin := schema.Record{Op: schema.CopyBegin, Table: table}
		if w.snapshot.Sorted == nil || !w.snapshot.Sorted(table.ID) {
			begin.Edge = schema.Unsorted
		}
		w.held = append(w.held, begin)
	}
	if len(c.rows) > 0 {
		if err := w.release(); err != nil {
			return err
		}
		if c.first {
			w.edge |= schema.FirstOfTable
		}
	}
	record := schema.Record{Op: schema.Read, Table: table, Origin: &w.snapshot.Origin, Offset: w.snapshot.Offset}
	for i, row := range c.rows {
		record.After = row
		record.Edge = w.edge
		w.edge = 0
		if record.After == nil {
			record.After = schema.Row{} // of a table with no columns
		}
		w.size += len(row) + 1
		if c.last && i == len(c.rows)-1 {
			record.Edge |= schema.LastOfTable
			w.held = append(w.held, record)
		} else if err := w.log.Append(&record); err != nil {
			return err
		}
	}
	if c.last {
		w.held = append(w.held, schema.Record{Op: schema.CopyEnd, Table: table})
	}
	if c.last && w.size < chunkSize {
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
