package pipeline

import (
	"sync"
	"sync/atomic"
	"time"

	"rowrelay/schema"
)

// progress is how far capture has come since the pipeline started on this node.
type progress struct {
	// capturedAt is when the last change was captured, and committedAt when the source committed it, in microseconds.
	capturedAt, committedAt atomic.Int64

	mu     sync.Mutex
	copies map[schema.TableID]*copyProgress
}

type copyProgress struct {
	table          schema.TableID
	rows, estimate atomic.Int64
	// begun is when its reading began here, in microseconds, and earlier the rows that it had by then.
	begun, earlier atomic.Int64
	// ends are where its latest slices end in the log, and due the one that a target must have before the next is read.
	ends []uint64
	due  atomic.Uint64
}

func (c *copyProgress) placed(end uint64) {
	if c.ends = append(c.ends, end); len(c.ends) > slicesAhead {
		c.due.Store(max(c.due.Load(), c.ends[0]))
		c.ends = c.ends[1:]
	}
}

func (p *progress) of(table schema.TableID) *copyProgress {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.copies[table] == nil {
		p.copies[table] = &copyProgress{table: table}
	}
	return p.copies[table]
}

func (p *progress) resume(table schema.TableID, rows int64) *copyProgress {
	copying := p.of(table)
	copying.rows.Store(rows)
	copying.earlier.Store(rows)
	copying.begun.Store(time.Now().UnixMicro())
	return copying
}

func (c *copyProgress) status(table schema.Name) CopyStatus {
	status := CopyStatus{Table: table.String(), Rows: c.rows.Load(), EstimatedRows: c.estimate.Load()}
	if read := status.Rows - c.earlier.Load(); read > 0 && status.EstimatedRows > status.Rows {
		taken := time.Since(time.UnixMicro(c.begun.Load()))
		status.SecondsLeft = new(taken.Seconds() * float64(status.EstimatedRows-status.Rows) / float64(read))
	}
	return status
}

func (p *progress) captured(committed time.Time) {
	p.committedAt.Store(committed.UnixMicro())
	p.capturedAt.Store(time.Now().UnixMicro())
}

// lag is how old changes are when they are captured, or 0 if none came lately.
func (p *progress) lag() time.Duration {
	captured := time.UnixMicro(p.capturedAt.Load())
	if time.Since(captured) > time.Second {
		return 0
	}
	return captured.Sub(time.UnixMicro(p.committedAt.Load()))
}
