package mysql

import (
	"context"
	"slices"

	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/snapshot"
	"rowrelay/schema"
)

// copier copies tables from one snapshot, at that snapshot's place in the stream.
type copier struct {
	follower  *follower
	snapshots *snapshot.Taker
	// wanted is [replicator.Scheduler.Wanted], and estimate is [replicator.Monitor.Estimate].
	wanted   func() []schema.TableID
	estimate func(schema.TableID, int64)
}

// copy makes one attempt, and returns the tables that it has copied, or for [snapshot.DefinitionsOnly] begun.
// A table that is busy, or altered meanwhile, is left out and stays wanted.
func (c copier) copy(ctx context.Context, request snapshot.Request, series *series) (copied []schema.TableID, err error) {
	f := c.follower
	snap, err := c.snapshots.Take(ctx, request)
	if err != nil {
		return nil, err
	}
	defer snap.Close()
	// MariaDB streams a commit a little before a snapshot can see it.
	if snap.Point().Before(f.lastCommit) {
		return nil, nil
	}
	catalog, err := snap.ReadCatalog(ctx, f.history)
	if err != nil || catalog == nil {
		return nil, err
	}
	if err := f.adopt(ctx, catalog, snap.Point(), c.wanted); err != nil {
		return nil, err
	}
	wanted := c.wanted()
	var tables []*schema.Table
	for _, name := range snap.Names() {
		table := f.history.Lookup(name.Namespace, name.Local)
		if table != nil && table.Definition != nil && slices.Contains(wanted, table.Definition.ID) && snap.Fits(table) {
			tables = append(tables, table.Definition)
		}
	}
	if request.Method == snapshot.DefinitionsOnly {
		return c.beginChunks(tables)
	}
	log := &copyLog{Log: f.log, follower: f, snapshot: snap, series: series, hasAllWanted: len(tables) == len(wanted)}
	err = c.logRows(ctx, log, snap, tables)
	return log.copied, err
}

// beginChunks leaves the rows to the host.
func (c copier) beginChunks(tables []*schema.Table) (begun []schema.TableID, err error) {
	for _, table := range tables {
		if err := c.follower.log.Append(&schema.Record{Op: schema.CopyBegin, Table: table}); err != nil {
			return nil, err
		}
		begun = append(begun, table.ID)
	}
	return begun, c.follower.save()
}

func (c copier) logRows(ctx context.Context, log replicator.Log, snap *snapshot.Snapshot, tables []*schema.Table) error {
	sorted := map[schema.TableID]bool{}
	for _, table := range tables {
		sorted[table.ID] = canChunk(c.follower.history, table)
		c.estimate(table.ID, c.follower.server.EstimateRows(ctx, table.Name))
	}
	from, err := snap.ForCopy(sorted)
	if err != nil {
		return err
	}
	return replicator.Copy(ctx, log, from, tables)
}

// copyLog receives the records of one snapshot.
type copyLog struct {
	replicator.Log
	follower     *follower
	snapshot     *snapshot.Snapshot
	series       *series
	hasAllWanted bool
	copied       []schema.TableID
}

func (l *copyLog) Append(record *schema.Record) error {
	switch record.Op {
	case schema.CopyBegin:
		if err := l.follower.storeScanHead(l.snapshot.ScanHead()); err != nil {
			return err
		}
	case schema.CopyEnd:
		l.copied = append(l.copied, record.Table.ID)
	default:
		record.Edge = l.series.edge(record.Edge, l.hasAllWanted && !l.snapshot.HasSkipped())
	}
	return l.Log.Append(record)
}

// series makes all snapshots until no table is wanted look like one.
type series struct{ begun bool }

// edge corrects the marks that a row has in its own snapshot, which may be the series' last.
func (s *series) edge(edge schema.Edge, isLast bool) schema.Edge {
	if s.begun {
		edge &^= schema.FirstOfSnapshot
	}
	s.begun = true
	if !isLast {
		edge &^= schema.LastOfSnapshot
	}
	return edge
}
