package backfill

import (
	"sync"
	"sync/atomic"
	"time"

	"rowrelay/schema"
)

// chunksAhead may be in the log and not yet in any target. It bounds how long other tables' changes wait behind a copy.
const chunksAhead = 3

// Progress is how far the tables have been read since the pipeline started on this node.
// It outlasts a [Scheduler], and is safe for concurrent use. Its zero value is ready to use.
type Progress struct {
	mu     sync.Mutex
	tables map[schema.TableID]*tableProgress
}

type tableProgress struct {
	table          schema.TableID
	rows, estimate atomic.Int64
	// startedAt is when its reading began on this node, in microseconds, and startRows the rows that it had by then.
	startedAt, startRows atomic.Int64
	// ends are where its latest chunks end in the log, and due the one that a target must have before the next is read.
	ends []uint64
	due  atomic.Uint64
}

func (p *Progress) of(table schema.TableID) *tableProgress {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tables == nil {
		p.tables = map[schema.TableID]*tableProgress{}
	}
	if p.tables[table] == nil {
		p.tables[table] = &tableProgress{table: table}
	}
	return p.tables[table]
}

func (p *Progress) start(table schema.TableID, rows int64) *tableProgress {
	t := p.of(table)
	t.rows.Store(rows)
	t.startRows.Store(rows)
	t.startedAt.Store(time.Now().UnixMicro())
	return t
}

// logged notes where a chunk ends.
func (t *tableProgress) logged(end uint64) {
	t.ends = append(t.ends, end)
	if len(t.ends) > chunksAhead {
		t.due.Store(max(t.due.Load(), t.ends[0]))
		t.ends = t.ends[1:]
	}
}

// SetEstimate says about how many rows a table's copy has.
func (p *Progress) SetEstimate(table schema.TableID, rows int64) { p.of(table).estimate.Store(rows) }

// Rows returns how many the table's latest copy has had so far.
func (p *Progress) Rows(table schema.TableID) int64 { return p.of(table).rows.Load() }

// Forecast returns the rows so far, the estimate of all, and the seconds until then if that can be told.
func (p *Progress) Forecast(table schema.TableID) (rows, estimate int64, secondsLeft *float64) {
	t := p.of(table)
	rows = t.rows.Load()
	estimate = t.estimate.Load()
	readHere := rows - t.startRows.Load()
	if readHere <= 0 || estimate <= rows {
		return rows, estimate, nil
	}
	taken := time.Since(time.UnixMicro(t.startedAt.Load()))
	return rows, estimate, new(taken.Seconds() * float64(estimate-rows) / float64(readHere))
}
