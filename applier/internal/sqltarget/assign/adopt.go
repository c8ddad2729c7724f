package assign

import (
	"fmt"
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/ownership"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// Shares reports whether the tables that the user made may have rows of others.
func (a *Assigner) Shares() bool { return a.existing == applier.Keep }

// Unshares reports whether a table stops being shared when its next copy begins.
func (a *Assigner) Unshares(t *bookkeeping.Table) bool {
	return t.Shared && a.existing == applier.Replace
}

// adopt takes a table that exists: one that the user made, or that another owner has left.
func (a *Assigner) adopt(name schema.Name, definition *schema.Table, found *catalog.Table) error {
	if err := a.store.PreparePointer(name); err != nil {
		return err
	}
	claims, err := a.owners.AllClaimsOn(name, found.Marked)
	if err != nil {
		return err
	}
	evicted, err := a.owners.Evict(claims, a.Shares())
	if evicted && err == nil {
		claims, err = a.owners.AllClaimsOn(name, found.Marked)
	}
	if err != nil {
		return err
	}
	left, err := a.CheckAdoption(name, found, claims)
	if err != nil {
		return err
	}
	if err := a.owners.DeleteLapsed(claims); err != nil {
		return err
	}
	if left != nil {
		a.inherit(*left, definition)
		return nil
	}
	wanted := a.tables.Wanted(definition)
	a.store.Keep(bookkeeping.Entry{ID: definition.ID, Definition: definition, Name: name, Wanted: wanted, Shared: a.Shares()})
	return nil
}

// CheckAdoption refuses a table that the owner may not take. If the table is one that
// rowrelay made, and is to go on as such, it returns the last owner's entry.
func (a *Assigner) CheckAdoption(name schema.Name, found *catalog.Table, claims []ownership.Claim) (*bookkeeping.Entry, error) {
	if err := a.owners.Refuse(name, claims, a.Shares()); err != nil {
		return nil, err
	}
	takesOver := a.names.Owner.TakesOver
	at := slices.IndexFunc(claims, func(c ownership.Claim) bool { return !c.Live && c.Describes(found) })
	if at < 0 || ownership.AnyLive(claims) || a.Shares() && !takesOver {
		return nil, a.checkEmpty(name, found)
	}
	last := claims[at]
	if !takesOver && a.existing != applier.Replace {
		hasRows, err := a.binder.HasRows(name, found)
		if err != nil {
			return nil, err
		}
		if hasRows {
			return nil, last.LeftBehind(name)
		}
	}
	if !last.Entry.Made {
		return nil, nil
	}
	return last.Entry, nil
}

// checkEmpty refuses a table with rows, unless the user has said what becomes of them.
func (a *Assigner) checkEmpty(name schema.Name, found *catalog.Table) error {
	hasRows, err := a.binder.HasRows(name, found)
	if hasRows && a.existing == "" {
		cure := fmt.Sprintf("set existing (--existing) to %s to make them the source's, or to %s to leave them",
			applier.Replace, applier.Keep)
		return fault.Setup(fmt.Errorf("table %s in the target has rows that this pipeline didn't write", name), cure)
	}
	return err
}

// inherit passes the table of an entry to the source's new table of its name. Columns
// are matched by name, since the ids are another table's.
func (a *Assigner) inherit(e bookkeeping.Entry, definition *schema.Table) {
	ids := map[schema.ColumnID]schema.ColumnID{}
	shape := e.Visible().Clone()
	for p, column := range shape.Columns {
		id := ^schema.ColumnID(p) // which no column of the source has
		at := slices.IndexFunc(definition.Columns, func(c schema.Column) bool { return c.Name == column.Name })
		if at >= 0 {
			id = definition.Columns[at].ID
		}
		ids[column.ID] = id
		shape.Columns[p].ID = id
	}
	shape.ID = definition.ID
	shape.Name = definition.Name
	shape.Version = 0
	shape.Indexes = nil
	shape.ForeignKeys = nil
	next := bookkeeping.Entry{
		ID: definition.ID, Definition: shape, Name: e.Name, Wanted: a.tables.Wanted(definition),
		Made: e.Made, Marked: e.Marked, Shared: e.Shared,
	}
	for _, index := range e.Indexes {
		columns := make([]schema.ColumnID, len(index.Columns))
		for i, id := range index.Columns {
			columns[i] = ids[id]
		}
		next.Indexes = append(next.Indexes, schema.Index{Name: index.Name, Columns: columns})
	}
	a.store.Keep(next)
}

// FollowExisting applies a change of that option to the user's tables. Keep holds at
// once. Replace takes a copy, at whose beginning the table stops being shared.
func (a *Assigner) FollowExisting() error {
	var replaced []schema.TableID
	for _, t := range a.tables.All() {
		if t.Made {
			continue
		}
		if a.Shares() && !t.Shared {
			e := t.Entry
			e.Shared = true
			e.Filled = e.Filled || !e.Staged
			a.store.Keep(e)
		} else if a.Unshares(t) && !t.Dropped && !a.feed.LeavesOut(t.ID) {
			if err := a.owners.CheckSole(t.Name); err != nil {
				return failure.Blame(t.ID, err)
			}
			replaced = append(replaced, t.ID)
		}
	}
	if replaced != nil {
		return failure.NeedsCopy("existing is now replace", replaced...)
	}
	return nil
}
