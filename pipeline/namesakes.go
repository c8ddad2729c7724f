package pipeline

import (
	"slices"

	"rowrelay/config"
	"rowrelay/schema"
)

// Renames may give several tables one name in an event target. A truncation of one then clears the rows of all.

const namesakeCleared = "it shares its name with a table that was cleared"

// namesakes returns the other tables that have a table's name in a target.
func (e *edit) namesakes(target targetRecord, table *schema.Table) []*schema.Table {
	// Looking for them takes long.
	if !target.renames() {
		return nil
	}
	names := target.names()
	name := eventName(names, table)
	return slices.DeleteFunc(e.liveTables(), func(other *schema.Table) bool {
		return other.ID == table.ID || eventName(names, other) != name
	})
}

// refill has the tables sent again whose rows the truncation of another has cleared, at a record.
func (e *edit) refill(target targetRecord, tables []*schema.Table, seq uint64) {
	for _, table := range tables {
		e.revalue(target, table, namesakeCleared)
		e.changeReplica(target.ID, table.ID, func(r *replica) {
			if target.OnGap == config.Report && !r.wanted() {
				r.Gap = namesakeCleared
			}
			if !r.underWay() {
				r.Resend.Emptied = seq
			}
		})
	}
}

// followTruncate is for a truncation that the source has logged.
func (e *edit) followTruncate(table *schema.Table, seq uint64) {
	for _, target := range e.ledger.consumers() {
		e.refill(target, e.namesakes(target, table), seq)
	}
}

// regroup gives up the copy of a table without a key, unless its namesakes without one are due too, and asks for them all.
// Each needs a truncation once it has had a change, so only copies from one snapshot don't clear each other in turn.
func (e *edit) regroup(target targetRecord, table *schema.Table, namesakes []*schema.Table) bool {
	hasKey := func(table *schema.Table) bool { return len(table.Key) > 0 }
	isSettled := func(other *schema.Table) bool { return !e.replica(target.ID, other.ID).wanted() }
	keyless := slices.DeleteFunc(slices.Clone(namesakes), hasKey)
	if target.OnGap != config.Resend || hasKey(table) || !slices.ContainsFunc(keyless, isSettled) {
		return false
	}
	for _, member := range append(keyless, table) {
		e.changeReplica(target.ID, member.ID, func(r *replica) {
			r.outdate(namesakeCleared)
			r.Resend.Emptied = 0
		})
	}
	return true
}
