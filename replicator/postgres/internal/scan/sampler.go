package scan

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/schema"
)

// sampler is the [replicator.Sampler] of a check's tables.
type sampler struct {
	conn     *pgx.Conn
	provider *session.Provider
	order    Order
	tables   map[schema.Name]*catalog.Table
}

// OpenSampler connects, to read the tables of a catalog.
func OpenSampler(ctx context.Context, config *pgx.ConnConfig, provider *session.Provider, order Order, cat *catalog.Catalog,
) (replicator.Sampler, error) {
	conn, err := pgdb.Connect(ctx, forPages(config))
	if err != nil {
		return nil, err
	}
	return &sampler{conn: conn, provider: provider, order: order, tables: cat.TablesByName()}, nil
}

func (s *sampler) Close() { pgdb.Close(s.conn) }

func (s *sampler) Read(ctx context.Context, def *schema.Table, from *replicator.Cursor, limit int, emit func(schema.Row) error) error {
	t := Table{def, s.tables[def.Name]}
	var err error
	if s.order.Sorts(def) {
		err = from.ReadInKeyOrder(def, limit, emit, func(span replicator.Span, emit func(schema.Row) error) error {
			return t.copyRows(ctx, s.conn, t.spanSQL(span), emit)
		})
	} else {
		err = s.readBlocks(ctx, t, from, limit, emit)
	}
	const undefinedColumn = "42703"
	if slices.Contains([]string{pgdb.LockNotAvailable, pgdb.UndefinedTable, undefinedColumn}, pgdb.Code(err)) {
		return fmt.Errorf("%w: %w", replicator.ErrBusy, err)
	}
	return s.provider.Explain(ctx, err)
}

// readBlocks reads the same range of blocks in each of a table's partitions.
func (s *sampler) readBlocks(ctx context.Context, t Table, from *replicator.Cursor, limit int, emit func(schema.Row) error) error {
	const usualRowsPerBlock = 50
	const query = `SELECT coalesce(max(pg_relation_size(oid)), 0) / current_setting('block_size')::int8 FROM unnest($1::oid[]) oid`
	var blocks int64
	if err := s.conn.QueryRow(ctx, query, t.MemberOIDs()).Scan(&blocks); err != nil {
		return err
	}
	end := from.Offset + int64(max(1, limit/usualRowsPerBlock/max(1, len(t.Members))))
	condition := fmt.Sprintf("ctid >= '(%d,0)' AND ctid < '(%d,0)'", from.Offset, end)
	if err := t.copyRows(ctx, s.conn, t.copySQL(condition, ""), emit); err != nil {
		return err
	}
	from.Offset = end
	from.Done = end >= blocks
	return nil
}
