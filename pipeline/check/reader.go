package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// A page aims at pageBytes. The first is small, since nothing is known of the rows' size.
	firstPageRows = 16
	pageRows      = 5000
	pageBytes     = 2 << 20
	// batchBytes bounds the rows in memory, should a page turn out larger.
	batchBytes = 2 * pageBytes
)

// reader reads a source's tables in pages, and reports to the source's result what it can't read.
type reader struct {
	open func(context.Context) (replicator.Sampler, error)
	// scan lifts the limits of a sample.
	scan    bool
	result  *Result
	sampler replicator.Sampler
}

// connect reports whether there is a connection.
func (r *reader) connect(ctx context.Context) bool {
	if r.sampler != nil {
		return true
	}
	sampler, err := r.open(ctx)
	if err != nil {
		r.result.addUnlessExplained(err)
		return false
	}
	r.sampler = sampler
	return true
}

func (r *reader) close() {
	if r.sampler != nil {
		r.sampler.Close()
		r.sampler = nil
	}
}

func (r *reader) isLate(deadline time.Time) bool { return !r.scan && !time.Now().Before(deadline) }

// readAll emits the tables' rows in batches, and returns the tables of which it has read every row.
func (r *reader) readAll(ctx context.Context, tables []*schema.Table, emit func(*schema.Table, []schema.Row)) map[schema.TableID]bool {
	whole := map[schema.TableID]bool{}
	deadline := time.Now().Add(sampleTime)
	for i, table := range tables {
		left := time.Until(deadline)
		if r.isLate(deadline) || !r.connect(ctx) {
			break
		}
		// Most tables are small, so one may take more than an equal share.
		share := max(left/time.Duration(len(tables)-i), left/10)
		if r.readTable(ctx, table, time.Now().Add(share), func(rows []schema.Row) { emit(table, rows) }) {
			whole[table.ID] = true
		}
	}
	return whole
}

// readTable emits a table's rows in batches, and reports whether those were all. The reader must be connected.
func (r *reader) readTable(ctx context.Context, table *schema.Table, deadline time.Time, emit func([]schema.Row)) (whole bool) {
	var cursor replicator.Cursor
	var batch []schema.Row
	var rows, size, batchSize int
	flush := func() {
		if len(batch) > 0 {
			emit(batch)
		}
		batch = nil
		batchSize = 0
	}
	limit := firstPageRows
	for {
		err := r.sampler.Read(ctx, table, &cursor, limit, func(row schema.Row) error {
			rows++
			size += len(row)
			batch = append(batch, slices.Clone(row))
			batchSize += len(row)
			if batchSize >= batchBytes || len(batch) > pageRows {
				flush()
			}
			return nil
		})
		hasEnough := !r.scan && (rows >= sampleRows || size >= sampleBytes) || r.isLate(deadline)
		if err != nil || cursor.Done || hasEnough {
			flush()
			r.noteUnread(table, err)
			return cursor.Done
		}
		// The first page waits for the second, so that a small table goes to the targets in one piece.
		if limit > firstPageRows {
			flush()
		}
		rowSize := 1 + size/max(1, rows)
		limit = max(1, min(pageRows, pageBytes/rowSize))
	}
}

func (r *reader) noteUnread(table *schema.Table, err error) {
	if err == nil {
		return
	}
	r.close()
	if errors.Is(err, replicator.ErrBusy) {
		r.result.warn(fmt.Sprintf("the rows of table %s weren't read, since %s; check again later", table.Name, err))
		return
	}
	r.result.addUnlessExplained(fmt.Errorf("read table %s: %w", table.Name, err))
}
