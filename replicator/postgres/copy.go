package postgres

import (
	"context"
	"slices"
	"time"

	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/scan"
	"rowrelay/replicator/postgres/internal/snapshot"
	"rowrelay/schema"
)

// This file puts the copies that the pipeline's scheduler says are due into the stream's order.

// nearHead is how old the last streamed transaction may be, for the stream not to count as behind.
const nearHead = 2 * time.Second

// startDueCopies is called on each tick.
func (c *capture) startDueCopies(ctx context.Context) error {
	latest := c.catalogs.Latest()
	isNearHead := c.stream.IsQuiet() || c.at.LSN >= latest.Head || time.Since(c.lastCommitted).Abs() < nearHead
	var inChunks, inSnapshot []schema.TableID
	for _, due := range c.host.Due(!isNearHead) {
		if due.Chunked {
			inChunks = append(inChunks, due.Table)
		} else {
			inSnapshot = append(inSnapshot, due.Table)
		}
	}
	if !c.snapshots.IsStarted() {
		if len(c.copyable(inSnapshot, latest.Catalog, latest.Catalog)) == 0 {
			c.pool.Release()
		} else if c.pool.Reserve(ctx) {
			c.startSnapshot(ctx)
		}
	}
	return c.beginChunkedCopies(ctx, c.copyable(inChunks, latest.Catalog, latest.Catalog))
}

// copyable returns those of some tables that can be read as a catalog has them. A table must have been published in the
// same way in the earlier catalog, from before the snapshot was asked for. Otherwise a transaction that spans both may lack rows.
func (c *capture) copyable(ids []schema.TableID, cat, earlier *catalog.Catalog) []*catalog.Table {
	wanted := slices.Sorted(slices.Values(ids))
	if len(wanted) == 0 {
		return nil
	}
	var tables []*catalog.Table
	for _, current := range cat.Tables {
		t := c.history.Table(current.OID)
		before := earlier.Table(current.OID)
		if t == nil || before == nil || !current.IsPublished() || current.Published.ID != before.Published.ID {
			continue
		}
		id := t.Definition().ID
		if _, found := slices.BinarySearch(wanted, id); !found {
			continue
		}
		if cause, _ := current.Unreadable(cat.Role); cause == "" {
			tables = append(tables, current)
		}
	}
	return tables
}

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
		c.host.NoteAttempt(replicator.Attempt{Failed: true})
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
	// The snapshot takes all tables that are wanted by now, due or not.
	unchunked := slices.DeleteFunc(c.host.Wanted(), c.host.Chunked)
	for _, current := range c.copyable(unchunked, s.Catalog, s.Earlier) {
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
		c.recopies.noteTable(now, took, t.Def.ID, s.Counts.Taken, s.Counts.ByTable[t.OID])
	}
	c.recopies.forgetDropped(c.history.Tables())
	c.host.NoteAttempt(replicator.Attempt{Failed: skipped, HeldStream: took})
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
