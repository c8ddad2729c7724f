package drift

import (
	"fmt"
	"slices"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// CheckSpelled asks for a copy of the tables in which an earlier release gave a user's column the text of values that
// now arrive in the column's own form. Changes would miss such rows, or leave the two forms side by side.
func (d *Detector) CheckSpelled(stale func(schema.TableID) bool) error {
	earlier := slices.DeleteFunc(d.tables.All(), func(t *bookkeeping.Table) bool { return t.ByValue || t.Dropped || stale(t.ID) })
	if len(earlier) == 0 {
		return nil
	}
	names := make([]schema.Name, len(earlier))
	for i, t := range earlier {
		names[i] = t.Name
	}
	found, err := d.tx.DescribeAll(names...)
	if err != nil {
		return err
	}
	var spelled []schema.TableID
	for i, t := range earlier {
		if found[i] == nil {
			continue // which is cause for a copy by itself
		}
		isSpelled, err := d.isSpelled(t, found[i])
		if err != nil {
			return failure.Blame(t.ID, err)
		}
		if isSpelled {
			spelled = append(spelled, t.ID)
			continue
		}
		e := t.Entry
		e.ByValue = true
		d.store.Keep(e)
	}
	if spelled != nil {
		return failure.NeedsCopy("an earlier release wrote a column's values as their text", spelled...)
	}
	return nil
}

// isSpelled refuses a table whose copy could not tell which rows are which, if the user has something there to lose.
func (d *Detector) isSpelled(t *bookkeeping.Table, found *catalog.Table) (bool, error) {
	visible, err := d.binder.AsFound(&t.Entry, found)
	if err != nil {
		return false, err
	}
	l := visible.Layout
	spelled := l.Where(func(p int) bool {
		column := &l.Columns[p]
		return column.IsUsers() && !column.Computed && l.Types().WasSpelled(l.Mapped(p), column.Existing)
	})
	identifying := slices.DeleteFunc(slices.Clone(spelled), func(p int) bool { return len(l.Source.Key) > 0 && !l.InKey(p) })
	if len(identifying) > 0 && (visible.Extra || t.Shared) {
		cause := fmt.Errorf("an earlier release wrote %s of table %s as text, and values now arrive in the column's own form",
			sqltext.List(l.Names(identifying)), t.Definition.Name)
		return false, fault.Refused(cause, "convert those values in the target, so that a copy knows their rows, and resync the table")
	}
	return len(spelled) > 0, nil
}
