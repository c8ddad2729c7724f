package snapshot

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/scan"
	"rowrelay/schema"
)

// Copy logs the rows of some of a snapshot's tables, and commits. The stream must stand at the snapshot's position.
// It reports whether it has skipped any table, which happens to one that is locked or has been altered since.
func (c *Copier) Copy(ctx context.Context, log replicator.Log, s *Snapshot, tables []scan.Table) (skipped bool, err error) {
	if err := scan.Estimate(ctx, s.conn, tables, c.config.Monitor.Estimate); err != nil {
		return false, err
	}
	r := &reading{config: c.config, tables: map[schema.TableID]scan.Table{}}
	var defs []*schema.Table
	for _, t := range tables {
		r.tables[t.Def.ID] = t
		defs = append(defs, t.Def)
	}
	from := replicator.Snapshot{
		Origin: schema.Origin{Time: s.taken.UTC()},
		Offset: uint64(s.At),
		Scans:  []replicator.Scan{r.through(s.conn)},
		Sorted: r.isSorted,
	}
	for len(from.Scans) < min(replicator.Readers(len(defs)), c.config.Pool.Spare()) {
		conn, err := c.share(ctx, s)
		if err != nil {
			c.config.Pool.Failed(err)
			break // the first scan can read all tables
		}
		defer pgdb.Close(conn)
		from.Scans = append(from.Scans, r.through(conn))
	}
	err = replicator.Copy(ctx, log, from, defs)
	return r.skipped.Load(), err
}

// reading is the state of one copy, which several connections read at once.
type reading struct {
	config Config
	tables map[schema.TableID]scan.Table
	// sorted has the ids of the tables that are read in the order of their keys.
	sorted  sync.Map
	skipped atomic.Bool
}

func (r *reading) isSorted(table schema.TableID) bool {
	_, sorted := r.sorted.Load(table)
	return sorted
}

// through returns a scan that counts each table and row as a sign of life.
func (r *reading) through(conn *pgx.Conn) replicator.Scan {
	activity := r.config.Activity
	return func(ctx context.Context, def *schema.Table, emit func(schema.Row) error) error {
		activity.Add(1)
		return r.scanTable(ctx, conn, r.tables[def.ID], func(row schema.Row) error {
			activity.Add(1)
			return emit(row)
		})
	}
}

// scanTable holds a table's lock only while it reads it.
func (r *reading) scanTable(ctx context.Context, conn *pgx.Conn, t scan.Table, emit func(schema.Row) error) error {
	unaltered, err := r.lock(ctx, conn, t)
	var warning string
	if err != nil && pgdb.Code(err) != pgdb.UndefinedTable {
		if pgdb.Code(err) == "" || conn.IsClosed() {
			return err
		}
		warning = fmt.Sprintf("%s can't be copied now, and is tried again: %v", t.Name, err)
	}
	if unaltered {
		if err := r.readRows(ctx, conn, t, emit); err != nil {
			return err
		}
	}
	r.config.Monitor.Warn(fmt.Sprint("copy ", t.Def.ID), warning)
	if _, err := conn.Exec(ctx, "ROLLBACK TO scan; RELEASE scan"); err != nil {
		return err
	}
	if !unaltered {
		r.skipped.Store(true)
		return replicator.ErrSkip
	}
	return nil
}

// readRows sorts a large table, so that an interrupted copy can go on in chunks. A small one is then read again.
func (r *reading) readRows(ctx context.Context, conn *pgx.Conn, t scan.Table, emit func(schema.Row) error) error {
	var large bool
	const query = `SELECT sum(pg_table_size(oid)) > 1 << 20 FROM unnest($1::oid[]) oid`
	if err := conn.QueryRow(ctx, query, t.MemberOIDs()).Scan(&large); err != nil {
		return err
	}
	order := scan.Order{Encoding: r.config.Shared.Encoding()}
	if !large || !order.Sorts(t.Def) {
		return t.Read(ctx, conn, emit)
	}
	r.sorted.Store(t.Def.ID, true)
	return t.ReadSorted(ctx, conn, emit)
}

// shapeQuery describes all that decides which rows and columns a COPY by name reads.
const shapeQuery = `SELECT concat(
	(SELECT array_agg((c.oid, c.relfilenode, c.relname, n.nspname) ORDER BY c.oid)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = ANY ($2)),
	(SELECT array_agg((inhrelid, inhdetachpending) ORDER BY inhrelid) FROM pg_inherits WHERE inhparent = ANY ($2)),
	(SELECT array_agg((attname, atttypid, atttypmod) ORDER BY attnum) FROM pg_attribute WHERE attrelid = $1 AND attnum BETWEEN 1 AND $3))`

// lock sets the savepoint "scan", and keeps a table from being altered. It reports whether the table is
// still as the snapshot has it: a query sees the rows of its snapshot, but the tables of the present.
func (r *reading) lock(ctx context.Context, conn *pgx.Conn, t scan.Table) (unaltered bool, err error) {
	if _, err := conn.Exec(ctx, "SAVEPOINT scan; SET LOCAL lock_timeout = '2s'; SET LOCAL enable_sort = off; "+t.LockSQL()); err != nil {
		return false, err
	}
	members := t.MemberOIDs()
	var then, now string
	if err := conn.QueryRow(ctx, shapeQuery, t.OID, members, len(t.Attributes)).Scan(&then); err != nil {
		return false, err
	}
	if err := r.config.Shared.QueryRow(ctx, shapeQuery, t.OID, members, len(t.Attributes)).Scan(&now); err != nil {
		return false, err
	}
	return then == now, nil
}
