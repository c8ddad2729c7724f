package mysql

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/schema"
)

// round is one attempt to copy some tables from one snapshot. A table that is
// busy, or altered meanwhile, drops out of it and stays wanted.
type round struct {
	*copier
	how    pinning
	chosen []*history.Table

	// names are the tables still in the round, and signatures what they were before the snapshot.
	names      []schema.Name
	signatures map[schema.Name]string
	point      binlog.Point
	taken      time.Time
	spool      *spool

	// pinned are the viewers whose snapshots are at point.
	pinned []*viewer

	sorted map[schema.TableID]bool
	copied []schema.TableID
	last   bool // no other table is wanted

	// The scans write these.
	mu      sync.Mutex
	skipped bool
	// doubt is a head that the binlog had once a table was held.
	doubt binlog.Point
}

func (r *round) close() {
	if r.spool != nil {
		_ = r.spool.file.Close()
	}
}

func (r *round) run(ctx context.Context) (err error) {
	r.signatures = map[schema.Name]string{}
	for _, table := range r.chosen {
		if r.signatures[table.Name], err = r.server.signature(ctx, table.Name); err != nil {
			return err
		}
		r.names = append(r.names, table.Name)
	}
	if err := r.pin(ctx); err != nil {
		return fmt.Errorf("open a snapshot: %w", err)
	}
	// MariaDB streams a commit a little before a snapshot can see it.
	if len(r.names) == 0 || r.point.Before(r.lastCommit) {
		return nil
	}
	catalog, err := r.readCatalog(ctx)
	if err != nil || catalog == nil {
		return err
	}
	if err := r.advanceTo(ctx, r.point); err != nil {
		return err
	}
	r.tables.outdate()
	if err := r.history.Adopt(catalog); err != nil {
		return err
	}
	if r.staleDescendants(r.log.Wanted()); r.log.dirty || r.saved != r.at.Point {
		if err := r.save(); err != nil {
			return err
		}
	}
	return r.copy(ctx)
}

// pin opens the snapshot, and learns the position at which it shows the tables.
func (r *round) pin(ctx context.Context) (err error) {
	if r.how == bySlices {
		r.point, err = r.head(ctx)
		return err
	}
	if err := r.lock(ctx); err != nil || len(r.names) == 0 {
		return err
	}
	if r.how == byQuiet {
		err = r.beginInQuiet(ctx)
	} else {
		err = r.begin()
	}
	if err != nil || len(r.names) == 0 {
		return err
	}
	if first := r.chosen[0]; !first.Transactional {
		r.spool, err = r.pinned[0].spool(first.Definition, r.options.Scratch, func() error { return r.locker.unlock(ctx) })
		if err != nil && !isAltered(err) {
			return err
		}
	}
	if err := r.locker.unlock(ctx); err != nil {
		return err
	}
	r.taken, err = r.pinned[0].now()
	return err
}

// begin opens the viewers' snapshots. With no lock held, a commit may come between two of them.
func (r *round) begin() (err error) {
	viewers := r.viewers[:min(len(r.viewers), len(r.names))]
	for _, v := range viewers {
		if err := v.begin(); err != nil {
			return err
		}
	}
	if r.how != byAsking {
		r.pinned = viewers
		r.point, err = viewers[0].head()
		return err
	}
	for _, v := range viewers {
		point, err := v.steadyPoint()
		if err != nil {
			return err
		}
		if r.pinned == nil || point == r.point {
			r.point, r.pinned = point, append(r.pinned, v)
		}
	}
	return nil
}

// lock keeps the names that it has locked, and those that no table has.
func (r *round) lock(ctx context.Context) error {
	r.locker.viewer = r.viewers[0]
	exists := func(name schema.Name) bool { return r.signatures[name] != "" }
	switch r.how {
	case byTableLocks:
		locked, err := r.locker.lockTables(ctx, slices.DeleteFunc(slices.Clone(r.names), func(name schema.Name) bool { return !exists(name) }))
		r.names = slices.DeleteFunc(r.names, func(name schema.Name) bool { return exists(name) && !slices.Contains(locked, name) })
		return err
	case byServerLock:
		// It must close every open table, which may take longer than any one lock.
		attempts := r.waits[r.chosen[0].Definition.ID].attempts
		locked, err := r.locker.lockServer(ctx, r.names, lockPatience*time.Duration(min(1+attempts/16, 5)))
		if !locked {
			r.names = nil
		}
		return err
	}
	return nil
}

// readCatalog returns the definitions at the snapshot, without holding a lock:
// they are those of the tables that are the same before it and after the reading.
func (r *round) readCatalog(ctx context.Context) (*history.Catalog, error) {
	for len(r.names) > 0 {
		catalog, err := r.history.Read(ctx, r.server.db, r.names)
		if err != nil {
			return nil, err
		}
		var steady []schema.Name
		for _, name := range r.names {
			if signature, err := r.server.signature(ctx, name); err != nil {
				return nil, err
			} else if signature == r.signatures[name] {
				steady = append(steady, name)
			}
		}
		if len(steady) == len(r.names) {
			return catalog, nil
		}
		r.names = steady
	}
	return nil, nil
}

func (r *round) copy(ctx context.Context) error {
	wanted := r.log.Wanted()
	var tables []*schema.Table
	for _, name := range r.names {
		table := r.history.Lookup(name.Namespace, name.Local)
		if table == nil || table.Definition == nil || !slices.Contains(wanted, table.Definition.ID) {
			continue
		}
		if r.spool == nil && table.Transactional || r.spool != nil && reflect.DeepEqual(r.spool.table.Columns, table.Definition.Columns) {
			tables = append(tables, table.Definition)
		}
	}
	if r.how == bySlices {
		return r.beginSlices(tables)
	}
	r.sorted = map[schema.TableID]bool{}
	for _, table := range tables {
		r.sorted[table.ID] = r.slicer.Sorts(table)
		r.log.Estimate(table.ID, r.server.estimate(ctx, table.Name))
	}
	r.last = len(tables) == len(wanted)
	from := replicator.Snapshot{Origin: schema.Origin{Time: r.taken, File: r.point.File}, Offset: r.point.Offset, Sorted: func(id schema.TableID) bool { return r.sorted[id] }}
	for _, v := range r.pinned {
		if err := v.Exec("SAVEPOINT opened"); err != nil {
			return err
		}
		from.Scans = append(from.Scans, func(ctx context.Context, table *schema.Table, emit func(schema.Row) error) error {
			// A scan that waits for the server ends only with its connection.
			defer context.AfterFunc(ctx, v.Close)()
			return r.scan(ctx, v, table, emit)
		})
	}
	return replicator.Copy(ctx, roundLog{r.log, r}, from, tables)
}

func (r *round) beginSlices(tables []*schema.Table) error {
	for _, table := range tables {
		if err := r.log.Append(&schema.Record{Op: schema.CopyBegin, Table: table}); err != nil {
			return err
		}
		r.copied = append(r.copied, table.ID)
	}
	return r.save()
}

func (r *round) scan(ctx context.Context, v *viewer, table *schema.Table, emit func(schema.Row) error) error {
	if r.spool != nil {
		return r.spool.scan(emit)
	}
	same, err := r.hold(ctx, v, table.Name)
	if same && r.sorted[table.ID] {
		err = v.scan(table, "", orderByKey(table), emit)
	} else if same {
		err = v.scan(table, "", "", emit)
	}
	if err != nil {
		return err
	}
	// This lets go of the table, so that an ALTER waits only for its own table's copy.
	if err := v.Exec("ROLLBACK TO SAVEPOINT opened"); err != nil || same {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.skipped = true
	return replicator.ErrSkip
}

// hold opens a table, which keeps it from being altered, and reports whether it has been already.
func (r *round) hold(ctx context.Context, v *viewer, name schema.Name) (same bool, err error) {
	if err := v.Exec("SELECT 1 FROM " + mydb.QuoteName(name) + " LIMIT 1"); isAltered(err) {
		return false, nil
	} else if err != nil {
		return false, r.server.explainRead(err, name)
	}
	if signature, err := r.server.signature(ctx, name); err != nil || signature != r.signatures[name] {
		return false, err
	}
	// It may still have swapped names with its like, which only the stream can tell.
	head, err := r.server.head(ctx)
	if err != nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.doubt.Before(head.Point) {
		r.doubt = head.Point
	}
	return true, nil
}

func (r *round) scanned() (skipped bool, doubt binlog.Point) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.skipped, r.doubt
}

// roundLog notes what a round copies, and makes several rounds look like one snapshot.
type roundLog struct {
	replicator.Log
	round *round
}

func (l roundLog) Append(record *schema.Record) error {
	r := l.round
	switch record.Op {
	case schema.CopyBegin:
		if _, doubt := r.scanned(); r.at.Before(doubt) && r.at.doubt.Before(doubt) {
			r.at.doubt = doubt
			if err := r.save(); err != nil {
				return err
			}
		}
	case schema.CopyEnd:
		r.copied = append(r.copied, record.Table.ID)
	default:
		if r.begun {
			record.Edge &^= schema.FirstOfSnapshot
		}
		if r.begun = true; record.Edge&schema.LastOfSnapshot == 0 {
			break
		}
		if skipped, _ := r.scanned(); skipped || !r.last {
			record.Edge &^= schema.LastOfSnapshot
		}
	}
	return l.Log.Append(record)
}
