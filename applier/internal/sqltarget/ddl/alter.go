package ddl

import (
	"reflect"
	"slices"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/schema"
)

// Alter moves a table, or its staging, to a new definition. The table has its new name already.
func (ed *Editor) Alter(t *bookkeeping.Table, definition *schema.Table) error {
	definition, err := ed.followPack(t, definition)
	if err != nil {
		return err
	}
	e := t.Entry
	switch {
	case e.Made && e.Staged:
		err = ed.alterStaging(t, definition)
	case e.Made:
		err = ed.AlterOwn(t, definition)
	case e.Staged && !sameShape(e.Definition, definition):
		err = failure.NeedsCopy("it was altered while it was being copied", e.ID)
	default:
		err = ed.alterUsers(e, definition, false)
	}
	return ed.explainAlter(err, &e)
}

func sameShape(a, b *schema.Table) bool {
	return reflect.DeepEqual(a.Columns, b.Columns) && slices.Equal(a.Key, b.Key) && slices.Equal(a.KeyPrefixes, b.KeyPrefixes)
}

// AlterOwn alters the visible table, which rowrelay made, and keeps its rows.
func (ed *Editor) AlterOwn(t *bookkeeping.Table, definition *schema.Table) error {
	d, err := ed.Compare(t.Name, t.Visible(), definition)
	if err != nil {
		return err
	}
	if err := ed.checkAltered(t, d); err != nil {
		return err
	}
	if !d.recopy {
		if err := ed.Unindex(t, d); err != nil {
			return err
		}
	}
	steps, err := ed.Plan(d)
	if err != nil {
		return err
	}
	return ed.redefine(t, steps, definition)
}

// AlterEmpty is [Editor.AlterOwn] for a table without rows.
func (ed *Editor) AlterEmpty(t *bookkeeping.Table, definition *schema.Table) error {
	d, err := ed.Compare(t.Name, t.Visible(), definition)
	if err != nil {
		return err
	}
	if err := ed.Unindex(t, d); err != nil {
		return err
	}
	steps, err := ed.PlanEmpty(d)
	if err != nil {
		return err
	}
	return ed.redefine(t, steps, definition)
}

func (ed *Editor) redefine(t *bookkeeping.Table, steps dialect.Steps, definition *schema.Table) error {
	e := t.Entry
	e.Definition = definition
	e.OldDefinition = nil
	return ed.Change(e.Name, steps, e)
}

// alterStaging leaves the visible table to the merge.
func (ed *Editor) alterStaging(t *bookkeeping.Table, definition *schema.Table) error {
	name := ed.names.Spare(naming.Staging, t.ID)
	d, err := ed.Compare(name, t.Definition, definition)
	if err != nil {
		return err
	}
	steps, err := ed.Plan(d)
	if err != nil {
		return err
	}
	e := t.Entry
	e.OldDefinition = e.Visible()
	e.Definition = definition
	return ed.Change(name, steps, e)
}

// checkAltered asks for a copy if the source has retyped a column that the user has retyped too, and its rows don't carry over.
func (ed *Editor) checkAltered(t *bookkeeping.Table, d *Difference) error {
	retyped := d.From.Where(func(was int) bool {
		column := d.From.Source.Columns[was]
		p := d.To.Source.Position(column.ID)
		return p >= 0 && (d.To.Source.Columns[p].Type.Native != column.Type.Native || slices.Contains(d.retyped, column.ID))
	})
	if len(retyped) == 0 {
		return nil
	}
	visible, err := ed.binder.Visible(&t.Entry)
	if err != nil {
		return err
	}
	l := visible.Layout
	for _, was := range retyped {
		column := &l.Columns[was]
		if !column.IsUsers() {
			continue
		}
		id := l.Source.Columns[was].ID
		from, to := &d.From.Columns[was].Column, &d.To.Columns[d.To.Source.Position(id)].Column
		// The column gets rowrelay's new type, by a cast from the user's.
		isMiscast := column.Translated && slices.Contains(d.retyped, id)
		if isMiscast || !l.Types().KeepsRows(from, to, column.Existing) {
			return respelled(column.Name, t.ID)
		}
	}
	return nil
}

func respelled(column string, id schema.TableID) error {
	return failure.NeedsCopy("the source's new type gives the target's column "+column+" its values in another form", id)
}

// AddKeys gives an invisible key to each of rowrelay's tables that was made before the server began to require one.
func (ed *Editor) AddKeys() error {
	if !ed.tx.Traits().RequiresKeys {
		return nil
	}
	for _, t := range ed.tables.All() {
		var err error
		if t.Made && !t.Dropped {
			err = ed.addKey(t, t.Name, t.Visible())
		}
		if t.Staged && err == nil {
			err = ed.addKey(t, ed.names.Spare(naming.Staging, t.ID), t.Definition)
		}
		if err != nil {
			return failure.Blame(t.ID, err)
		}
	}
	return nil
}

func (ed *Editor) addKey(t *bookkeeping.Table, name schema.Name, definition *schema.Table) error {
	l, err := ed.mapper.Own(name, definition)
	if err != nil || l.HasPrimaryKey() {
		return err
	}
	if err := ed.tx.Sync(); err != nil {
		return err
	}
	steps, err := ed.askToAlter(&dialect.Alteration{From: l, To: l})
	if err != nil || len(steps.Once) == 0 {
		return err
	}
	return ed.tx.Explain(ed.Change(name, steps, t.Entry), "add an invisible primary key to", name, dialect.ToAlter)
}
