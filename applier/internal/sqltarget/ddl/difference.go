package ddl

import (
	"reflect"
	"slices"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// Difference is an alteration, with what it means for the table's rows and indexes.
type Difference struct {
	dialect.Alteration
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

// Compare finds the difference between two definitions of a table that rowrelay made.
func (ed *Editor) Compare(name schema.Name, old, definition *schema.Table) (*Difference, error) {
	from, err := ed.mapper.Own(name, old)
	if err != nil {
		return nil, err
	}
	to, err := ed.mapper.Own(name, definition)
	if err != nil {
		return nil, err
	}
	d := &Difference{Alteration: dialect.Alteration{From: from, To: to}}
	for p, column := range old.Columns {
		if definition.Position(column.ID) < 0 {
			d.drop(&from.Columns[p], column.ID)
		}
	}
	d.Rekey = !slices.Equal(layout.KeyIDs(old), layout.KeyIDs(definition)) || !reflect.DeepEqual(from.KeyHash, to.KeyHash) ||
		!slices.Equal(old.KeyPrefixes, definition.KeyPrefixes) && d.keyIsCut()
	last := -1
	for p, column := range definition.Columns {
		was := old.Position(column.ID)
		if was < 0 {
			d.Add = append(d.Add, dialect.Addition{Column: &to.Columns[p]})
			d.fill = append(d.fill, p)
			continue
		}
		d.Reorder = d.Reorder || was < last
		last = was
		d.compareColumn(ed.tx.Traits().Types, was, p)
	}
	return d, nil
}

func (d *Difference) keyIsCut() bool { return d.From.KeyIsCut() || d.To.KeyIsCut() }

func (d *Difference) drop(column *layout.Column, id schema.ColumnID) {
	d.Drop = append(d.Drop, column.Name)
	d.unindex = append(d.unindex, id)
}

// compareColumn is given the old and the new position of a column that stays.
func (d *Difference) compareColumn(types typemap.Target, was, position int) {
	from, to := &d.From.Columns[was], &d.To.Columns[position]
	id := d.To.Source.Columns[position].ID
	if !from.SharesSlot(to) {
		d.drop(from, id)
		d.Add = append(d.Add, dialect.Addition{Column: to})
		d.moved = append(d.moved, id)
		d.recopy = true
		return
	}
	if from.Name != to.Name {
		d.Rename = append(d.Rename, dialect.Renaming{From: from.Name, To: to.Name})
	}
	how, using := types.Retype(&from.Column, &to.Column)
	if how == typemap.Unchanged {
		return
	}
	d.Retype = append(d.Retype, dialect.Retyping{Column: to, Using: using})
	d.retyped = append(d.retyped, id)
	d.unindex = append(d.unindex, id)
	d.recopy = d.recopy || how == typemap.Recopy
	d.Rekey = d.Rekey || d.To.InKey(position) && d.keyIsCut()
}

// Retyped returns the ids of the columns of Retype, in its order.
func (d *Difference) Retyped() []schema.ColumnID { return d.retyped }

// Converts reports whether a column's old values have to become others.
func (d *Difference) Converts(id schema.ColumnID) bool {
	return slices.Contains(d.retyped, id) || slices.Contains(d.moved, id)
}

// KeepsRows reports whether the key stays, and no old value has to become another.
func (d *Difference) KeepsRows() bool { return !d.Rekey && len(d.Retype)+len(d.moved) == 0 }

// TouchesKey reports whether the key changes, or the type of one of its columns.
func (d *Difference) TouchesKey() bool {
	return d.Rekey || slices.ContainsFunc(layout.KeyIDs(d.To.Source), d.Converts)
}

// AddsToKey reports whether the key gets a column for which the old rows have no values.
func (d *Difference) AddsToKey() bool {
	return slices.ContainsFunc(slices.Concat(d.fill, layout.Positions(d.To.Source, d.moved)), d.To.InKey)
}
