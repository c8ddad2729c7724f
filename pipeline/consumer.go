package pipeline

import (
	"cmp"
	"slices"
	"time"

	"rowrelay/applier"
	"rowrelay/config"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// A consumer of events knows a table by its name alone, and learns of no schema change but through rows.
// This file keeps it right for rowrelay's own pipelines, which are those whose event targets have an OnGap.

const nameReused = "the rows of an earlier table of its name had no deletes"

// truncation is a record that one event target gets as a Truncate. It is stored, so that a repeat is identical.
type truncation struct {
	// Seq is that of a CopyBegin, or of the Define that renamed or dropped Former.
	Seq    uint64           `json:"seq"`
	Former *schema.Table    `json:"former,omitempty"`
	Time   time.Time        `json:"time"`
	Place  replicator.Place `json:"place,omitzero"`
}

// truncationAt returns one for a record of the open transaction.
func (c *capture) truncationAt(seq uint64) truncation {
	t := truncation{Seq: seq, Time: time.Now().UTC().Truncate(time.Microsecond)}
	if source := c.pipeline.opened.Load(); source != nil && len(c.position) > 0 {
		t.Place, _ = (*source).Locate(c.position) // which the source has just made
	}
	return t
}

// opening turns a record into the truncation that it stands for in this target, if any.
func (r replica) opening(record *schema.Record) {
	if record.Op != schema.CopyBegin && record.Op != schema.Define {
		return
	}
	for _, t := range r.Truncations {
		if t.Seq == record.Seq {
			*record = schema.Record{
				Op: schema.Truncate, Seq: t.Seq, Table: cmp.Or(t.Former, record.Table),
				Origin: &schema.Origin{Time: t.Time, File: t.Place.File}, Offset: t.Place.LSN + t.Place.Offset,
			}
		}
	}
}

// consumers returns the event targets of a pipeline of rowrelay's own.
func (l *ledger) consumers() (targets []targetRecord) {
	for _, target := range l.targets {
		if target.OnGap != "" {
			targets = append(targets, target)
		}
	}
	return targets
}

// eventName is what a target's events call a table.
func eventName(names applier.Names, table *schema.Table) schema.Name {
	name := names.Of(table)
	name.Namespace = cmp.Or(name.Namespace, table.Name.Namespace)
	return name
}

// truncate has a target clear what it holds under a table's name.
func (e *edit) truncate(target targetRecord, table schema.TableID, t truncation) {
	trimmed := e.ledger.store.Bounds(e.ledger.keys.log()).Trimmed
	e.changeReplica(target.ID, table, func(r *replica) {
		r.Truncations = slices.DeleteFunc(slices.Clone(r.Truncations), func(old truncation) bool { return old.Seq <= trimmed })
		r.Truncations = append(r.Truncations, t)
	})
}

// openCopy starts a copy with a truncation for each consumer that may hold rows under the table's name.
// The log has no change of any table after lastChange.
func (e *edit) openCopy(table *schema.Table, t truncation, lastChange uint64) {
	consumers := e.ledger.consumers()
	reused := len(consumers) > 0 && e.reclaim(table.Name)
	for _, target := range consumers {
		clears := false
		e.changeReplica(target.ID, table.ID, func(r *replica) {
			switch {
			case r.Begin != t.Seq:
				return
			case r.Resend.Emptied != 0 && r.Resend.Emptied >= lastChange:
				r.Gap = ""
			case r.From != t.Seq:
				clears = !r.Resend.Upserts
			case reused && target.OnGap == config.Report:
				r.Gap = nameReused
			default:
				clears = reused || target.TakesOver
			}
			r.Resend = resend{Asked: r.Resend.Asked, Rests: r.Resend.Rests}
			if clears {
				r.Gap = ""
			}
		})
		if !clears {
			continue
		}
		namesakes := e.namesakes(target, table)
		if !e.regroup(target, table, namesakes) {
			e.truncate(target, table.ID, t)
			e.refill(target, namesakes, t.Seq)
		}
	}
}

// retire remembers a name that consumers may hold rows under, and that no table has now.
func (e *edit) retire(name schema.Name) {
	key := e.ledger.keys.retired(name)
	e.raw.Deletes = slices.DeleteFunc(e.raw.Deletes, func(deleted string) bool { return deleted == key })
	putBytes(&e.raw, key, present)
}

// reclaim reports whether a name was retired, and forgets that.
func (e *edit) reclaim(name schema.Name) bool {
	key := e.ledger.keys.retired(name)
	stored, err := e.ledger.store.Get(key)
	if stored == nil && err == nil && e.raw.Puts[key] == nil {
		return false
	}
	delete(e.raw.Puts, key)
	e.raw.Deletes = append(e.raw.Deletes, key)
	return true
}

// redefine makes up for what a schema change does to a table's rows with no event.
func (e *edit) redefine(before, after *schema.Table, t truncation) {
	consumers := e.ledger.consumers()
	if len(consumers) == 0 {
		return
	}
	if after.Dropped {
		e.vacate(consumers, before, t)
		return
	}
	for _, target := range consumers {
		switch {
		case before.Name != after.Name && eventName(target.names(), before) != eventName(target.names(), after):
			e.rename(target, before, t)
		case !slices.Equal(eventKey(before), eventKey(after)) && target.OnGap == config.Resend:
			e.gap(target, after.ID, "its key changed")
		default:
			if reason := revaluation(before, after); reason != "" {
				e.revalue(target, after, reason)
			}
		}
	}
}

// vacate is for a table that is gone. Consumers keep its rows, as databases do, until another table has its name.
// Only a tool's working table is cleared at once.
func (e *edit) vacate(consumers []targetRecord, gone *schema.Table, t truncation) {
	e.retire(gone.Name)
	live := e.liveTables()
	for _, target := range consumers {
		if target.OnGap == config.Resend && slices.ContainsFunc(live, gone.WorksFor) {
			t.Former = gone
			e.truncate(target, gone.ID, t)
		}
		// A source may define the new table before it says that the old one is gone.
		for _, successor := range live {
			if successor.Name == gone.Name {
				e.gap(target, successor.ID, nameReused)
			}
		}
	}
}

// rename moves a table's rows in a consumer: the old name is cleared, and the table is sent under the new one with no rest.
func (e *edit) rename(target targetRecord, before *schema.Table, t truncation) {
	if target.OnGap == config.Resend {
		t.Former = before
		e.truncate(target, before.ID, t)
		e.refill(target, e.namesakes(target, before), t.Seq)
	} else {
		e.retire(before.Name)
	}
	e.changeReplica(target.ID, before.ID, func(r *replica) { r.Resend.Rests = time.Time{} })
	e.gap(target, before.ID, "it was renamed from "+before.Name.String())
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

// revaluation says why the rows that a consumer holds differ after a schema change, or is empty if they don't.
func revaluation(before, after *schema.Table) string {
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

// followNames has the tables sent again that a target's new settings give another name.
func (e *edit) followNames(target targetRecord, shape string) {
	before := target.names()
	target.Shape = shape
	after := target.names()
	e.changeTarget(target.ID, func(record *targetRecord) { record.Shape = shape })
	for _, table := range e.ledger.liveTables() {
		if eventName(before, table) != eventName(after, table) {
			e.gap(target, table.ID, "the target has another name for it")
		}
	}
}
