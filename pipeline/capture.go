package pipeline

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// capture is the replicator.Log of one call of a source's Capture.
type capture struct {
	ctx      context.Context
	pipeline *pipeline
	ledger   *ledger
	appender *appender
	state    replicator.State
	lastID   schema.TableID
	greeted  bool
	// committed is the last record of the last transaction.
	committed atomic.Uint64
	// lastChange is a record after which the log has no change of a row.
	lastChange uint64
	// position is the source's, as of the last commit that had one.
	position []byte

	slicer  replicator.Chunker
	readers sync.WaitGroup
	turns   turns
	errands chan *errand
	// errand is the next one, which waits for its watermark.
	errand    *errand
	windows   []*window
	bookmarks map[schema.TableID]*bookmark
	// unsliced are the tables whose next copy takes one snapshot.
	unsliced map[schema.TableID]bool
	keys     keyer
	// inOneSnapshot holds during a first copy for event targets, which then get no change before its row.
	inOneSnapshot  bool
	streamingSince time.Time
	// midSnapshot says that rows have been read since no copy was last under way.
	midSnapshot bool

	// The open transaction.
	defined map[schema.TableID]*schema.Table
	// effects are what its commit changes in the ledger, in order.
	effects []func(*edit)
	notes   notes
	// abandoned has why copies were given up.
	abandoned map[schema.TableID]string
	// begun are the new bookmarks, and moved all that have to be written.
	begun   []*bookmark
	moved   map[*bookmark]bool
	holding *holding
	// unkeyed are the tables of which a change can't be followed by its primary key.
	unkeyed []schema.TableID
	changes int64
	origin  time.Time
	// copying is the table whose row was read last.
	copying *copyProgress
}

func (c *capture) Resume() replicator.State { return c.withExclusions(c.state) }

func (c *capture) Identify(identity string) error {
	if c.state.Metadata == nil && c.pipeline.options.Foreground {
		if err := c.pipeline.inspectTargets(c.ctx, identity); err != nil {
			return err
		}
	}
	return c.ledger.update(c.ctx, func(e *edit) {
		e.source.Identity = identity
		if c.state.Position == nil { // so the source starts at its head
			for _, table := range c.state.Tables {
				c.doubtIndex(table)(e)
			}
		}
	})
}

func (c *capture) Remember(memo []byte) error {
	if c.state.Metadata == nil {
		c.pipeline.tellFootprint(memo)
	}
	return c.ledger.update(c.ctx, func(e *edit) { putBytes(&e.raw, c.ledger.keys.memo(), bytes.Clone(memo)) })
}

func (c *capture) NewTableID() schema.TableID {
	c.lastID++
	return c.lastID
}

func (c *capture) latest(id schema.TableID) *schema.Table {
	table := c.defined[id]
	if table == nil {
		c.ledger.read(func() { table = c.ledger.tables[id] })
	}
	return table
}

func (c *capture) Define(table *schema.Table) error {
	table.Version = 1
	previous := c.latest(table.ID)
	if previous != nil {
		table.Version = previous.Version + 1
	}
	c.defined[table.ID] = table
	c.spoilWindows(table.ID)
	seq, err := c.appender.append(c.ctx, &schema.Record{Op: schema.Define, Table: table})
	c.effects = append(c.effects, func(e *edit) {
		e.definitions = append(e.definitions, definition{Seq: seq, Table: table})
		e.source.LastTableID = max(e.source.LastTableID, table.ID)
		if previous != nil {
			e.redefine(previous, table, c.truncationAt(seq))
		}
	})
	return err
}

func (c *capture) Append(record *schema.Record) error {
	record = withheld(record)
	if c.holding != nil {
		return c.holding.append(c.ctx, record)
	}
	seq, err := c.appender.append(c.ctx, record)
	switch id := record.Table.ID; record.Op {
	case schema.CopyBegin:
		c.pipeline.options.connected()
		c.copying = c.pipeline.progress.resume(id, 0)
		table := record.Table
		c.effects = append(c.effects, func(e *edit) {
			e.beginCopy(id, seq)
			e.openCopy(table, c.truncationAt(seq), c.lastChange)
		})
		c.spoilWindows(id)
		c.beginBookmark(record, seq)
	case schema.Read:
		if c.copying == nil || c.copying.table != id {
			c.copying = c.pipeline.progress.of(id)
		}
		c.copying.rows.Add(1)
		c.noteRead(record)
	case schema.CopyEnd:
		c.dropBookmark(id)
		delete(c.unsliced, id)
		c.midSnapshot, c.streamingSince = c.midSnapshot && len(c.bookmarks) > 0, time.Time{}
		rows := c.pipeline.progress.of(id).rows.Load()
		c.effects = append(c.effects, func(e *edit) { e.endCopy(id, seq, rows) })
		if rows > 0 {
			c.pipeline.logger.Info(fmt.Sprintf("read %d rows of %s", rows, record.Table.Name))
		}
	default:
		c.changes++
		c.origin = record.Origin.Time
		c.noteChange(record, seq)
		c.noteUnkeyed(record)
		c.lastChange = seq
		if record.Op == schema.Truncate {
			table := record.Table
			c.effects = append(c.effects, func(e *edit) { e.followTruncate(table, seq) })
		}
	}
	return err
}

func (c *capture) Stale(id schema.TableID, reason string) { c.copyAgain(id, reason, (*edit).want) }

func (c *capture) Refresh(id schema.TableID, reason string) { c.copyAgain(id, reason, (*edit).refresh) }

func (c *capture) copyAgain(id schema.TableID, reason string, ask request) {
	c.spoilWindows(id)
	if table := c.latest(id); table != nil {
		c.effects = append(c.effects, c.doubtIndex(table), func(e *edit) {
			c.pipeline.logger.Info(fmt.Sprintf("%s needs a new copy: %s", table.Name, reason))
			e.missed(id, reason, ask)
		})
	}
}

func (c *capture) Commit(position []byte) error {
	if c.holding != nil {
		if err := c.holding.close(c.ctx); err != nil {
			return err
		}
	}
	if err := c.commit(position); err != nil {
		return err
	}
	if position != nil {
		c.position = append(c.position[:0], position...)
	}
	if c.changes > 0 {
		c.pipeline.progress.captured(c.origin)
		c.working()
	}
	c.reset()
	return c.appender.room.awaitLog(c.ctx)
}

// commit waits for the disk only if the ledger changes too, which is rare.
func (c *capture) commit(position []byte) error {
	if c.noteBookmarks(); len(c.effects) == 0 {
		c.committed.Store(c.appender.commit(position, c.changes, c.notes, nil))
		clear(c.notes)
		return context.Cause(c.ctx)
	}
	c.ledger.editing.Lock()
	defer c.ledger.editing.Unlock()
	e := c.ledger.newEdit()
	for _, effect := range c.effects {
		effect(e)
	}
	c.committed.Store(c.appender.commit(position, c.changes, c.notes, e))
	clear(c.notes)
	return c.appender.flush(c.ctx)
}

func (c *capture) Rollback() error {
	c.appender.rollback()
	committed := c.committed.Load()
	for _, w := range c.windows {
		w.forget(func(seq uint64) bool { return seq > committed })
	}
	// What the transaction did to bookmarks stands, which at worst reads some rows again.
	c.reset()
	return nil
}

func (c *capture) reset() {
	clear(c.defined)
	c.windows = slices.DeleteFunc(c.windows, func(w *window) bool { return w.closed.Load() })
	c.effects, c.holding, c.changes, c.unkeyed = nil, nil, 0, nil
}

func (c *capture) Durable() []byte {
	if position := c.appender.durable.Load(); position != nil {
		return *position
	}
	return nil
}

func (c *capture) Barrier() uint64 { return c.pipeline.barrier.Load() }

func (c *capture) Reached(barrier uint64) error {
	if err := c.appender.flush(c.ctx); err != nil {
		return err
	}
	err := c.ledger.update(c.ctx, func(e *edit) { e.source.MayStartOver, e.source.TakesOver = false, false })
	if err != nil {
		return err
	}
	c.working()
	c.pipeline.reached.Store(&mark{barrier: barrier, seq: c.ledger.visibleEnd(), at: time.Now()})
	c.ledger.changed.raise()
	return nil
}

// working notes that the source is streaming. It may still be refused a copy.
func (c *capture) working() {
	if !c.greeted && len(c.Wanted()) == 0 {
		c.greeted = true
		c.pipeline.options.connected()
	}
	c.pipeline.source.recovered()
}

func (c *capture) Warn(key, text string) { c.pipeline.source.warn(key, text) }

func (c *capture) Estimate(table schema.TableID, rows int64) {
	c.pipeline.progress.of(table).estimate.Store(rows)
}

func (c *capture) ReportLag(seen replicator.LagSample) { c.pipeline.sighted(seen) }
