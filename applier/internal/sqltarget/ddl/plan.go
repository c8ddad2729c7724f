package ddl

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/schema"
)

// Plan returns the DDL for a table that rowrelay made. It asks for a copy if no DDL leaves the right values.
func (ed *Editor) Plan(d *Difference) (dialect.Steps, error) {
	// MySQL would make up values for a new column of the key.
	lacksKeyValue := func(p int) bool { return d.To.InKey(p) && d.To.Source.Columns[p].Backfill == nil }
	d.recopy = d.recopy || slices.ContainsFunc(d.fill, lacksKeyValue)
	steps, err := ed.Steps(d)
	if err == nil && d.recopy {
		err = failure.NeedsCopy("the target can't change its columns in place", d.To.Source.ID)
	}
	return steps, err
}

// PlanEmpty is [Editor.Plan] for a table without rows, in which any change works.
func (ed *Editor) PlanEmpty(d *Difference) (dialect.Steps, error) {
	d.fill = nil
	for i := range d.Retype {
		d.Retype[i].Using = "NULL"
	}
	return ed.Steps(d)
}

// Steps returns the DDL, and the update that fills the columns which it can't. The old rows may not get the right values.
func (ed *Editor) Steps(d *Difference) (steps dialect.Steps, err error) {
	alters := !d.IsEmpty() || d.mayLackKey
	if !alters && len(d.fill) == 0 {
		return steps, nil
	}
	if err := ed.tx.Sync(); err != nil {
		return steps, err
	}
	var literals []string
	var filled []int
	for _, p := range d.fill {
		literal, err := ed.planBackfill(d, p)
		if err != nil {
			return steps, err
		}
		if literal != "" {
			literals = append(literals, literal)
			filled = append(filled, p)
		}
	}
	if alters {
		steps, err = ed.askToAlter(&d.Alteration)
		if err != nil {
			return steps, connection.OfStatement(err)
		}
	}
	if len(filled) == 0 {
		return steps, nil
	}
	update, err := ed.backfill(d, filled, literals)
	steps.Then = append(steps.Then, update...)
	return steps, err
}

func (ed *Editor) askToAlter(a *dialect.Alteration) (dialect.Steps, error) {
	return connection.Call(ed.tx.Conn, func(ctx context.Context, conn dialect.Conn) (dialect.Steps, error) { return conn.Alter(ctx, a) })
}

// planBackfill gives a new column its value in the old rows as a default, where it can.
// Otherwise it returns the literal that an update must write, if any must.
func (ed *Editor) planBackfill(d *Difference, position int) (literal string, err error) {
	l := d.To
	column := &l.Columns[position]
	value := *cmp.Or(l.Source.Columns[position].Backfill, &schema.Value{State: schema.Null})
	added := slices.IndexFunc(d.Add, func(a dialect.Addition) bool { return a.Column == column })
	if added >= 0 && value.State != schema.Present {
		return "", nil
	}
	write, err := ed.checkBackfill(l, position, value)
	if err != nil || !write {
		return "", err
	}
	literal, err = l.Literal(position, value)
	if err != nil {
		return "", layout.RefuseRows(l.Source.Name.String(), err)
	}
	if added >= 0 && !column.Packed() && !ed.tx.Traits().KeepsDefaults {
		if sql, ok := column.Default(value.Data); ok {
			d.Add[added].Default = sql
			return "", nil
		}
	}
	d.recopy = d.recopy || l.Own && l.InKey(position)
	return literal, nil
}

// checkBackfill reports whether to write a new column's value to the old rows. One that has no equal is refused, or counted.
func (ed *Editor) checkBackfill(l *layout.Layout, position int, value schema.Value) (write bool, err error) {
	filled := l.FillsIn(position, value)
	if !filled && !l.HasNoEqual(position, value) {
		return true, nil
	}
	if t := ed.tables.Get(l.Source.ID); t != nil && t.Copy == bookkeeping.Ended && t.Name == l.Name {
		return false, nil // the merge brings each row's own value
	}
	rows, err := ed.tx.CountRows(l.SQL, sqltext.True)
	if err != nil || rows == 0 {
		return false, err
	}
	if l.IsStrict() || filled {
		// A copy names the rows that still have the value, and offers the ways past each.
		reason := fmt.Sprintf("the default of its new column %s has no equal in the target", l.Source.Columns[position].Name)
		return false, failure.NeedsCopy(reason, l.Source.ID)
	}
	return true, l.Substitute(position, value.Data, rows)
}

// backfill returns what gives new columns their values in the old rows, and changes nothing else in them.
func (ed *Editor) backfill(d *Difference, filled []int, literals []string) ([]string, error) {
	l := d.To
	found, err := ed.tx.Describe(l.Name)
	if err != nil {
		return nil, err
	}
	table := l.SQL
	assignments := []string{l.Assign(filled, literals)}
	if t := ed.tables.Holder(l.Name); t != nil && found != nil {
		if err := ed.triggers.Decide(t, found); err != nil {
			return nil, err
		}
		assignments = append(assignments, l.KeepStamps(l.Stamped(renamed(found, d.Rename)), filled)...)
		table = ed.tx.Traits().Rows(t.Name, t.Only)
	}
	return ed.tx.Guards().InMode(l.Name, "UPDATE "+table+" SET "+sqltext.List(assignments)), nil
}
