// Package staging gets a copy's rows into the table that readers see. The [Copier] sends them straight there if the table is empty
// and plain. Otherwise they go to a staging table, and the [Merger] then makes the table equal to that, so that readers
// never find it half filled, and what the user has added to it stays.
package staging

import (
	"slices"

	"rowrelay/applier/internal/sqltarget/assign"
	"rowrelay/applier/internal/sqltarget/binding"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/ddl"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/drift"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/ownership"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/applier/internal/sqltarget/triggers"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/schema"
)

// Config is what a [Copier] and a [Merger] work with.
type Config struct {
	Tx       *txn.Tx
	Store    *bookkeeping.Store
	Owners   *ownership.Registry
	Triggers *triggers.Decider
	Binder   *binding.Binder
	Drift    *drift.Detector
	Editor   *ddl.Editor
	Assigner *assign.Assigner
	Feed     ddl.Feed
}

// Copier begins and ends the copies of one owner's tables.
type Copier struct {
	tx       *txn.Tx
	store    *bookkeeping.Store
	owners   *ownership.Registry
	triggers *triggers.Decider
	binder   *binding.Binder
	drift    *drift.Detector
	editor   *ddl.Editor
	assigner *assign.Assigner
	feed     ddl.Feed
}

// NewCopier returns a copier of the store's tables.
func NewCopier(c Config) *Copier {
	return &Copier{
		tx: c.Tx, store: c.Store, owners: c.Owners, triggers: c.Triggers, binder: c.Binder,
		drift: c.Drift, editor: c.Editor, assigner: c.Assigner, feed: c.Feed,
	}
}

// Begin takes a CopyBegin, and prepares where the rows go. Each step can be repeated, and the last one records that the copy has begun.
func (c *Copier) Begin(record *schema.Record) error {
	if err := c.triggers.CheckNewTables(); err != nil {
		return err
	}
	t, found, err := c.assigner.TableFor(record.Table)
	if err == nil && t == nil {
		err = c.editor.CreatePacked(record.Table, func(definition *schema.Table) error { return c.create(definition, record.Seq) })
	} else if err == nil {
		err = c.beginIn(t, found, record)
	}
	return failure.Blame(record.Table.ID, err)
}

// begun returns the entry of a table whose copy begins at a record.
func (c *Copier) begun(e bookkeeping.Entry, definition *schema.Table, seq uint64) bookkeeping.Entry {
	progress := c.store.Progress()
	e.Definition = definition
	e.Copy = bookkeeping.Running
	e.Dropped = false
	e.ByValue = true
	e.Begun = schema.Position{Epoch: progress.Epoch(), Seq: seq}
	e.BegunAfter = progress.Next().Seq
	return e
}

func (c *Copier) create(definition *schema.Table, seq uint64) error {
	tables := c.store.Tables()
	name, _, err := tables.NameFor(definition)
	if err != nil {
		return err
	}
	l, err := c.binder.Mapper().Own(name, definition)
	if err != nil {
		return err
	}
	if err := c.owners.TakeOver(name); err != nil {
		return err
	}
	if err := c.owners.FreeName(name); err != nil {
		return err
	}
	e := bookkeeping.Entry{ID: definition.ID, Name: name, Wanted: tables.Wanted(definition), Made: true, Marked: true}
	return c.createTable(l, c.begun(e, definition, seq))
}

func (c *Copier) createTable(l *layout.Layout, e bookkeeping.Entry) error {
	err := c.editor.Change(l.Name, dialect.Steps{Once: c.tx.Engine().Create(l)}, e)
	return c.tx.Explain(err, "create", l.Name, dialect.ToCreate)
}

// beginIn begins a copy into a table that exists.
func (c *Copier) beginIn(t *bookkeeping.Table, found *catalog.Table, record *schema.Record) error {
	if err := found.CheckFit(t.Name); err != nil {
		return err
	}
	if err := c.triggers.DecideForCopy(t); err != nil {
		return err
	}
	// The copy is for whichever table is there now.
	before := t.Identity
	if err := c.drift.Accept(t); err != nil {
		return err
	}
	if err := c.discardEarlier(t, found); err != nil {
		return err
	}
	definition, err := c.editor.PackForCopy(t, record.Table)
	if err != nil {
		return err
	}
	if !t.Made {
		if err := c.editor.PrepareUsers(t, definition); err != nil {
			return err
		}
	}
	visible, err := c.binder.Visible(&t.Entry)
	if err != nil {
		return err
	}
	if err := c.binder.RefuseMismatched(visible.Layout, record.Table); err != nil {
		return err
	}
	hasRows, err := c.tx.HasRows(visible.Layout.SQL, sqltext.True)
	if err != nil {
		return c.tx.Explain(err, "read", t.Name, dialect.ToWrite)
	}
	// A table that has taken another's place may look empty only because a restore has yet to commit its rows.
	if hasRows || before.Differs(t.Identity) || binding.NeedsStaging(visible, &t.Entry, record.Table) {
		stage := func(definition *schema.Table) error {
			return c.stage(t, c.begun(t.Entry, definition, record.Seq), visible.Layout)
		}
		return c.editor.CreatePacked(definition, stage)
	}
	if t.Made {
		if err := c.editor.AlterEmpty(t, definition); err != nil {
			return c.tx.Explain(err, "alter", t.Name, dialect.ToAlter)
		}
	}
	c.store.Keep(c.begun(t.Entry, definition, record.Seq))
	return nil
}

// discardEarlier undoes a copy that didn't reach the visible table whole, and brings
// the entry into line with the columns that the table really has.
func (c *Copier) discardEarlier(t *bookkeeping.Table, found *catalog.Table) error {
	e := t.Entry
	if c.assigner.Unshares(t) {
		if err := c.owners.CheckSole(e.Name); err != nil {
			return err
		}
		e.Shared = false
	}
	if !e.Staged && e.Copy == bookkeeping.Running && !t.Shared {
		c.tx.Enqueue(c.tx.Guards().InMode(e.Name, "DELETE FROM "+c.tx.Traits().Rows(e.Name, e.Only))...)
	}
	if e.Made {
		l, err := c.binder.Mapper().Own(e.Name, e.Visible())
		if err != nil {
			return err
		}
		e.Definition = asFound(l, found)
		e.OldDefinition = nil
	}
	return c.editor.DropStaging(e)
}

// asFound returns a layout's definition without the columns, or the key, that the table has lost.
func asFound(l *layout.Layout, found *catalog.Table) *schema.Table {
	definition := l.Source.Clone()
	definition.Columns = nil
	definition.PrimaryKey = nil
	for p, existing := range l.Bind(found) {
		if existing != nil {
			definition.Columns = append(definition.Columns, l.Source.Columns[p])
		}
	}
	definition.Key = nil
	if slices.ContainsFunc(found.Unique, l.IsKey) {
		definition.Key = layout.Positions(definition, layout.KeyIDs(l.Source))
	}
	return definition
}

// stage creates a table's staging, given the entry of its new copy.
func (c *Copier) stage(t *bookkeeping.Table, e bookkeeping.Entry, visible *layout.Layout) error {
	e.Staged = true
	e.Checked = visible.Requirements()
	if e.Made {
		e.OldDefinition = t.Definition
	}
	l, err := c.binder.Staging(&e, visible)
	if err != nil {
		return err
	}
	e.Checked.MarkLapsing(visible, l)
	// One may be left from an entry that was deleted by hand.
	dropOld := dialect.Steps{Then: []string{c.store.Names().DropSpare(naming.Staging, e.ID)}}
	if err := c.editor.Change(l.Name, dropOld, t.Entry); err != nil {
		return c.tx.Explain(err, "drop", l.Name, dialect.ToAlter)
	}
	return c.createTable(l, e)
}

// End takes a table's CopyEnd. It reports whether a merge is due, which has to wait until no source transaction is open.
func (c *Copier) End(t *bookkeeping.Table) (mergeDue bool) {
	e := t.Entry
	if e.Staged {
		e.Copy = bookkeeping.Ended
	} else {
		e.Copy = bookkeeping.Complete
		e.Filled = true
	}
	c.store.Keep(e)
	return e.Staged
}

// DiscardStale drops a staged copy that another will replace. It is called when the feed starts,
// since later the feed may have read up to that other copy, and the table would no longer look stale.
func (c *Copier) DiscardStale(t *bookkeeping.Table) error {
	// A copy that began past the checkpoint may be the one that ends the staleness, and its CopyBegin won't be applied again.
	if !t.Staged || !c.feed.LeavesOut(t.ID) || t.Begun.Seq > c.store.Progress().Stored().Seq {
		return nil
	}
	t.Warn(c.feed, ddl.MergeWarning, "")
	return c.editor.DropStaging(t.Entry)
}
