package ddl

import (
	"slices"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/schema"
)

// PrepareUsers gives a table that the user made the columns of a copy that is about to begin.
func (ed *Editor) PrepareUsers(t *bookkeeping.Table, definition *schema.Table) error {
	return ed.tx.Explain(ed.alterUsers(t.Entry, definition, true), "add the source's columns to", t.Name, dialect.ToAlter)
}

// alterUsers adds and renames columns in a table that the user made. The user may
// have done either already. Before a copy, the values in the table don't matter.
func (ed *Editor) alterUsers(e bookkeeping.Entry, definition *schema.Table, beforeCopy bool) error {
	found, err := ed.binder.Describe(&e)
	if err != nil {
		return err
	}
	from, err := ed.mapper.Own(e.Name, e.Definition)
	if err != nil {
		return err
	}
	own, err := ed.mapper.Own(e.Name, definition)
	if err != nil {
		return err
	}
	renames, blocked := renamings(from, own, found)
	if blocked && !beforeCopy {
		return failure.NeedsCopy("a column was renamed to one that the target's table has already", e.ID)
	}
	found = renamed(found, renames)
	to, err := ed.mapper.Users(e.Name, definition, found, ed.binder.TypesQuerier(e.Name))
	if err != nil {
		return err
	}
	d := &Difference{Alteration: dialect.Alteration{From: from, To: to, Rename: renames}}
	d.mayLackKey = beforeCopy && ed.tx.Traits().WritesNeedKeys
	for p, existing := range to.Bind(found) {
		if existing == nil {
			d.Add = append(d.Add, dialect.Addition{Column: &to.Columns[p]})
		}
		if beforeCopy {
			continue
		}
		was := e.Definition.Position(definition.Columns[p].ID)
		switch {
		case was < 0:
			if existing == nil || !e.Shared && !existing.Computed && !existing.Fixed {
				d.fill = append(d.fill, p)
			}
		case existing == nil:
			return failure.NeedsCopy(failure.ColumnGone, e.ID)
		case !existing.Computed && !to.Types().KeepsRows(&from.Columns[was].Column, &own.Columns[p].Column, existing.Existing):
			return respelled(existing.Name, e.ID)
		}
	}
	steps, err := ed.Steps(d)
	if err != nil {
		return err
	}
	e.Definition = definition
	return ed.Change(e.Name, steps, e)
}

// renamings returns the columns of a user's table to rename. It leaves out, and
// reports, any that is blocked: whose new name belongs to a column that stays.
func renamings(from, to *layout.Layout, found *catalog.Table) (renames []dialect.Renaming, blocked bool) {
	was, is := from.Bind(found), to.Bind(found)
	holders := map[string]*catalog.Column{}
	for p, column := range to.Source.Columns {
		if old := from.Source.Position(column.ID); old >= 0 && was[old] != nil && was[old] != is[p] {
			renames = append(renames, dialect.Renaming{From: was[old].Name, To: to.Columns[p].Name})
			holders[was[old].Name] = is[p]
		}
	}
	isBlocked := func(r dialect.Renaming) bool {
		holder := holders[r.From]
		return holder != nil && !slices.ContainsFunc(renames, func(other dialect.Renaming) bool { return other.From == holder.Name })
	}
	for {
		at := slices.IndexFunc(renames, isBlocked)
		if at < 0 {
			return renames, blocked
		}
		renames = slices.Delete(renames, at, at+1)
		blocked = true
	}
}

// renamed returns a table as it will be after some renamings.
func renamed(found *catalog.Table, renames []dialect.Renaming) *catalog.Table {
	changed := *found
	changed.Columns = slices.Clone(found.Columns)
	for i, column := range found.Columns {
		at := slices.IndexFunc(renames, func(r dialect.Renaming) bool { return r.From == column.Name })
		if at >= 0 {
			changed.Columns[i].Name = renames[at].To
		}
	}
	return &changed
}
