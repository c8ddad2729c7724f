// Package ddl changes the target's tables to follow the source's definitions: their columns, indexes and types.
// It runs each change, and stores the entries that describe the result, as one step that a crash can't split.
package ddl

import (
	"slices"

	"rowrelay/applier/internal/sqltarget/binding"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/drift"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/triggers"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/schema"
)

// Feed is what an editor needs of [applier.Feed].
type Feed interface {
	bookkeeping.Warner
	LeavesOut(table schema.TableID) bool
}

// Editor changes one owner's tables.
type Editor struct {
	tx       *txn.Tx
	store    *bookkeeping.Store
	tables   *bookkeeping.Tables
	names    *naming.Names
	binder   *binding.Binder
	mapper   *layout.Mapper
	drift    *drift.Detector
	triggers *triggers.Decider
	feed     Feed
}

// New returns an editor of the store's tables.
func New(
	tx *txn.Tx, store *bookkeeping.Store, binder *binding.Binder, detector *drift.Detector, decider *triggers.Decider, feed Feed,
) *Editor {
	return &Editor{
		tx: tx, store: store, tables: store.Tables(), names: store.Names(),
		binder: binder, mapper: binder.Mapper(), drift: detector, triggers: decider, feed: feed,
	}
}

// Change runs DDL, and stores the entries that describe its result. The DDL must change, create or remove the witness.
func (ed *Editor) Change(witness schema.Name, steps dialect.Steps, entries ...bookkeeping.Entry) error {
	var renewed []schema.TableID
	if len(steps.Once) > 0 && witness != ed.names.Spare(naming.Staging, entries[0].ID) {
		var err error
		renewed, err = ed.clearIdentities(entries)
		if err != nil {
			return err
		}
	}
	run := ed.runInTransaction
	if ed.tx.DDLCommits() {
		run = ed.runCommitting
	}
	if err := run(witness, steps, entries); err != nil {
		return err
	}
	for _, id := range renewed {
		if err := ed.drift.Accept(ed.tables.Get(id)); err != nil {
			return err
		}
	}
	return nil
}

// clearIdentities clears the identities in the entries that DDL is about to bring, and returns their ids. A table
// that has lost something already keeps its old one instead, so that the DDL doesn't hide the loss from the next check.
func (ed *Editor) clearIdentities(entries []bookkeeping.Entry) (cleared []schema.TableID, err error) {
	for i := range entries {
		e := &entries[i]
		if e.Gone {
			continue
		}
		if t := ed.tables.Get(e.ID); t != nil {
			lost, err := ed.drift.HasLost(t)
			if err != nil {
				return nil, err
			}
			if lost {
				continue
			}
		}
		e.Identity = catalog.Identity{}
		cleared = append(cleared, e.ID)
	}
	return cleared, nil
}

func (ed *Editor) runInTransaction(_ schema.Name, steps dialect.Steps, entries []bookkeeping.Entry) error {
	if len(steps.Once)+len(steps.Then) > 0 {
		traits := ed.tx.Traits()
		if err := ed.tx.Exec(slices.Concat(traits.CheckNow, steps.Once, steps.Then, traits.CheckLater)...); err != nil {
			return err
		}
	}
	ed.store.Keep(entries...)
	return nil
}

func (ed *Editor) runCommitting(witness schema.Name, steps dialect.Steps, entries []bookkeeping.Entry) error {
	entries[0].PendingDDL = steps.Then
	if len(steps.Once) > 0 {
		if err := ed.store.ExecIntended(witness, steps.Once, entries); err != nil {
			return err
		}
	}
	ed.store.Keep(entries...)
	return ed.RunPending(entries[0].ID)
}

// RunPending runs a table's [bookkeeping.Entry.PendingDDL], if it has any.
func (ed *Editor) RunPending(id schema.TableID) error {
	t := ed.tables.Get(id)
	if t == nil || len(t.PendingDDL) == 0 {
		return nil
	}
	if err := ed.store.Commit(); err != nil {
		return err
	}
	e := t.Entry
	if err := ed.tx.Exec(e.PendingDDL...); err != nil {
		// Once the table is stale, a copy or its last Define is on the way, and the statements no longer matter.
		if !ed.tx.IsRefusal(err) || !ed.feed.LeavesOut(id) {
			return ed.explainAlter(err, &e)
		}
	}
	e.PendingDDL = nil
	ed.store.Keep(e)
	return nil
}

// explainAlter asks for a copy if the rows are what kept DDL from working.
func (ed *Editor) explainAlter(err error, e *bookkeeping.Entry) error {
	if ed.tx.Cause(err) == dialect.Missing || e.Made && ed.RefusesRows(err) {
		return failure.NeedsCopy("the target can't alter it in place: "+failure.OneLine(err), e.ID)
	}
	return ed.tx.Explain(err, "alter", e.Name, dialect.ToAlter)
}

// RefusesRows reports whether DDL may have failed because of a table's rows.
func (ed *Editor) RefusesRows(err error) bool {
	cause := ed.tx.Cause(err)
	return cause == dialect.Rejected || cause == dialect.Duplicate
}

// Move renames a table to the name in its next entry.
func (ed *Editor) Move(t *bookkeeping.Table, next bookkeeping.Entry) error {
	steps := dialect.Steps{Once: ed.tx.Engine().Rename(dialect.Move{From: t.Name, To: next.Name})}
	return ed.ExplainRename(ed.Change(next.Name, steps, next), t)
}

// ExplainRename says what to do about a table that couldn't be renamed.
func (ed *Editor) ExplainRename(err error, t *bookkeeping.Table) error {
	if ed.tx.Cause(err) == dialect.Missing {
		return failure.NeedsCopy(failure.TableGone, t.ID)
	}
	return ed.tx.Explain(err, "rename", t.Name, dialect.ToAlter)
}
