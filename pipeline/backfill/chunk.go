package backfill

import (
	"context"
	"reflect"
	"slices"
	"time"

	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// chunkSize bounds the bytes of a chunk, and so what a crash makes a copy read again.
	chunkSize = 4 << 20
	// ChunkRows bounds its rows.
	ChunkRows = 32 << 10
	// KeysAtOnce is the most rows that are read by their keys in one query.
	KeysAtOnce = 200
)

// chunk is the rows of one read of the source.
type chunk struct {
	// rows has nil in place of those that a later change took away.
	rows []schema.Row
	size int
	// more says that the span has further rows.
	more  bool
	taken time.Time
	// The read saw every change up to the record from, and none past head.
	from uint64
	head replicator.Watermark
}

// readChunk keeps at most so many rows of a span. Any goroutine may call it.
func (s *Scheduler) readChunk(
	ctx context.Context, reader replicator.Reader, table *schema.Table, span replicator.Span, maxRows int,
) (*chunk, error) {
	c := &chunk{from: s.log.Committed(), rows: make([]schema.Row, 0, maxRows)}
	var data []byte
	taken, err := reader.Read(ctx, table, span, func(row schema.Row) error {
		if c.more || len(c.rows) == maxRows || c.size >= 2*chunkSize {
			c.more = true
			return nil
		}
		if len(row) > cap(data)-len(data) {
			data = make([]byte, 0, max(len(row), min(c.size+4<<10, transactionSize)))
		}
		data = append(data, row...)
		c.rows = append(c.rows, data[len(data)-len(row):])
		c.size += len(row)
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.taken = taken
	c.head, err = s.chunker.Head(ctx)
	return c, err
}

// nextLimit returns how many rows to ask for after this chunk.
func (c *chunk) nextLimit() int {
	fitting := chunkSize * len(c.rows) / max(c.size, 1)
	return max(1, min(ChunkRows, 16*len(c.rows), fitting))
}

// remainingRows returns those that no change has taken away.
func (c *chunk) remainingRows() []schema.Row {
	return slices.DeleteFunc(c.rows, func(row schema.Row) bool { return row == nil })
}

// ReadKeys reads a table's rows by their keys, and passes them to a task at the place in the log where they are true.
// It returns len(keys). If the rows are too large to be held, it runs no task and returns how many would fit.
// It fails with [ErrRedefined] if the table's shape changes. Any goroutine but the capture's may call it.
func (s *Scheduler) ReadKeys(
	ctx context.Context, reader replicator.Reader, table *schema.Table, keys []schema.Row, use func([]schema.Row, replicator.Place) error,
) (int, error) {
	w := &window{}
	defer w.closed.Store(true)
	err := s.Do(ctx, func(replicator.Place) error {
		latest := s.log.Table(table.ID)
		if !SameShape(table, latest) {
			return ErrRedefined
		}
		s.windows.open(w, latest, s.Ancestors(latest))
		return nil
	})
	if err != nil {
		return 0, err
	}
	c, err := s.readChunk(ctx, reader, w.table, replicator.Span{Keys: keys}, len(keys))
	if err != nil {
		return 0, err
	}
	if c.more {
		return len(c.rows), nil
	}
	wait := s.submit(ctx, c.head, func(at replicator.Place) error {
		if _, err := w.update(c); err != nil {
			return err
		}
		return use(c.remainingRows(), at)
	})
	return len(keys), wait()
}

// SameShape reports whether rows that were read by one definition are still rows of a later one, which may be nil.
func SameShape(table, later *schema.Table) bool {
	if later == nil || later.Dropped {
		return false
	}
	return table.Name == later.Name && slices.Equal(table.Key, later.Key) && reflect.DeepEqual(table.Columns, later.Columns)
}
