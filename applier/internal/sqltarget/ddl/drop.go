package ddl

import (
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/dialect"
)

// MergeWarning is the kind of warning, for [bookkeeping.Entry.Warn], which says that a copy waits to be merged.
const MergeWarning = "merge"

// MarkDropped is for a table that the source has dropped. It leaves the table as it is, and gives up any copy.
func (ed *Editor) MarkDropped(t *bookkeeping.Table) error {
	e := t.Entry
	e.Dropped = true
	t.Warn(ed.feed, MergeWarning, "")
	return ed.DropStaging(e)
}

// DropStaging gives up a table's copy, if it is staged, by dropping its spares: the staging table, and the
// working tables of its merge. With that it stores e as the table's entry, changed to describe the visible table alone.
func (ed *Editor) DropStaging(e bookkeeping.Entry) error {
	var steps dialect.Steps
	if e.Staged {
		steps.Then = ed.names.DropSpares(e.ID)
	}
	e.Definition = e.Visible()
	e.OldDefinition = nil
	e.Staged = false
	e.Copy = bookkeeping.Complete
	return ed.tx.Explain(ed.Change(e.Name, steps, e), "drop the staging of", e.Name, dialect.ToAlter)
}

// Forget drops a table's entry and its staging. The table stays.
func (ed *Editor) Forget(t *bookkeeping.Table) error {
	if t.Staged {
		if err := ed.MarkDropped(t); err != nil {
			return err
		}
	}
	e := t.Entry
	e.Gone = true
	ed.store.Keep(e)
	return nil
}

// DropTable drops a table in the target, with its entry.
func (ed *Editor) DropTable(t *bookkeeping.Table) error {
	e := t.Entry
	e.Gone = true
	err := ed.Change(e.Name, dialect.Steps{Once: []string{ed.names.Drop(e.Name)}}, e)
	return ed.tx.Explain(err, "drop", e.Name, dialect.ToAlter)
}
