package mysql

import (
	"context"
	"fmt"
	"math"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// mostSkipped is how far a table without a key is read in pages, each of which has to skip the rows before it.
const mostSkipped = 100_000

// sampler is the [replicator.Sampler] of a check's tables.
type sampler struct {
	*viewer
	// sorted has the tables that can be read in key order, and transactional those whose writers no reader holds up.
	sorted, transactional map[schema.TableID]bool
}

// completeReport adds what only a check needs to know of its tables.
func (c *capture) completeReport(report *replicator.Report) {
	if len(report.Tables) == 0 {
		return
	}
	sorted, transactional := map[schema.TableID]bool{}, map[schema.TableID]bool{}
	for _, def := range report.Tables {
		table := c.history.ByID(def.ID)
		sorted[def.ID], transactional[def.ID] = hasSortableKey(def), table != nil && table.Transactional
		def.OtherIndexes = c.history.OtherIndexes(def)
	}
	report.OpenSampler = func(ctx context.Context) (replicator.Sampler, error) {
		v, err := openViewer(ctx, c.server)
		if err != nil {
			return nil, err
		}
		v.Working = func() bool { return true } // asking would take a second connection
		return &sampler{viewer: v, sorted: sorted, transactional: transactional}, nil
	}
}

func (s *sampler) Read(ctx context.Context, table *schema.Table, from *replicator.Cursor, limit int, emit func(schema.Row) error) (err error) {
	defer context.AfterFunc(ctx, s.Close)()
	if s.sorted[table.ID] {
		err = from.ReadInKeyOrder(table, limit, emit, func(span replicator.Span, emit func(schema.Row) error) error {
			return s.scan(table, "", spanSQL(table, span), emit)
		})
	} else {
		err = s.readAsStored(table, from, limit, emit)
	}
	if isAltered(err) {
		return fmt.Errorf("%w: %w", replicator.ErrBusy, err)
	}
	return err
}

// readAsStored reads the rest of a large table in one statement, as its copy does, if that holds up no write.
func (s *sampler) readAsStored(table *schema.Table, from *replicator.Cursor, limit int, emit func(schema.Row) error) error {
	if from.Offset >= mostSkipped && s.transactional[table.ID] {
		limit = math.MaxInt
	}
	count := 0
	err := s.scan(table, "", fmt.Sprintf(" LIMIT %d OFFSET %d", limit, from.Offset), func(row schema.Row) error {
		count++
		return emit(row)
	})
	from.Offset, from.Done = from.Offset+int64(count), err == nil && count < limit
	return err
}
