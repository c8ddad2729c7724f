package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// sampler is the [replicator.Sampler] of a check's tables.
type sampler struct {
	source *source
	conn   *pgx.Conn
	units  map[schema.Name]*unit
	sorts  func(*schema.Table) bool
}

// completeReport adds what only a check needs to know of its tables.
func (c *capture) completeReport(ctx context.Context, report *replicator.Report) error {
	if len(report.Tables) == 0 {
		return nil
	}
	units := map[schema.Name]*unit{}
	for _, u := range c.watcher.latest.Load().units {
		units[u.name] = u
	}
	report.OpenSampler = func(ctx context.Context) (replicator.Sampler, error) {
		config := c.config.Copy()
		// Without statistics the planner may sort the whole table for each page.
		config.RuntimeParams["enable_sort"], config.RuntimeParams["lock_timeout"] = "off", "2s"
		conn, err := pgdb.Connect(ctx, config)
		if err != nil {
			return nil, err
		}
		return &sampler{source: c.slicer.source, conn: conn, units: units, sorts: c.slicer.Sorts}, nil
	}
	byOID := map[uint32]*schema.Table{}
	for _, def := range report.Tables {
		byOID[units[def.Name].oid] = def
	}
	return c.watcher.with(func(conn *pgx.Conn) error { return readOtherIndexes(ctx, conn, byOID) })
}

// readOtherIndexes leaves out those on a column that isn't mirrored, which is 0 for an expression.
func readOtherIndexes(ctx context.Context, conn *pgx.Conn, tables map[uint32]*schema.Table) error {
	rows, _ := conn.Query(ctx, `SELECT i.indrelid, c.relname, (i.indkey::int2[])[0:i.indnkeyatts - 1]
		FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
		WHERE i.indisvalid AND NOT i.indisprimary AND (i.indpred IS NOT NULL OR i.indexprs IS NOT NULL OR m.amname <> 'btree') ORDER BY 2`)
	var oid uint32
	var name string
	var columns []int16
	_, err := pgx.ForEachRow(rows, []any{&oid, &name, &columns}, func() error {
		def := tables[oid]
		isLeftOut := func(number int16) bool { return number != 0 && def.Position(schema.ColumnID(number)) < 0 }
		if def != nil && !slices.ContainsFunc(columns, isLeftOut) {
			def.OtherIndexes = append(def.OtherIndexes, name)
		}
		return nil
	})
	return err
}

func (s *sampler) Close() { hangUp(s.conn) }

func (s *sampler) Read(ctx context.Context, def *schema.Table, from *replicator.Cursor, limit int, emit func(schema.Row) error) (err error) {
	u := s.units[def.Name]
	if s.sorts(def) {
		err = from.ReadInKeyOrder(def, limit, emit, func(span replicator.Span, emit func(schema.Row) error) error {
			return copyRows(ctx, s.conn, def, spanSQL(def, u, span), emit)
		})
	} else {
		err = s.readBlocks(ctx, def, from, limit, emit)
	}
	const undefinedColumn = "42703"
	if slices.Contains([]string{pgdb.LockNotAvailable, pgdb.UndefinedTable, undefinedColumn}, pgdb.Code(err)) {
		return fmt.Errorf("%w: %w", replicator.ErrBusy, err)
	}
	return s.source.explainSetting(ctx, err)
}

// readBlocks reads the same range of blocks in each of a table's partitions.
func (s *sampler) readBlocks(ctx context.Context, def *schema.Table, from *replicator.Cursor, limit int, emit func(schema.Row) error) error {
	const usualRowsPerBlock = 50
	u := s.units[def.Name]
	var blocks int64
	err := s.conn.QueryRow(ctx, `SELECT coalesce(max(pg_relation_size(oid)), 0) / current_setting('block_size')::int8
		FROM unnest($1::oid[]) oid`, u.memberOIDs()).Scan(&blocks)
	if err != nil {
		return err
	}
	end := from.Offset + int64(max(1, limit/usualRowsPerBlock/max(1, len(u.members))))
	condition := fmt.Sprintf("ctid >= '(%d,0)' AND ctid < '(%d,0)'", from.Offset, end)
	if err := copyRows(ctx, s.conn, def, copySQL(def, u, condition, ""), emit); err != nil {
		return err
	}
	from.Offset, from.Done = end, end >= blocks
	return nil
}
