package fkaction

import (
	"slices"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/schema"
)

// Start notes the tables that are stale where the feed starts.
func (r *Repeater) Start() {
	r.leftOut = map[schema.TableID]bool{}
	for t := range r.tables.Unordered() {
		if r.feed.LeavesOut(t.ID) {
			r.leftOut[t.ID] = true
		}
	}
}

// Observe is called with each record in turn. Any but a drop or a cascade shows that its table is no longer left out.
func (r *Repeater) Observe(record *schema.Record) {
	if record.Op != schema.Commit && record.Op != schema.Cascade && r.leftOut[record.Table.ID] && !record.Table.Dropped {
		r.leftOut[record.Table.ID] = false
	}
}

// isStale is as of the current record, whereas the feed answers for the end of its batch.
func (r *Repeater) isStale(id schema.TableID) bool { return r.leftOut[id] || r.feed.LeavesOut(id) }

// IsLeftOut reports whether the target lacks a table's present rows, so that a Cascade of it goes to [Repeater.Skip].
func (r *Repeater) IsLeftOut(id schema.TableID) bool { return r.tables.Get(id) == nil || r.isStale(id) }

// Skip leaves a table out of a cascade. If the table has only just gone stale, the session may have
// its other changes in hand, which would be half of a transaction. A replay leaves those out too.
func (r *Repeater) Skip(id schema.TableID) error {
	err := r.copyBelow(id)
	if err != nil || r.tables.Get(id) == nil || r.leftOut[id] {
		return err
	}
	return txn.ErrReplay
}

// copyBelow asks for a copy of the tables that a cascade may reach through rows which the target doesn't have.
func (r *Repeater) copyBelow(id schema.TableID) error {
	if below := r.descendants(id); len(below) > 0 {
		return failure.NeedsCopy("a foreign key's cascade went through a table that isn't up to date", below...)
	}
	return nil
}

// descendants returns the tables that a cascade may reach from one, but for stale ones.
func (r *Repeater) descendants(id schema.TableID) []schema.TableID {
	var below []schema.TableID
	all := r.tables.All()
	for parents := []schema.TableID{id}; len(parents) > 0; parents = parents[1:] {
		for _, t := range all {
			refers := slices.ContainsFunc(t.Definition.ForeignKeys, func(key schema.ForeignKey) bool { return key.Parent == parents[0] })
			if refers && !t.Dropped && !slices.Contains(below, t.ID) {
				below = append(below, t.ID)
				parents = append(parents, t.ID)
			}
		}
	}
	return slices.DeleteFunc(below, r.feed.LeavesOut)
}

// NeighbourLags reports whether a foreign key of the target ties a table to one
// whose rows may be still to come. A copy then waits in staging for them.
func (r *Repeater) NeighbourLags(id schema.TableID) bool {
	t := r.tables.Get(id)
	if t == nil || t.Sink == nil {
		return false
	}
	lags := func(name schema.Name) bool {
		other := r.tables.Holder(name)
		if other == nil {
			return false
		}
		// A change is found by a replay, which starts just before it. By now the feed may be past the other's new copy.
		_, wasStale := r.leftOut[other.ID]
		return wasStale || other.Copy != bookkeeping.Complete || r.feed.LeavesOut(other.ID)
	}
	unknown := func(name schema.Name) bool { return r.tables.Holder(name) == nil }
	found := t.Sink.Found
	return slices.ContainsFunc(found.Neighbours(), lags) || r.tx.Traits().ForeignKeysAct && slices.ContainsFunc(found.Parents, unknown)
}
