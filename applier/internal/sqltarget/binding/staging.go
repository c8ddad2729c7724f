package binding

import (
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

// NeedsStaging reports whether a copy can't go straight into a table, even if that is empty.
func NeedsStaging(visible *rowbatch.Destination, e *bookkeeping.Entry, definition *schema.Table) bool {
	return visible.Ordered || e.Shared || !e.Made && !visible.Folds && len(definition.Key) > 0
}

func (b *Binder) bindStaging(e *bookkeeping.Entry, visible *layout.Layout) (*rowbatch.Destination, error) {
	l, err := b.Staging(e, visible)
	if err != nil {
		return nil, err
	}
	found, err := b.tx.Describe(l.Name)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, failure.NeedsCopy("its staging table is gone from the target", e.ID)
	}
	l.RowID = found.RowID
	return &rowbatch.Destination{Layout: l, Found: found, Folds: len(l.Source.Key) > 0}, nil
}

// Staging lays out a table's staging. It asks for a new copy if the visible table has changed so that the staged values won't do.
func (b *Binder) Staging(e *bookkeeping.Entry, visible *layout.Layout) (*layout.Layout, error) {
	if err := CheckRequirements(e, visible); err != nil {
		return nil, err
	}
	if e.Made {
		return b.mapper.StagingForOwn(b.names.Spare(naming.Staging, e.ID), e.Definition, visible)
	}
	l, err := b.mapper.StagingForUsers(b.names.Spare(naming.Staging, e.Definition.ID), e.Definition, visible)
	if err != nil {
		return nil, err
	}
	return l, b.checkStagedTypes(l)
}

// CheckRequirements asks for a new copy if a column asks for something that the staged values weren't checked for.
func CheckRequirements(e *bookkeeping.Entry, visible *layout.Layout) error {
	for position, column := range visible.Source.Columns {
		checked := e.Checked[column.ID]
		asked := visible.RequirementAt(position)
		asked.Lapses = checked.Lapses
		isLifted := asked == layout.Requirement{Lapses: checked.Lapses}
		stagedInUsersType := checked.Translated && !checked.Lapses && visible.Name == e.Name
		if asked != checked && (!isLifted || stagedInUsersType) {
			return changedDuringCopy(visible.Columns[position].Name, e.ID)
		}
	}
	return nil
}

// checkStagedTypes asks for a new copy if the user has retyped a column since the staging was made. Values are
// checked against the new type, so the server would round them unseen, on their way in or out of the old one.
func (b *Binder) checkStagedTypes(l *layout.Layout) error {
	if t := b.tables.Get(l.Source.ID); t == nil || !t.Staged {
		return nil
	}
	found, err := b.tx.Describe(l.Name)
	if err != nil || found == nil {
		return err
	}
	for p, staged := range l.Bind(found) {
		column := &l.Columns[p]
		if column.IsUsers() && staged != nil && !b.tx.Traits().Types.HoldAlike(column.Existing, staged.Existing) {
			return changedDuringCopy(column.Existing.Name, l.Source.ID)
		}
	}
	return nil
}

func changedDuringCopy(column string, id schema.TableID) error {
	return failure.NeedsCopy("the target's column "+column+" was changed during its copy", id)
}
