// Package guard surrounds writes with what keeps them exact: the change of role that turns a table's triggers off, and a last
// statement that fails if the written tables' triggers or columns are no longer as they were found.
//
// The user may add a trigger or alter a column at any time, also in a table that rowrelay made. The writes lock their tables against
// that until the commit, so a guard that passes shows that they met only the triggers that were reviewed, and that the server has
// rounded no value unseen. After one that fails, the session looks at the tables again and replays the records.
package guard

import (
	"errors"
	"slices"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/checkpoint"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
)

// Mode is how a table is written, so that no trigger runs again that has run at the source.
type Mode struct {
	// Replica says that it is written as a replica writes.
	Replica bool
	// Referred is set if that is only for the triggers of tables that its foreign keys' actions lead to. It has the
	// columns that they refer to. Other changes than deletes, and updates of those, are written as usual.
	Referred []string
	// KeysAct says that some foreign key's action stays on for a replica.
	KeysAct bool
	// Triggers covers all those that a write to the table may fire.
	Triggers catalog.TriggerSum
}

// silences reports whether a write runs as a replica's. The mode may be nil.
func (m *Mode) silences(w *rowbatch.Write) bool {
	switch {
	case m == nil || !m.Replica:
		return false
	case m.Referred == nil:
		return true
	case w.Kind == rowbatch.Update:
		return slices.ContainsFunc(w.Set, func(p int) bool { return slices.Contains(m.Referred, w.Layout.Columns[p].Name) })
	}
	return w.Kind != rowbatch.Insert && w.Kind != rowbatch.InsertMissing
}

// Guards has the modes of one connection's tables.
type Guards struct {
	engine dialect.Conn
	traits *dialect.Traits
	modes  map[schema.Name]*Mode
	// tripped is the checkpoint from which the records were replayed when a guard last failed, or nil.
	tripped *checkpoint.Checkpoint
	// liftedThrough is the last record that is written without a guard.
	liftedThrough uint64
}

// New does no I/O on the connection, and neither do the methods.
func New(engine dialect.Conn) *Guards {
	return &Guards{engine: engine, traits: engine.Traits(), modes: map[schema.Name]*Mode{}}
}

// SetMode is called before a table is written.
func (g *Guards) SetMode(table schema.Name, mode *Mode) { g.modes[table] = mode }

// Replicates reports whether a table is written as a replica writes.
func (g *Guards) Replicates(table schema.Name) bool {
	mode := g.modes[table]
	return mode != nil && mode.Replica
}

// KeysAct reports [Mode.KeysAct] of a table that [Guards.Replicates].
func (g *Guards) KeysAct(table schema.Name) bool { return g.modes[table].KeysAct }

// AsReplica returns statements that fire no ordinary trigger.
func (g *Guards) AsReplica(statements ...string) []string {
	if len(statements) == 0 {
		return nil
	}
	return slices.Concat(g.traits.AsReplica, statements, g.traits.AsOrigin)
}

// InMode returns statements that change the rows of a table, as its mode has them run.
func (g *Guards) InMode(table schema.Name, statements ...string) []string {
	if g.Replicates(table) {
		return g.AsReplica(statements...)
	}
	return statements
}

// Wrap returns writes with the changes of role that they need, and then their guards. Seq is the last record taken.
func (g *Guards) Wrap(writes []*rowbatch.Write, seq uint64) []*rowbatch.Write {
	all := make([]*rowbatch.Write, 0, len(writes)+1)
	var triggers catalog.TriggerSum
	included := map[*Mode]bool{}
	include := func(mode *Mode) {
		if mode != nil && !included[mode] {
			included[mode] = true
			triggers.Add(mode.Triggers)
		}
	}
	replica := false
	for _, w := range writes {
		var mode *Mode
		if w.Layout != nil {
			mode = g.modes[w.Layout.Name]
		}
		include(mode)
		for _, l := range w.Truncates {
			include(g.modes[l.Name])
		}
		if mode.silences(w) != replica {
			replica = !replica
			all = append(all, g.role(replica)...)
		}
		all = append(all, w)
	}
	if replica {
		all = append(all, g.role(false)...)
	}
	if len(triggers.Tables) > 0 && seq > g.liftedThrough {
		all = append(all, &rowbatch.Write{SQL: g.engine.GuardTriggers(triggers), IsGuard: true})
	}
	return append(all, g.Columns(columnSums(writes), seq)...)
}

func (g *Guards) role(replica bool) []*rowbatch.Write {
	if replica {
		return rowbatch.Statements(g.traits.AsReplica...)
	}
	return rowbatch.Statements(g.traits.AsOrigin...)
}

// columnSums has one for each table of some writes, but for spare tables.
func columnSums(writes []*rowbatch.Write) (sums []catalog.ColumnSum) {
	seen := map[catalog.ColumnSum]bool{{}: true}
	for _, w := range writes {
		if w.Layout != nil && !seen[w.Layout.ColumnSum] {
			seen[w.Layout.ColumnSum] = true
			sums = append(sums, w.Layout.ColumnSum)
		}
	}
	return sums
}

// Columns returns the guard, if any, for the columns of tables that have just been written.
func (g *Guards) Columns(sums []catalog.ColumnSum, seq uint64) []*rowbatch.Write {
	if len(sums) == 0 || g.liftedThrough > 0 && seq <= g.liftedThrough {
		return nil
	}
	return []*rowbatch.Write{{SQL: g.engine.GuardColumns(sums), IsGuard: true}}
}

// Tripped reports whether an error is the failure of a guard, given where the feed had started and the last record taken.
// If the replay fails too, the records themselves change the triggers, as when a trigger makes a partition, so they get no guard.
func (g *Guards) Tripped(err error, resumed checkpoint.Checkpoint, seq uint64) bool {
	failed, is := errors.AsType[*rowbatch.WriteError](err)
	if !is || !failed.Write.IsGuard || g.engine.Classify(failed.Err) != dialect.Rejected {
		return false
	}
	if g.tripped != nil && *g.tripped == resumed {
		g.liftedThrough = seq
	}
	g.tripped = &resumed
	return true
}
