package assign

import (
	"context"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/schema"
)

// This file is about tables that the source rebuilds, as gh-ost and pt-online-schema-change do: they fill a
// successor, swap the two by renaming, and drop the predecessor.
//
// The target follows those renames, unless the user has added something to its table. That table then keeps its
// name, and the successor's rows are merged into it from a new copy. A tool's tables go when the source drops them.

// additions is what the user has added to a table.
type additions struct {
	// exist leaves out grants, which a new table may get by default.
	exist  bool
	grants string
}

// additionsTo finds none in a table that is gone. The table may be nil.
func (a *Assigner) additionsTo(t *bookkeeping.Table) (added additions, err error) {
	if t == nil {
		return added, nil
	}
	found, err := a.tx.Describe(t.Name)
	if err != nil || found == nil {
		return added, err
	}
	if !t.Made {
		return additions{exist: true}, nil
	}
	visible, err := a.binder.Visible(&t.Entry)
	if err != nil {
		return added, err
	}
	attached, err := connection.Call(a.tx.Conn, func(ctx context.Context, conn dialect.Conn) (catalog.Attachments, error) {
		return conn.Attachments(ctx, t.Name)
	})
	isUsers := func(name string) bool {
		isOnKey := visible.Layout.KeyHash != nil && strings.HasPrefix(name, visible.Layout.KeyHash.Name)
		return !isOnKey && !slices.ContainsFunc(t.Indexes, func(index schema.Index) bool { return index.Name == name })
	}
	exist := visible.Extra || visible.Ordered || attached.Others || slices.ContainsFunc(attached.Indexes, isUsers)
	return additions{exist: exist, grants: attached.Grants}, err
}

// outranks reports whether a table has something that its successor, which may be nil, would lack.
func (a *Assigner) outranks(t, successor *bookkeeping.Table) (bool, error) {
	has, err := a.additionsTo(t)
	if err != nil || has.exist {
		return has.exist, err
	}
	next, err := a.additionsTo(successor)
	return has.grants != next.grants, err
}

// swapOf returns the table that must keep its name although a definition renames t: t itself, or the one that has the new name.
// That one counts if it is dropped, if t is named as its successor, or if displaces says so.
func (a *Assigner) swapOf(t *bookkeeping.Table, definition *schema.Table, displaces func(schema.TableID) bool) (*bookkeeping.Table, error) {
	was := t.Definition.Name
	if was == definition.Name || t.Shared {
		return nil, nil
	}
	stays, successor := t, t
	if definition.Name.RoleFor(was) != schema.NoRole {
		successor = a.tables.Find(func(other *bookkeeping.Table) bool {
			return !other.Dropped && other.Definition.Name.RoleFor(was) == schema.Successor
		})
	} else {
		stays = a.tables.Find(func(other *bookkeeping.Table) bool {
			return other != t && !other.Displaced && other.Definition.Name == definition.Name
		})
		isTools := was.RoleFor(definition.Name) != schema.NoRole
		if stays == nil || stays.Shared || !stays.Dropped && !isTools && !displaces(stays.ID) {
			return nil, nil
		}
		// Of two tables with additions, the one whose rows are current wins, unless it is a tool's.
		added, err := a.additionsTo(t)
		if err != nil || added.exist && !isTools {
			return nil, err
		}
	}
	outranks, err := a.outranks(stays, successor)
	if err != nil || !outranks {
		return nil, err
	}
	return stays, nil
}

// checkSwap asks for a copy of a table whose renaming would take the user's additions from under their name.
func (a *Assigner) checkSwap(t *bookkeeping.Table, definition *schema.Table) error {
	// One that has asked for a copy in this swap is stale, and any other is about to be renamed.
	stays, err := a.swapOf(t, definition, a.feed.LeavesOut)
	if err != nil || stays == nil {
		return err
	}
	return failure.NeedsCopy("the source swapped it with another table, and the target's table has additions of yours", t.ID)
}

// prepareSwap comes before such a copy. The table that stays counts as dropped, so that the next one of its name inherits it.
func (a *Assigner) prepareSwap(definition *schema.Table) error {
	t := a.tables.Get(definition.ID)
	if t == nil {
		return nil
	}
	stays, err := a.swapOf(t, definition, func(schema.TableID) bool { return true })
	if err != nil || stays == nil {
		return err
	}
	if !stays.Dropped {
		if err := a.editor.Forget(stays); err != nil {
			return err
		}
		left := stays.Entry
		left.ID = ^left.ID // its own is still in use under its new name, and no table has one so high
		left.Gone = false
		left.Dropped = true
		a.store.Keep(left)
	}
	if stays == t {
		return nil
	}
	if err := a.editor.MarkDropped(t); err != nil {
		return err
	}
	dropped, err := a.dropIfPlain(t)
	if err != nil || dropped {
		return err
	}
	return a.editor.Forget(t)
}

// dropIfPlain drops a table in the target, unless something of the user's would go with it.
func (a *Assigner) dropIfPlain(t *bookkeeping.Table) (dropped bool, err error) {
	added, err := a.additionsTo(t)
	if err != nil || added.exist {
		return false, err
	}
	return true, a.editor.DropTable(t)
}

// TidyWorkingTables drops the tools' tables that the source has dropped. It commits each.
func (a *Assigner) TidyWorkingTables() error {
	for _, t := range a.tables.All() {
		if !a.isLeftByTool(t) {
			continue
		}
		dropped, err := a.dropIfPlain(t)
		if dropped && err == nil {
			err = a.store.Commit()
		}
		if err != nil {
			return failure.Blame(t.ID, err)
		}
	}
	return nil
}

func (a *Assigner) isLeftByTool(t *bookkeeping.Table) bool {
	if !t.Dropped || t.Gone || !t.Made || t.Shared || !strings.HasPrefix(t.Definition.Name.Local, "_") {
		return false
	}
	return a.tables.Find(func(rebuilt *bookkeeping.Table) bool { return t.Definition.WorksFor(rebuilt.Definition) }) != nil
}
