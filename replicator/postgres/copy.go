package postgres

import (
	"context"
	"time"

	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/scan"
	"rowrelay/replicator/postgres/internal/snapshot"
	"rowrelay/schema"
)

// This file has how a copy is put into the stream's order. When, and of which tables, is in schedule.go.

// startSnapshot has one opened beside the stream. The pool must have granted it a connection.
func (c *capture) startSnapshot(ctx context.Context) {
	open := c.snapshots.Start(c.at.LSN)
	c.group.Go(func() error {
		open(ctx)
		c.wake()
		return nil
	})
}

// copyIfDue copies from the snapshot that was started, once the stream has reached it.
func (c *capture) copyIfDue(ctx context.Context) error {
	if !c.snapshots.IsDue(c.at.LSN) {
		return nil
	}
	defer c.pool.Release()
	s, failure := c.snapshots.Take()
	if failure != nil {
		c.schedule.noteFailedSnapshot(time.Now())
		return ctx.Err()
	}
	if s == nil {
		return nil
	}
	return c.copyFrom(ctx, s)
}

// copyFrom logs the wanted tables, and closes the snapshot. The stream must stand at its position.
func (c *capture) copyFrom(ctx context.Context, s *snapshot.Snapshot) error {
	defer s.Close()
	started := time.Now()
	// The snapshot's catalog is the one that is known to be right just here.
	if err := c.history.Reconcile(s.Catalog); err != nil {
		return err
	}
	if err := c.commit(); err != nil {
		return err
	}
	view, err := c.catalogs.Refresh(ctx)
	if err != nil {
		return err
	}
	c.history.SkipViewsBefore(view)
	var tables []scan.Table
	for _, current := range c.wantedTables(s.Catalog, s.Earlier, inSnapshot) {
		t := c.history.Table(current.OID)
		if err := c.history.NoteCount(t, s.Counts.ByTable[current.OID].Value); err != nil {
			return err
		}
		tables = append(tables, scan.Table{Def: t.Definition(), Table: current})
	}
	skipped, err := c.snapshots.Copy(ctx, c.host.Log, s, tables)
	if err != nil {
		return err
	}
	now := time.Now()
	took := now.Sub(started)
	for _, t := range tables {
		c.schedule.noteTable(now, took, t.Def.ID, s.Counts.Taken, s.Counts.ByTable[t.OID])
	}
	c.schedule.forgetDropped(c.history.Tables())
	c.schedule.noteSnapshot(now, took, skipped)
	c.woken.Store(true)
	return nil
}

// beginChunkedCopies commits a CopyBegin for each of the tables that is ready. The scheduler then reads them through the chunker.
func (c *capture) beginChunkedCopies(ctx context.Context, tables []*catalog.Table) error {
	var begun bool
	for _, current := range tables {
		t := c.history.Table(current.OID)
		if !t.IsReconciled() {
			continue
		}
		if !t.IsComplete() {
			mustWait, err := c.earlyWriters.Remain(ctx, current, t.PublishingID())
			if err != nil {
				return err
			}
			if mustWait {
				continue
			}
		}
		if err := c.history.NoteComplete(t); err != nil {
			return err
		}
		if err := c.host.Append(&schema.Record{Op: schema.CopyBegin, Table: t.Definition()}); err != nil {
			return err
		}
		begun = true
	}
	if !begun {
		return nil
	}
	return c.commit()
}
