// Package rows turns the binlog's table maps and rows events into a log's records. It adds a record for each action of a
// foreign key, which the binlog leaves out. What no record can carry makes its table stale.
package rows

import (
	"context"
	"errors"

	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/journal"
	"rowrelay/replicator/mysql/internal/rowimage"
	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema"
	"rowrelay/schema/binread"
)

// History is what is needed of a [history.History].
type History interface {
	Lookup(database, table string) *history.Table
	ByID(id schema.TableID) *history.Table
	Selects(database, table string) bool
	Distrust(ctx context.Context, conn history.Conn, database, table, reason string) error
	Reread(ctx context.Context, conn history.Conn, table schema.Name, reason string) error
	SideEffects(ctx context.Context, conn history.Conn, name schema.Name) (tables []schema.TableID, reason string, err error)
}

// Writer is for one goroutine.
type Writer struct {
	log     *journal.Journal
	catalog history.Conn
	history History
	// afterCatalog is called when a table map has had its table read from the catalog.
	afterCatalog func() error

	// plans are by the tables' numbers in the binlog. One is up to date if it has this generation.
	plans      map[uint64]*plan
	generation int
	// distrusted are the descriptions for which the catalog has been read since
	// the last statement or copy. Reading it again would tell nothing new.
	distrusted map[string]bool

	// cascaded are the tables whose cascades were left out of the log, since their first copy had yet to begin.
	cascaded map[schema.TableID]bool
	images   images
}

// NewWriter returns one that needs [Writer.SetHistory]. It calls afterCatalog when it has had the
// history look for a table in the catalog, before it logs or passes over any of that table's rows.
func NewWriter(log *journal.Journal, catalog history.Conn, afterCatalog func() error) *Writer {
	return &Writer{
		log: log, catalog: catalog, afterCatalog: afterCatalog,
		plans: map[uint64]*plan{}, distrusted: map[string]bool{}, cascaded: map[schema.TableID]bool{},
	}
}

// Circumstances are what the caller knows about a rows event, beyond its content.
type Circumstances struct {
	// RolledBack says that the transaction later undoes the event, as far as its table can be rolled back.
	RolledBack bool
	// Prepared says that the transaction is an XA one. It may be committed after a first copy, so its changes are always kept.
	Prepared bool
	// Distrust, if set, is why no definition can be trusted. The event then only makes its tables stale.
	Distrust string
}

// Write logs an event of a table that it [Writer.Knows]. It reports whether the event concerns any mirrored table.
func (w *Writer) Write(ctx context.Context, event *binlog.Rows, given Circumstances) (matters bool, err error) {
	p := w.plans[event.Table]
	if p.generation != w.generation {
		if err := w.resolve(ctx, p); err != nil {
			return false, err
		}
	}
	if err := w.clarifyLabels(ctx, p, event); err != nil {
		return false, err
	}
	for _, id := range p.sideEffects {
		w.log.Stale(id, p.sideEffectReason)
	}
	switch {
	case p.table == nil || p.table.Transactional && given.RolledBack:
		return false, nil
	case given.Distrust != "":
		w.giveUp(p.table, event, given.Distrust)
		return true, nil
	case !p.fits || event.Columns != len(p.table.Layout) || len(event.Images) == 0:
		w.giveUp(p.table, event, reasonUnfit)
		return true, nil
	}
	err = w.eachRow(p, event, given.Prepared)
	w.images.shrink()
	if errors.Is(err, wire.ErrMalformed) {
		w.giveUp(p.table, event, reasonUnfit)
		return true, nil
	}
	return true, err
}

const reasonUnfit = "its rows in the binlog don't fit its definition"

// giveUp marks all that a rows event may have changed.
func (w *Writer) giveUp(table *history.Table, event *binlog.Rows, reason string) {
	if table.Definition != nil {
		w.log.Stale(table.Definition.ID, reason)
	}
	if event.Cascades && event.Change != binlog.Insert {
		for i := range table.References {
			w.staleReference(table, &table.References[i], event.Change == binlog.Delete)
		}
	}
}

// change is one row's change. Its values are in the writer's images.
type change struct {
	*plan
	op schema.Op
	// index is its place in its event.
	index uint32
	// logs says that the row itself is logged, and cascades that its foreign keys' actions are.
	logs, cascades bool
	// whole says that its images have all columns.
	whole    bool
	prepared bool
}

var operations = [...]schema.Op{
	binlog.Insert: schema.Insert, binlog.Update: schema.Update, binlog.PartialUpdate: schema.Update, binlog.Delete: schema.Delete,
}

func (w *Writer) eachRow(p *plan, event *binlog.Rows, prepared bool) error {
	c := change{plan: p, prepared: prepared}
	c.logs = p.columns != nil && (prepared || !w.log.AwaitsFirstCopy(p.table.Definition.ID))
	c.cascades = event.Cascades && event.Change != binlog.Insert && p.keys != nil
	if !c.logs && !c.cascades {
		return nil
	}
	c.whole = rowimage.Whole(event.Before, event.Columns) && rowimage.Whole(event.After, event.Columns)
	images := &w.images
	for from := binread.New(event.Images); from.Len() > 0; c.index++ {
		start := from
		c.op = operations[event.Change]
		if c.cascades || p.rowEnd >= 0 {
			if err := images.keys.read(p.keys, &from, event, &images.scratch); err != nil {
				return err
			}
			images.keys.split()
			c.op = p.effect(c.op, &images.keys)
		}
		if c.logs {
			from = start
			err := images.columns.read(p.columns, &from, event, &images.scratch)
			if errors.Is(err, rowimage.ErrDifference) {
				w.log.Stale(p.table.Definition.ID, err.Error()+"; binlog_row_image=FULL avoids that")
				continue
			}
			if err != nil {
				return err
			}
		}
		if from.Len() == start.Len() {
			return wire.ErrMalformed
		}
		if c.op == 0 {
			continue
		}
		if err := w.logChange(&c); err != nil {
			return err
		}
	}
	return nil
}

// effect returns what a change does to the current rows of a table that MariaDB
// versions, or 0 for nothing. There a deletion is an update that ends the row's period.
func (p *plan) effect(op schema.Op, keys *pair) schema.Op {
	switch {
	case p.rowEnd < 0:
		return op
	case p.hasEnded(keys.old) || op == schema.Insert && p.hasEnded(keys.new):
		return 0
	case p.hasEnded(keys.new):
		return schema.Delete
	}
	return op
}

// hasEnded reports whether a versioned row's period ends before the highest time or transaction id.
func (p *plan) hasEnded(image []schema.Value) bool {
	if len(image) == 0 {
		return false
	}
	end := image[p.slots[p.rowEnd]]
	switch string(end.Data) {
	case "2038-01-19 03:14:07.999999", "2106-02-07 06:28:15.999999", "18446744073709551615", "-1":
		return false
	}
	return end.State == schema.Present
}

// logChange logs a row's change and its cascades, in an order that also suits a target with foreign keys:
// a deletion comes after its cascades into other tables, and all other cascades come after their cause.
func (w *Writer) logChange(c *change) error {
	comesFirst := func(child *schema.Table) bool { return c.op == schema.Delete && child != c.table.Definition }
	if c.cascades && c.op == schema.Delete {
		if err := w.cascade(c, comesFirst); err != nil {
			return err
		}
	}
	if c.logs {
		if err := w.logRow(c); err != nil {
			return err
		}
	}
	if !c.cascades {
		return nil
	}
	return w.cascade(c, func(child *schema.Table) bool { return !comesFirst(child) })
}

func (w *Writer) logRow(c *change) error {
	definition := c.table.Definition
	before, after := w.images.columns.before, w.images.columns.after
	if !c.whole {
		var lack string
		after, lack = w.images.complete(c.table, c.op)
		if lack != "" {
			w.log.Stale(definition.ID, "a partial row image lacks "+lack+"; binlog_row_image=FULL avoids that")
			return nil
		}
	}
	switch c.op {
	case schema.Insert:
		before = nil
	case schema.Delete:
		after = nil
	}
	for _, row := range [...]schema.Row{before, after} {
		if len(row) > replicator.MaxRowSize {
			return rowimage.TooLarge(definition, row)
		}
	}
	return w.append(c.op, c.index, definition, before, after)
}

func (w *Writer) append(op schema.Op, index uint32, table *schema.Table, before, after schema.Row) error {
	origin, offset := w.log.Origin()
	w.images.record = schema.Record{Op: op, Index: index, Offset: offset, Table: table, Before: before, After: after, Origin: origin}
	return w.log.Append(&w.images.record)
}
