package state

import (
	"slices"
	"time"

	"rowrelay/schema"
)

// A consumer of events learns of a schema change only through rows. This file says which changes have a table sent again.

// redefine makes up for what a schema change does to a table's rows with no event.
func (e *Edit) redefine(before, after *schema.Table, at Point) {
	consumers := e.Consumers()
	if len(consumers) == 0 {
		return
	}
	if after.Dropped {
		e.followDrop(consumers, before, at)
		return
	}
	for _, target := range consumers {
		switch {
		case before.Name != after.Name && eventName(target.names(), before) != eventName(target.names(), after):
			e.followRename(target, before, at)
		case !slices.Equal(eventKey(before), eventKey(after)) && target.OnGap == ResendGaps:
			e.AddGap(target, after.ID, "its key changed")
		default:
			if reason := whyValuesDiffer(before, after); reason != "" {
				e.resendValues(target, after, reason)
			}
		}
	}
}

// followDrop lets consumers keep a dropped table's rows, as databases do, until another table has its name.
// Only the working table of a tool that rebuilds tables is cleared at once.
func (e *Edit) followDrop(consumers []Target, dropped *schema.Table, at Point) {
	e.retireName(dropped.Name)
	live := e.editedLiveTables()
	for _, target := range consumers {
		if target.OnGap == ResendGaps && slices.ContainsFunc(live, dropped.WorksFor) {
			e.truncate(target, dropped.ID, truncation{Point: at, Former: dropped})
		}
		// A source may define the new table before it says that the old one is gone.
		for _, successor := range live {
			if successor.Name == dropped.Name {
				e.AddGap(target, successor.ID, nameReused)
			}
		}
	}
}

// followRename moves a table's rows in a consumer: the old name is cleared, and the table is sent under the new one at once.
func (e *Edit) followRename(target Target, before *schema.Table, at Point) {
	if target.OnGap == ResendGaps {
		e.truncate(target, before.ID, truncation{Point: at, Former: before})
		e.refill(target, e.namesakes(target, before), at.Seq)
	} else {
		e.retireName(before.Name)
	}
	e.changeTable(target.ID, before.ID, func(t *TargetTable) { t.Resend.NotBefore = time.Time{} })
	e.AddGap(target, before.ID, "it was renamed from "+before.Name.String())
}

// followNames has the tables sent again that a target's new settings give another name.
func (e *Edit) followNames(target Target, shape string) {
	before := target.names()
	target.Shape = shape
	after := target.names()
	e.ChangeTarget(target.ID, func(t *Target) { t.Shape = shape })
	for _, table := range e.LiveTables() {
		if eventName(before, table) != eventName(after, table) {
			e.AddGap(target, table.ID, "the target has another name for it")
		}
	}
}

// keyField is a column of a key, as far as it shows in an event.
type keyField struct {
	name, spelling string
}

// eventKey returns the fields that a consumer finds a row by.
func eventKey(table *schema.Table) (fields []keyField) {
	positions := table.PrimaryKey
	if len(positions) == 0 {
		positions = table.Key
	}
	for _, position := range positions {
		column := table.Columns[position]
		field := keyField{name: column.Name}
		if column.Type.Kind != schema.Text && column.Type.Kind != schema.Enum {
			field.spelling = column.Type.Native
		}
		fields = append(fields, field)
	}
	return fields
}

// whyValuesDiffer says why the rows that a consumer holds differ after a schema change. It is empty if they don't.
func whyValuesDiffer(before, after *schema.Table) string {
	for _, column := range before.Columns {
		if after.Position(column.ID) < 0 {
			return "its column " + column.Name + " is gone"
		}
	}
	for _, column := range after.Columns {
		at := before.Position(column.ID)
		switch {
		case at < 0 && column.Backfill != nil && column.Backfill.State == schema.Present:
			return "its new column " + column.Name + " has a value in the older rows"
		case at >= 0 && before.Columns[at].Name != column.Name:
			return "its column " + before.Columns[at].Name + " was renamed to " + column.Name
		}
	}
	return ""
}
