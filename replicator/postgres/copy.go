package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// A table with unpublished changes is copied again after at least recopyPause, and for at most a tenth of the time.
const recopyPause, recopyShare = 3 * time.Second, 10

// copyFrom logs the wanted tables, and closes the snapshot. The stream must stand at its position.
func (c *capture) copyFrom(ctx context.Context, s *snapshot) error {
	defer hangUp(s.conn)
	started := time.Now()
	// The snapshot's catalog is the one that is known to be right just here.
	if err := c.settle(s.catalog); err != nil {
		return err
	}
	if err := c.commit(); err != nil {
		return err
	}
	v, err := c.watcher.look(ctx)
	if err != nil {
		return err
	}
	c.schemas.clean, c.schemas.oldest = false, v.serial
	units := c.copyable(s.catalog, s.earlier, inOneSnapshot)
	scan := &scanner{monitor: c.log, sorts: c.slicer.Sorts, watcher: c.watcher, heard: &c.heard, units: map[schema.TableID]*unit{}}
	var defs []*schema.Table
	for _, u := range units {
		draft := c.tables[u.oid].revision()
		draft.note.Changes = s.counts.byTable[u.oid]
		t, _, err := c.define(draft)
		if err != nil {
			return err
		}
		defs, scan.units[t.def.ID] = append(defs, t.def), u
	}
	if err := estimate(ctx, s.conn, scan.units, c.log.Estimate); err != nil {
		return err
	}
	from := replicator.Snapshot{Origin: schema.Origin{Time: s.taken.UTC()}, Offset: uint64(s.at), Scans: []replicator.Scan{scan.through(s.conn)}, Sorted: scan.isSorted}
	for len(from.Scans) < min(replicator.Readers(len(defs)), c.readers.Spare()) {
		conn, err := c.shareSnapshot(ctx, s)
		if err != nil {
			c.readers.Failed(err)
			break // the first scan can read all tables
		}
		defer hangUp(conn)
		from.Scans = append(from.Scans, scan.through(conn))
	}
	if err := replicator.Copy(ctx, c.log, from, defs); err != nil {
		return err
	}
	took := time.Since(started)
	for _, u := range units {
		t := c.tables[u.oid]
		t.counted, t.recopyAt = s.counts.taken, time.Now().Add(max(s.counts.pause(u.oid), took*(recopyShare-1)))
	}
	// The stream gets its turn before the next copy.
	c.copies.wantedSince, c.copies.notBefore = time.Now(), time.Now().Add(min(took, longestWait))
	if scan.skipped.Load() {
		c.copies.notBefore = c.copies.notBefore.Add(retryPause)
	}
	c.woken.Store(true)
	return nil
}

// scanner reads tables in a snapshot, through several connections at once.
type scanner struct {
	monitor replicator.Monitor
	sorts   func(*schema.Table) bool
	sorted  sync.Map // of table ids
	watcher *watcher
	heard   *atomic.Int64
	units   map[schema.TableID]*unit
	skipped atomic.Bool
}

func estimate(ctx context.Context, conn *pgx.Conn, units map[schema.TableID]*unit, tell func(id schema.TableID, rows int64)) error {
	var ids, members []uint32
	for id, u := range units {
		for _, member := range u.members {
			ids, members = append(ids, uint32(id)), append(members, member.oid)
		}
	}
	rows, _ := conn.Query(ctx, `SELECT id, sum(greatest(reltuples, pg_stat_get_live_tuples(member)))::int8
		FROM unnest($1::oid[], $2::oid[]) t (id, member) JOIN pg_class c ON c.oid = member AND relkind = 'r' GROUP BY id`, ids, members)
	var id uint32
	var count int64
	_, err := pgx.ForEachRow(rows, []any{&id, &count}, func() error {
		tell(schema.TableID(id), count)
		return nil
	})
	return err
}

func (s *scanner) through(conn *pgx.Conn) replicator.Scan {
	return func(ctx context.Context, def *schema.Table, emit func(schema.Row) error) error {
		s.heard.Add(1)
		return s.table(ctx, conn, def, emit)
	}
}

// table holds a table's lock only while it reads it.
func (s *scanner) table(ctx context.Context, conn *pgx.Conn, def *schema.Table, emit func(schema.Row) error) error {
	u := s.units[def.ID]
	unaltered, err := s.lock(ctx, conn, u)
	warning, outcome := "", replicator.ErrSkip
	switch {
	case err == nil && unaltered:
		heard := func(row schema.Row) error {
			s.heard.Add(1)
			return emit(row)
		}
		order, err := s.order(ctx, conn, def)
		if err != nil {
			return err
		}
		if err := copyRows(ctx, conn, def, copySQL(def, u, "", order), heard); err != nil {
			return err
		}
		outcome = nil
	case err == nil || pgdb.Code(err) == pgdb.UndefinedTable:
	case pgdb.Code(err) != "" && !conn.IsClosed():
		warning = fmt.Sprintf("%s can't be copied now, and is tried again: %v", u.name, err)
	default:
		return err
	}
	if outcome != nil {
		s.skipped.Store(true)
	}
	s.monitor.Warn(fmt.Sprint("copy ", def.ID), warning)
	_, err = conn.Exec(ctx, "ROLLBACK TO scan; RELEASE scan")
	return cmp.Or(err, outcome)
}

// order leaves a small table as it lies. It is read again if it is interrupted.
func (s *scanner) order(ctx context.Context, conn *pgx.Conn, def *schema.Table) (string, error) {
	var large bool
	err := conn.QueryRow(ctx, `SELECT sum(pg_table_size(oid)) > 1 << 20 FROM unnest($1::oid[]) oid`, s.units[def.ID].memberOIDs()).Scan(&large)
	if !large || !s.sorts(def) {
		return "", err
	}
	s.sorted.Store(def.ID, true)
	return orderByKey(def), nil
}

func (s *scanner) isSorted(table schema.TableID) bool {
	_, sorted := s.sorted.Load(table)
	return sorted
}

// shapeSQL describes all that decides which rows and columns a COPY by name reads.
const shapeSQL = `SELECT concat(
	(SELECT array_agg((c.oid, c.relfilenode, c.relname, n.nspname) ORDER BY c.oid) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = ANY ($2)),
	(SELECT array_agg((inhrelid, inhdetachpending) ORDER BY inhrelid) FROM pg_inherits WHERE inhparent = ANY ($2)),
	(SELECT array_agg((attname, atttypid, atttypmod) ORDER BY attnum) FROM pg_attribute WHERE attrelid = $1 AND attnum BETWEEN 1 AND $3))`

// lock keeps a table from being altered, and reports whether it is still as the
// snapshot has it: a query sees the rows of its snapshot, but the tables of the present.
func (s *scanner) lock(ctx context.Context, conn *pgx.Conn, u *unit) (unaltered bool, err error) {
	if _, err := conn.Exec(ctx, "SAVEPOINT scan; SET LOCAL lock_timeout = '2s'; SET LOCAL enable_sort = off; SELECT FROM "+u.from()+" LIMIT 0"); err != nil {
		return false, err
	}
	members := u.memberOIDs()
	var then, now string
	if err := conn.QueryRow(ctx, shapeSQL, u.oid, members, len(u.attributes)).Scan(&then); err != nil {
		return false, err
	}
	err = s.watcher.with(func(present *pgx.Conn) error {
		return present.QueryRow(ctx, shapeSQL, u.oid, members, len(u.attributes)).Scan(&now)
	})
	return then == now, err
}

// from names the unit in a query, without the children of an inheritance parent.
func (u *unit) from() string {
	if u.partitioned {
		return pgdb.QuoteName(u.name)
	}
	return "ONLY " + pgdb.QuoteName(u.name)
}

// copySQL takes a condition and the end of a query, each of which may be empty.
func copySQL(def *schema.Table, u *unit, condition, order string) string {
	var names []string
	for _, column := range def.Columns {
		names = append(names, pgdb.Quote(column.Name))
	}
	columns := strings.Join(names, ", ")
	generated := slices.ContainsFunc(u.attributes, func(a attribute) bool { return a.stored || a.virtual })
	conditions := slices.DeleteFunc([]string{u.published.Filter, condition}, func(c string) bool { return c == "" })
	switch {
	case len(conditions) > 0:
		return fmt.Sprintf("COPY (SELECT %s FROM %s WHERE (%s)%s) TO STDOUT", columns, u.from(), strings.Join(conditions, ") AND ("), order)
	case u.partitioned || generated || names == nil || order != "":
		return fmt.Sprintf("COPY (SELECT %s FROM %s%s) TO STDOUT", columns, u.from(), order)
	}
	return fmt.Sprintf("COPY %s (%s) TO STDOUT", pgdb.QuoteName(u.name), columns)
}
