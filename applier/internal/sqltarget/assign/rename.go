package assign

import (
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/schema"
)

// Follow gives a table the name that its new definition calls for, or asks for a copy if it can't have that.
func (a *Assigner) Follow(t *bookkeeping.Table, definition *schema.Table) error {
	if err := a.checkSwap(t, definition); err != nil {
		return err
	}
	return a.rename(t, definition)
}

// FollowOptions renames the tables that the options now call otherwise.
func (a *Assigner) FollowOptions() error {
	for _, t := range a.tables.All() {
		if t.Gone || t.Dropped || t.Wanted == a.tables.Wanted(t.Definition) || a.feed.LeavesOut(t.ID) {
			continue
		}
		if err := a.rename(t, t.Definition); err != nil {
			return failure.Blame(t.ID, err)
		}
	}
	return nil
}

func (a *Assigner) rename(t *bookkeeping.Table, definition *schema.Table) error {
	followed, err := a.tryRename(t, definition)
	if err == nil && !followed {
		return failure.NeedsCopy("it was renamed, and the target's table can't follow", t.ID)
	}
	return err
}

// tryRename renames a table to what a definition calls it. It reports false if the rows have
// to be copied there instead, as when the name belongs to a table that the user made.
func (a *Assigner) tryRename(t *bookkeeping.Table, definition *schema.Table) (followed bool, err error) {
	e := t.Entry
	e.Wanted = a.tables.Wanted(definition)
	if e.Wanted == t.Wanted && !t.Displaced {
		return true, nil
	}
	name, other, err := a.tables.NameFor(definition)
	if err != nil {
		return false, err
	}
	e.Displaced = false
	if fold := a.tx.Traits().Fold; fold(name) == fold(t.Name) {
		a.store.Keep(e)
		return true, nil
	}
	e.Name = name
	if e.Shared || other != nil && (other.Shared || other.Dropped && !other.Made) {
		return false, nil
	}
	if other != nil {
		return true, a.displace(other, t, e)
	}
	if err := a.vacateFor(t, name); err != nil {
		return false, err
	}
	e.Indexes = t.Indexes // some of which may have made way
	found, err := a.tx.Describe(name)
	if err != nil || found != nil {
		return false, err
	}
	if err := a.owners.FreeName(name); err != nil {
		return false, err
	}
	return true, a.editor.Move(t, e)
}

// displaced returns the entry of a table that has a spare name until its own record says which it is to get.
func (a *Assigner) displaced(t *bookkeeping.Table) bookkeeping.Entry {
	e := t.Entry
	e.Name.Local = a.names.Spare(naming.Displaced, e.ID).Local
	e.Displaced = true
	return e
}

// displace gives a table the name in its next entry, and the holder of that a spare one. A holder that the source has dropped goes.
func (a *Assigner) displace(holder, t *bookkeeping.Table, next bookkeeping.Entry) error {
	spare := a.displaced(holder)
	moves := []dialect.Move{{From: holder.Name, To: spare.Name}, {From: t.Name, To: next.Name}}
	steps := dialect.Steps{Once: a.tx.Engine().Rename(moves...)}
	spare.Gone = holder.Dropped
	if spare.Gone {
		steps.Then = []string{a.names.Drop(spare.Name)}
	}
	return a.editor.ExplainRename(a.editor.Change(spare.Name, steps, next, spare), t)
}

// TidyDisplaced drops each displaced table that the source has dropped, since its name has passed
// to another, and brings back one whose name is free again. It commits each.
func (a *Assigner) TidyDisplaced() error {
	for _, t := range a.tables.All() {
		changed, err := a.tidyDisplaced(t)
		if changed && err == nil {
			err = a.store.Commit()
		}
		if err != nil {
			return failure.Blame(t.ID, err)
		}
	}
	return nil
}

func (a *Assigner) tidyDisplaced(t *bookkeeping.Table) (changed bool, err error) {
	if !t.Displaced || t.Gone {
		return false, nil
	}
	if t.Dropped && t.Made {
		return true, a.editor.DropTable(t)
	}
	if t.Dropped || a.feed.LeavesOut(t.ID) {
		return false, nil
	}
	if _, holder, _ := a.tables.NameFor(t.Definition); holder != nil && !holder.Dropped {
		return false, nil
	}
	return true, a.rename(t, t.Definition)
}
