package pipeline

import (
	"bytes"
	"slices"

	"rowrelay/schema"
)

// noteUnkeyed takes for a gap a change that leads a consumer, which goes by the primary key, to the wrong row or to none.
func (c *capture) noteUnkeyed(record *schema.Record) {
	table, reason := record.Table, whyUnkeyed(record)
	if reason == "" || slices.Contains(c.unkeyed, table.ID) {
		return
	}
	c.unkeyed = append(c.unkeyed, table.ID)
	// An effect makes the commit wait for the disk, which a gap that is known already is spared.
	c.ledger.read(func() {
		for _, target := range c.ledger.consumers() {
			if c.ledger.replicas[replicaKey{target.ID, table.ID}].Gap != reason {
				c.effects = append(c.effects, func(e *edit) { e.gap(target, table.ID, reason) })
			}
		}
	})
}

func whyUnkeyed(record *schema.Record) string {
	table := record.Table
	if record.Op != schema.Update && record.Op != schema.Delete || len(table.PrimaryKey) == 0 || slices.Equal(table.PrimaryKey, table.Key) {
		return ""
	}
	isOutsideKey := func(position int) bool { return !slices.Contains(table.Key, position) }
	if len(table.Key) > 0 && slices.ContainsFunc(table.PrimaryKey, isOutsideKey) {
		return "its replica identity lacks its primary key, which REPLICA IDENTITY DEFAULT would cure"
	}
	if record.Before == nil || record.After == nil {
		return ""
	}
	before, after := record.Before.Values(nil), record.After.Values(nil)
	changes := func(at int) bool {
		return after[at].State == schema.Present && !bytes.Equal(before[at].Data, after[at].Data)
	}
	if slices.ContainsFunc(table.PrimaryKey, changes) {
		return "an update changed its primary key, which may be deferrable, so that two rows had the same one for a moment"
	}
	return ""
}
