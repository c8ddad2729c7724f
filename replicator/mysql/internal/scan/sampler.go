package scan

import (
	"context"
	"fmt"
	"math"

	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/schema"
)

// maxSkipped is how far a table without a key is read in pages, each of which has to skip the rows before it.
const maxSkipped = 100_000

// Traits say how a table can be sampled.
type Traits struct {
	// Sorted is [HasSortableKey].
	Sorted bool
	// Transactional says that no reader holds up its writers.
	Transactional bool
}

type sampler struct {
	conn   *Conn
	tables map[schema.TableID]Traits
}

// OpenSampler connects, for as long as ctx lasts. A sampler uses only that connection, and never
// the one for [server.Server.Query], so it works even after s has been closed.
func OpenSampler(ctx context.Context, s *server.Server, tables map[schema.TableID]Traits) (replicator.Sampler, error) {
	conn, err := Open(ctx, s)
	if err != nil {
		return nil, err
	}
	conn.waitWithoutAsking()
	return &sampler{conn: conn, tables: tables}, nil
}

func (s *sampler) Close() { s.conn.Close() }

func (s *sampler) Read(ctx context.Context, table *schema.Table, from *replicator.Cursor, limit int, emit func(schema.Row) error) error {
	defer context.AfterFunc(ctx, s.Close)()
	var err error
	if s.tables[table.ID].Sorted {
		err = from.ReadInKeyOrder(table, limit, emit, func(span replicator.Span, emit func(schema.Row) error) error {
			return s.conn.Read(table, "", spanSQL(table, span), emit)
		})
	} else {
		err = s.readAsStored(table, from, limit, emit)
	}
	if IsAltered(err) {
		return fmt.Errorf("%w: %w", replicator.ErrBusy, err)
	}
	return err
}

// readAsStored reads the rest of a large table in one statement, as its copy does, if that holds up no write.
func (s *sampler) readAsStored(table *schema.Table, from *replicator.Cursor, limit int, emit func(schema.Row) error) error {
	if from.Offset >= maxSkipped && s.tables[table.ID].Transactional {
		limit = math.MaxInt
	}
	count := 0
	err := s.conn.Read(table, "", fmt.Sprintf(" LIMIT %d OFFSET %d", limit, from.Offset), func(row schema.Row) error {
		count++
		return emit(row)
	})
	from.Offset += int64(count)
	from.Done = err == nil && count < limit
	return err
}
