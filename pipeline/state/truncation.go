package state

import (
	"cmp"
	"slices"
	"time"

	"rowrelay/applier"
	"rowrelay/pipeline/internal/kv"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// A consumer of events knows a table by its name alone, so only a truncation can take rows from it that have no deletes.
// This file says when it gets one that the source's log doesn't have.

// Point is a record of the log, with the time and the source's place that an event made from it would show.
type Point struct {
	Seq   uint64           `json:"seq"`
	Time  time.Time        `json:"time"`
	Place replicator.Place `json:"place,omitzero"`
}

// truncation is a record that one consumer gets as a Truncate: a CopyBegin, or the Define that renamed or dropped Former.
// It is stored, so that a repeat of the event is identical.
type truncation struct {
	Point
	Former *schema.Table `json:"former,omitempty"`
}

const (
	nameReused      = "the rows of an earlier table of its name had no deletes"
	namesakeCleared = "it shares its name with a table that was cleared"
)

// Consumers returns the targets for which [Target.IsConsumer] holds.
func (v View) Consumers() (targets []Target) {
	for target := range v.Targets() {
		if target.IsConsumer() {
			targets = append(targets, target)
		}
	}
	return targets
}

// AsDelivered turns a record into the truncation that it stands for in this target, if any.
func (t TargetTable) AsDelivered(record *schema.Record) {
	if record.Op != schema.CopyBegin && record.Op != schema.Define {
		return
	}
	for _, c := range t.Truncations {
		if c.Seq == record.Seq {
			*record = schema.Record{
				Op:     schema.Truncate,
				Seq:    c.Seq,
				Table:  cmp.Or(c.Former, record.Table),
				Origin: &schema.Origin{Time: c.Time, File: c.Place.File},
				Offset: c.Place.LSN + c.Place.Offset,
			}
		}
	}
}

// truncate has a consumer clear what it holds under a table's name.
func (e *Edit) truncate(target Target, table schema.TableID, added truncation) {
	trimmed := e.s.Bounds().Trimmed
	e.changeTable(target.ID, table, func(t *TargetTable) {
		t.Truncations = slices.DeleteFunc(slices.Clone(t.Truncations), func(old truncation) bool { return old.Seq <= trimmed })
		t.Truncations = append(t.Truncations, added)
	})
}

// clearBeforeCopy starts a copy with a truncation for each consumer that may hold rows under the table's name.
func (e *Edit) clearBeforeCopy(table *schema.Table, at Point, lastChange uint64) {
	consumers := e.Consumers()
	isNameReused := len(consumers) > 0 && e.reclaimName(table.Name)
	for _, target := range consumers {
		clears := false
		e.changeTable(target.ID, table.ID, func(t *TargetTable) {
			if t.Begin != at.Seq {
				return // the copy is for other targets
			}
			isStillEmpty := t.Resend.Emptied != 0 && t.Resend.Emptied >= lastChange
			isRepeat := t.From != at.Seq
			switch {
			case isStillEmpty:
				t.Gap = ""
			case isRepeat:
				clears = !t.Resend.Upserts
			case isNameReused && target.OnGap == ReportGaps:
				t.Gap = nameReused
			default:
				clears = isNameReused || target.TakesOver
			}
			t.Resend = Resend{Asked: t.Resend.Asked, NotBefore: t.Resend.NotBefore}
			if clears {
				t.Gap = ""
			}
		})
		if !clears {
			continue
		}
		namesakes := e.namesakes(target, table)
		if !e.copyKeylessTogether(target, table, namesakes) {
			e.truncate(target, table.ID, truncation{Point: at})
			e.refill(target, namesakes, at.Seq)
		}
	}
}

// retireName remembers a name that consumers may hold rows under, and that no table has now.
func (e *Edit) retireName(name schema.Name) {
	key := e.s.keys.retiredName(name)
	e.raw.Deletes = slices.DeleteFunc(e.raw.Deletes, func(deleted string) bool { return deleted == key })
	e.Put(key, kv.Present)
}

// reclaimName reports whether a name was retired, and forgets that.
func (e *Edit) reclaimName(name schema.Name) bool {
	key := e.s.keys.retiredName(name)
	stored, err := e.s.store.Get(key)
	if stored == nil && err == nil && e.raw.Puts[key] == nil {
		return false
	}
	delete(e.raw.Puts, key)
	e.raw.Deletes = append(e.raw.Deletes, key)
	return true
}

// eventName is what a target's events call a table.
func eventName(names applier.Names, table *schema.Table) schema.Name {
	name := names.Of(table)
	name.Namespace = cmp.Or(name.Namespace, table.Name.Namespace)
	return name
}

// namesakes returns the other tables that a target's renames give a table's name. A truncation of one clears the rows of all.
func (e *Edit) namesakes(target Target, table *schema.Table) []*schema.Table {
	names := target.names()
	if names.Default == "" && len(names.Namespaces)+len(names.Tables) == 0 {
		return nil // without looking at every table
	}
	name := eventName(names, table)
	return slices.DeleteFunc(e.editedLiveTables(), func(other *schema.Table) bool {
		return other.ID == table.ID || eventName(names, other) != name
	})
}

// refill has the tables sent again whose rows the truncation of a namesake has cleared, at a record.
func (e *Edit) refill(target Target, tables []*schema.Table, seq uint64) {
	for _, table := range tables {
		e.resendValues(target, table, namesakeCleared)
		e.changeTable(target.ID, table.ID, func(t *TargetTable) {
			if target.OnGap == ReportGaps && !t.IsWanted() {
				t.Gap = namesakeCleared
			}
			if !t.IsCopying() {
				t.Resend.Emptied = seq
			}
		})
	}
}

// FollowTruncate refills the namesakes of a table whose truncation the source has logged.
func (e *Edit) FollowTruncate(table *schema.Table, seq uint64) {
	for _, target := range e.Consumers() {
		e.refill(target, e.namesakes(target, table), seq)
	}
}

// copyKeylessTogether gives up the copy of a table without a key, unless its namesakes without one are due too, and asks for them all.
// Each needs a truncation once it has had a change, so only copies from one snapshot don't clear each other in turn.
func (e *Edit) copyKeylessTogether(target Target, table *schema.Table, namesakes []*schema.Table) (givenUp bool) {
	hasKey := func(table *schema.Table) bool { return len(table.Key) > 0 }
	isNotDue := func(other *schema.Table) bool { return !e.editedTable(target.ID, other.ID).IsWanted() }
	keyless := slices.DeleteFunc(slices.Clone(namesakes), hasKey)
	if target.OnGap != ResendGaps || hasKey(table) || !slices.ContainsFunc(keyless, isNotDue) {
		return false
	}
	for _, member := range append(keyless, table) {
		e.changeTable(target.ID, member.ID, func(t *TargetTable) {
			t.outdate(namesakeCleared)
			t.Resend.Emptied = 0
		})
	}
	return true
}
