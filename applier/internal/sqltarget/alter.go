package sqltarget

import (
	"cmp"
	"reflect"
	"slices"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// define moves a table to a new definition.
func (s *session) define(t *table, definition *schema.Table) error {
	if definition.Dropped {
		return blame(t.ID, s.drop(t))
	}
	return blame(t.ID, s.alter(t, definition))
}

func (s *session) alter(t *table, definition *schema.Table) error {
	if err := s.checkSwap(t, definition); err != nil {
		return err
	}
	if _, err := s.place(t, definition, false); err != nil {
		return err
	}
	definition, err := s.followPack(t, definition)
	if err != nil {
		return err
	}
	e := t.entry
	switch {
	case e.Made && e.Staged:
		err = s.alterStaging(t, definition)
	case e.Made:
		err = s.alterOwn(t, definition, false)
	case e.Staged && !sameShape(e.Definition, definition):
		err = needsCopy("it was altered while it was being copied", e.ID)
	default:
		err = s.alterUsers(e, definition, false)
	}
	return s.explainAlter(err, &e)
}

func sameShape(a, b *schema.Table) bool {
	return reflect.DeepEqual(a.Columns, b.Columns) && slices.Equal(a.Key, b.Key) && slices.Equal(a.KeyPrefixes, b.KeyPrefixes)
}

// drop leaves the table as it is, and gives up any copy.
func (s *session) drop(t *table) error {
	e := t.entry
	e.Dropped = true
	s.warn(t, "merge", "")
	return s.dropStaging(e)
}

// difference is an alteration with what the session needs to know of it.
type difference struct {
	Alteration
	// recopy says that no DDL leaves the right values.
	recopy bool
	// unindex holds the columns that can't change while they are indexed.
	unindex []schema.ColumnID
	// retyped holds those of Retype, in its order.
	retyped []schema.ColumnID
	// fill holds the positions of the columns whose rows need Backfill.
	fill []int
	// moved holds the columns that enter or leave the pack, or change their slots. They are dropped and added, and so need a copy.
	moved []schema.ColumnID
	// mayLackKey says that the table may need an invisible key, even if nothing else changes.
	mayLackKey bool
}

func (a *Alteration) empty() bool {
	return len(a.Drop)+len(a.Rename)+len(a.Retype)+len(a.Add) == 0 && !a.Rekey && !a.Reorder
}

// compare finds the difference between two definitions of a table that rowrelay made.
func (s *session) compare(name schema.Name, old, definition *schema.Table) (*difference, error) {
	from, err := s.ownLayout(name, old)
	if err != nil {
		return nil, err
	}
	to, err := s.ownLayout(name, definition)
	if err != nil {
		return nil, err
	}
	d := &difference{Alteration: Alteration{From: from, To: to}}
	for p, column := range old.Columns {
		if definition.Position(column.ID) < 0 {
			d.Drop, d.unindex = append(d.Drop, from.Columns[p].Name), append(d.unindex, column.ID)
		}
	}
	d.Rekey = !slices.Equal(columnIDs(old, old.Key), columnIDs(definition, definition.Key)) || !reflect.DeepEqual(from.KeyHash, to.KeyHash)
	d.Rekey = d.Rekey || !slices.Equal(old.KeyPrefixes, definition.KeyPrefixes) && (from.keyIsCut() || to.keyIsCut())
	last := -1
	for p, column := range definition.Columns {
		was := old.Position(column.ID)
		if was < 0 {
			d.Add, d.fill = append(d.Add, Addition{Column: &to.Columns[p]}), append(d.fill, p)
			continue
		}
		d.Reorder, last = d.Reorder || was < last, was
		if a, b := &from.Columns[was], &to.Columns[p]; a.slot != b.slot || a.slot > 0 && a.pack != b.pack {
			d.Drop, d.Add = append(d.Drop, a.Name), append(d.Add, Addition{Column: b})
			d.moved, d.unindex, d.recopy = append(d.moved, column.ID), append(d.unindex, column.ID), true
			continue
		}
		if from.Columns[was].Name != to.Columns[p].Name {
			d.Rename = append(d.Rename, Renaming{from.Columns[was].Name, to.Columns[p].Name})
		}
		if how, using := s.traits.Types.Retype(&from.Columns[was].Column, &to.Columns[p].Column); how != typemap.Unchanged {
			d.Retype, d.unindex = append(d.Retype, Retyping{&to.Columns[p], using}), append(d.unindex, column.ID)
			d.recopy, d.retyped = d.recopy || how == typemap.Recopy, append(d.retyped, column.ID)
			d.Rekey = d.Rekey || to.InKey(p) && (from.keyIsCut() || to.keyIsCut())
		}
	}
	return d, nil
}

// steps returns the DDL, and the updates that fill the columns which it can't.
func (s *session) steps(d *difference) (steps Steps, err error) {
	if d.empty() && len(d.fill) == 0 && !d.mayLackKey {
		return steps, nil
	}
	if err := s.sync(); err != nil {
		return steps, err
	}
	var literals []string
	var filled []int
	for _, p := range d.fill {
		column, backfill := &d.To.Columns[p], cmp.Or(d.To.Source.Columns[p].Backfill, &schema.Value{State: schema.Null})
		added := slices.IndexFunc(d.Add, func(a Addition) bool { return a.Column == column })
		if added >= 0 && backfill.State != schema.Present {
			continue
		}
		write, err := s.checkBackfill(d.To, p, *backfill)
		if err != nil {
			return steps, err
		}
		if !write {
			continue
		}
		literal, err := d.To.literal(p, *backfill)
		if err != nil {
			return steps, err
		}
		if added >= 0 && !column.Packed() && s.traits.Types.Engine != typemap.SQLite { // which can't drop a default
			if sql, ok := column.Default(backfill.Data); ok {
				d.Add[added].Default = sql
				continue
			}
		}
		d.recopy = d.recopy || d.To.Own && d.To.InKey(p)
		literals, filled = append(literals, literal), append(filled, p)
	}
	if !d.empty() || d.mayLackKey {
		if steps, err = s.conn.Alter(s.ctx, &d.Alteration); err != nil {
			return steps, &statementError{err}
		}
	}
	if len(filled) > 0 {
		update, err := s.backfill(d, filled, []string{d.To.assign(filled, literals)})
		if err != nil {
			return steps, err
		}
		steps.Then = append(steps.Then, update...)
	}
	return steps, nil
}

// plan returns the DDL for a table that rowrelay made. If the table is empty, any change works.
func (s *session) plan(d *difference, empty bool) (Steps, error) {
	if empty {
		d.fill = nil
		for i := range d.Retype {
			d.Retype[i].Using = "NULL"
		}
	}
	// MySQL would make up values for a new column of the key.
	d.recopy = d.recopy || slices.ContainsFunc(d.fill, func(p int) bool { return d.To.InKey(p) && d.To.Source.Columns[p].Backfill == nil })
	steps, err := s.steps(d)
	if err == nil && d.recopy && !empty {
		err = needsCopy("the target can't change its columns in place", d.To.Source.ID)
	}
	return steps, err
}

// alterOwn alters the visible table, which rowrelay made.
func (s *session) alterOwn(t *table, definition *schema.Table, empty bool) error {
	d, err := s.compare(t.Name, t.shape(), definition)
	if err != nil {
		return err
	}
	if !empty {
		if err := s.checkAltered(t, d); err != nil {
			return err
		}
	}
	if !d.recopy || empty {
		if err := s.unindex(t, d); err != nil {
			return err
		}
	}
	steps, err := s.plan(d, empty)
	if err != nil {
		return err
	}
	e := t.entry
	e.Definition, e.Shape = definition, nil
	return s.change(e.Name, steps, e)
}

// unindex drops those of rowrelay's indexes that are in an alteration's way. The chores make them again.
func (s *session) unindex(t *table, d *difference) error {
	kept := slices.DeleteFunc(slices.Clone(t.Indexes), func(index schema.Index) bool {
		return slices.ContainsFunc(index.Columns, func(id schema.ColumnID) bool { return slices.Contains(d.unindex, id) })
	})
	return s.reindex(t, nil, kept)
}

// alterStaging leaves the visible table to the merge.
func (s *session) alterStaging(t *table, definition *schema.Table) error {
	name := s.spareName("staging", t.ID)
	d, err := s.compare(name, t.Definition, definition)
	if err != nil {
		return err
	}
	steps, err := s.plan(d, false)
	if err != nil {
		return err
	}
	e := t.entry
	e.Definition, e.Shape = definition, e.shape()
	return s.change(name, steps, e)
}

// alterUsers adds and renames columns in a table that the user made. The user may
// have done either already. Before a copy, the values in the table don't matter.
func (s *session) alterUsers(e entry, definition *schema.Table, beforeCopy bool) error {
	found, err := s.describe(e.Name)
	if err != nil {
		return err
	}
	if found == nil {
		return needsCopy("the table is gone from the target", e.ID)
	}
	from, err := s.ownLayout(e.Name, e.Definition)
	if err != nil {
		return err
	}
	own, err := s.ownLayout(e.Name, definition)
	if err != nil {
		return err
	}
	renames, displaced := renamings(from, own, found)
	if displaced && !beforeCopy {
		return needsCopy("a column was renamed to one that the target's table has already", e.ID)
	}
	found = found.renamed(renames)
	to, err := s.userLayout(e.Name, definition, found)
	if err != nil {
		return err
	}
	d := &difference{Alteration: Alteration{From: from, To: to, Rename: renames}, mayLackKey: beforeCopy && s.traits.WritesNeedKeys}
	for p, existing := range found.bind(to) {
		was := e.Definition.Position(definition.Columns[p].ID)
		isNew := was < 0
		staysFilled := existing != nil && !existing.Computed && !isNew && !beforeCopy
		if staysFilled && !to.types.KeepsRows(&from.Columns[was].Column, &own.Columns[p].Column, existing.Existing) {
			return respelled(existing.Name, e.ID)
		}
		if existing == nil {
			if !isNew && !beforeCopy {
				return needsCopy("a column is gone from the target", e.ID)
			}
			d.Add = append(d.Add, Addition{Column: &to.Columns[p]})
		}
		if isNew && !beforeCopy && (existing == nil || !e.Shared && !existing.Computed && !existing.Fixed) {
			d.fill = append(d.fill, p)
		}
	}
	steps, err := s.steps(d)
	if err != nil {
		return err
	}
	e.Definition = definition
	return s.change(e.Name, steps, e)
}

// renamings returns the columns of a user's table to rename. A column is displaced
// if its new name belongs to one that stays.
func renamings(from, to *Layout, found *Found) (renames []Renaming, displaced bool) {
	was, is := found.bind(from), found.bind(to)
	holders := map[string]*FoundColumn{}
	for p, column := range to.Source.Columns {
		if old := from.Source.Position(column.ID); old >= 0 && was[old] != nil && was[old] != is[p] {
			renames = append(renames, Renaming{was[old].Name, to.Columns[p].Name})
			holders[was[old].Name] = is[p]
		}
	}
	for {
		blocked := slices.IndexFunc(renames, func(r Renaming) bool {
			holder := holders[r.From]
			return holder != nil && !slices.ContainsFunc(renames, func(other Renaming) bool { return other.From == holder.Name })
		})
		if blocked < 0 {
			return renames, displaced
		}
		renames, displaced = slices.Delete(renames, blocked, blocked+1), true
	}
}

func (f *Found) renamed(renames []Renaming) *Found {
	changed := *f
	changed.Columns = slices.Clone(f.Columns)
	for i, column := range f.Columns {
		if at := slices.IndexFunc(renames, func(r Renaming) bool { return r.From == column.Name }); at >= 0 {
			changed.Columns[i].Name = renames[at].To
		}
	}
	return &changed
}

// RenameInTurn returns renamings that work one after the other, though names are swapped.
func RenameInTurn(renames []Renaming) []Renaming {
	if len(renames) < 2 {
		return renames
	}
	turns := make([]Renaming, 2*len(renames))
	for i, rename := range renames {
		spare := spareColumn("renamed", rename.From)
		turns[i], turns[len(renames)+i] = Renaming{rename.From, spare}, Renaming{spare, rename.To}
	}
	return turns
}
