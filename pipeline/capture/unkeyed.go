package capture

import (
	"bytes"
	"slices"

	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// noteUnkeyed takes a change for a gap if it would lead a consumer, which goes by the primary key, to the wrong row or to none.
func (t *transaction) noteUnkeyed(record *schema.Record) {
	id := record.Table.ID
	reason := whyUnkeyed(record)
	if reason == "" || slices.Contains(t.unkeyed, id) {
		return
	}
	t.unkeyed = append(t.unkeyed, id)
	t.options.State.View(func(v state.View) {
		for _, target := range v.Consumers() {
			// An effect makes the commit wait for the disk, which a gap that is known already is spared.
			if v.TargetTable(target.ID, id).Gap != reason {
				t.onCommit(func(e *state.Edit) { e.AddGap(target, id, reason) })
			}
		}
	})
}

func whyUnkeyed(record *schema.Record) string {
	table := record.Table
	findsRow := record.Op == schema.Update || record.Op == schema.Delete
	if !findsRow || len(table.PrimaryKey) == 0 || slices.Equal(table.PrimaryKey, table.Key) {
		return ""
	}
	isOutsideKey := func(position int) bool { return !slices.Contains(table.Key, position) }
	if len(table.Key) > 0 && slices.ContainsFunc(table.PrimaryKey, isOutsideKey) {
		return "its replica identity lacks its primary key, which REPLICA IDENTITY DEFAULT would cure"
	}
	if record.Before == nil || record.After == nil {
		return ""
	}
	before := record.Before.Values(nil)
	after := record.After.Values(nil)
	changes := func(at int) bool {
		return after[at].State == schema.Present && !bytes.Equal(before[at].Data, after[at].Data)
	}
	if slices.ContainsFunc(table.PrimaryKey, changes) {
		return "an update changed its primary key, which may be deferrable, so that two rows had the same one for a moment"
	}
	return ""
}
