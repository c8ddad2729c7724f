package assign

import (
	"context"
	"fmt"
	"slices"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// This file is about things other than tables that have the name which a table is to get. Those that
// rowrelay or the server named for a mirrored table make way. Any other is the user's, and is refused.

// vacate frees a name of anything but a table.
func (a *Assigner) vacate(name schema.Name) error {
	o, err := a.MovableOccupant(name, a.source.Tables)
	if err != nil || o == nil {
		return err
	}
	if t := a.indexHolder(o, name); t != nil {
		return a.editor.DropIndexes(t, func(index string) bool { return a.sameLocal(index, name.Local) })
	}
	return a.tx.Explain(a.tx.Exec(o.Vacate), "free the name of", name, dialect.ToAlter)
}

// vacateFor frees the name that a table is to get. The table's own indexes go with it, so they make way for the tables there.
func (a *Assigner) vacateFor(t *bookkeeping.Table, name schema.Name) error {
	if err := a.vacate(name); err != nil || name.Namespace == t.Name.Namespace {
		return err
	}
	isTaken := func(index string) bool {
		return index == name.Local || a.editor.IndexName(name.Namespace, index) != index
	}
	return a.editor.DropIndexes(t, isTaken)
}

// MovableOccupant returns nil if a name has no occupant, and refuses one that is the user's. Selected lists the source's tables.
func (a *Assigner) MovableOccupant(name schema.Name, selected func() []*schema.Table) (*catalog.Occupant, error) {
	o, err := connection.Call(a.tx.Conn, func(ctx context.Context, conn dialect.Conn) (*catalog.Occupant, error) {
		return conn.Occupant(ctx, name)
	})
	if err != nil || o == nil {
		return nil, err
	}
	makesWay, err := a.makesWay(o, name, selected)
	if err != nil {
		return o, err
	}
	if makesWay && o.Owned {
		return o, nil
	}
	cure := "give the table another name there, exclude it, or run: "
	if o.Drops {
		cure = fmt.Sprintf("give the table another name there, exclude it, or make that %s again under another name, and run: ", o.Kind)
	}
	return nil, fault.Setup(fmt.Errorf("the target's %s %s has the name that a table needs", o.Kind, name), cure+o.Vacate)
}

// makesWay reports whether rowrelay or the server named an occupant for a mirrored table, so that it isn't the user's.
func (a *Assigner) makesWay(o *catalog.Occupant, name schema.Name, selected func() []*schema.Table) (bool, error) {
	if o.Kind == catalog.TypeObject {
		needsType := func(t *bookkeeping.Table) bool { return slices.Contains(t.TypesEver(a.tx.Traits().Types), name) }
		return a.tables.Find(needsType) != nil, nil
	}
	if o.Table.Local == "" {
		return false, nil // it belongs to no table
	}
	if a.indexHolder(o, name) != nil {
		return true, nil // rowrelay made this index, and can make it again
	}
	if o.Drops {
		return false, nil // it can't be renamed, and would be lost
	}
	if !isNamedByServer(o) && !o.Primary {
		return false, nil
	}
	if t := a.tables.Holder(o.Table); t != nil {
		return isNamedByServer(o) || t.Made, nil
	}
	return a.makesWayWithoutEntry(o, selected)
}

// makesWayWithoutEntry is makesWay for an occupant whose table this owner has no entry for.
// That table may still be one that rowrelay has made, that this owner will adopt, or that another owner has.
func (a *Assigner) makesWayWithoutEntry(o *catalog.Occupant, selected func() []*schema.Table) (bool, error) {
	found, err := a.tx.Describe(o.Table)
	if err != nil || found == nil {
		return false, err
	}
	if found.Marked {
		return true, nil
	}
	adoptsTable := func(definition *schema.Table) bool {
		name, _, err := a.tables.NameFor(definition)
		return err == nil && name == o.Table
	}
	if isNamedByServer(o) && slices.ContainsFunc(selected(), adoptsTable) {
		return true, nil
	}
	claims, err := a.owners.ClaimsOn(o.Table)
	return len(claims) > 0 && o.LooksGenerated, err
}

// isNamedByServer reports whether the server seems to have made the name up from its table's, as with orders_pkey.
func isNamedByServer(o *catalog.Occupant) bool { return o.LooksGenerated && o.NamedForTable }

// indexHolder returns the table for which rowrelay made an occupant as a plain index, or nil.
func (a *Assigner) indexHolder(o *catalog.Occupant, name schema.Name) *bookkeeping.Table {
	t := a.tables.Holder(o.Table)
	isIt := func(index schema.Index) bool { return a.sameLocal(index.Name, name.Local) }
	if o.Kind != catalog.IndexObject || t == nil || !slices.ContainsFunc(t.Indexes, isIt) {
		return nil
	}
	return t
}

func (a *Assigner) sameLocal(one, other string) bool {
	fold := a.tx.Traits().Types.FoldName
	return fold(one) == fold(other)
}
