package state

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// View reads the state. It is valid only during the call that it was passed to.
type View struct{ s *State }

// End is [State.End].
func (v View) End() uint64 { return v.s.End() }

// Source returns the source's record.
func (v View) Source() Source { return v.s.source }

// Target returns a target's record, which is zero for an unknown one.
func (v View) Target(id string) Target { return v.s.targets[id] }

// Targets returns all, in no order.
func (v View) Targets() iter.Seq[Target] { return maps.Values(v.s.targets) }

// Table returns a table's latest definition, which may say that it is dropped. It is nil for a table that has been forgotten.
func (v View) Table(id schema.TableID) *schema.Table { return v.s.tables[id] }

// IsLive reports whether a table is known, and isn't dropped.
func (v View) IsLive(id schema.TableID) bool {
	table := v.s.tables[id]
	return table != nil && !table.Dropped
}

// Tables returns the latest definitions, those of dropped tables too, in no order.
func (v View) Tables() iter.Seq[*schema.Table] { return maps.Values(v.s.tables) }

// LiveTables returns the latest definitions of the tables that aren't dropped, by id.
func (v View) LiveTables() []*schema.Table {
	tables := slices.DeleteFunc(slices.Collect(v.Tables()), func(t *schema.Table) bool { return t.Dropped })
	slices.SortFunc(tables, func(a, b *schema.Table) int { return cmp.Compare(a.ID, b.ID) })
	return tables
}

// DefinitionsThrough returns all versions that were logged up to a record, in no order.
func (v View) DefinitionsThrough(seq uint64) (tables []*schema.Table) {
	for _, d := range v.s.definitions {
		if d.Seq <= seq {
			tables = append(tables, d.Table)
		}
	}
	return tables
}

// TargetTable returns a table in a target, as it is stored.
func (v View) TargetTable(target string, table schema.TableID) TargetTable {
	return v.s.targetTables[tableKey{target, table}]
}

// ReportedTable returns a table in a target as of that target's report, which may be newer than what is stored.
func (v View) ReportedTable(target string, table schema.TableID, report Report) TargetTable {
	t := v.TargetTable(target, table)
	if report.Known {
		t.confirm(report)
	}
	return t
}

// Wanted returns the tables of which an attached target waits for a copy to begin, by id.
func (v View) Wanted() []schema.TableID { return slices.Clone(v.s.wanted) }

// IsCopying reports whether the source has tables left to read.
func (v View) IsCopying() bool { return v.s.isCopying }

// AwaitsRows reports whether the source has yet to finish reading a table.
func (v View) AwaitsRows(table schema.TableID) bool {
	for id, target := range v.s.targets {
		t := v.TargetTable(id, table)
		if !target.Detached && (t.IsWanted() || t.IsCopying()) {
			return true
		}
	}
	return false
}

// IsBeingCopied reports whether some target is in the middle of a table's copy.
func (v View) IsBeingCopied(table schema.TableID) bool {
	for id := range v.s.targets {
		if v.TargetTable(id, table).IsCopying() {
			return true
		}
	}
	return false
}

// HasCascades reports whether some definition has had a foreign key with an action.
func (v View) HasCascades() bool { return len(v.s.children) > 0 }

// ReachedFrom returns a table, and all that a cascade into it may go on to.
func (v View) ReachedFrom(table schema.TableID) []schema.TableID {
	return schema.Reach(table, func(id schema.TableID) []schema.TableID { return v.s.children[id] })
}

// Pick returns the tables that match any pattern, or all if there is none.
// A table's full name stands for that table alone, even if it has wildcards in it.
func Pick(tables []*schema.Table, patterns []string) ([]*schema.Table, error) {
	if len(patterns) == 0 {
		return tables, nil
	}
	where := func(matches func(*schema.Table) bool) []*schema.Table {
		return slices.DeleteFunc(slices.Clone(tables), func(t *schema.Table) bool { return !matches(t) })
	}
	picked := map[schema.TableID]bool{}
	for _, pattern := range patterns {
		found := where(func(t *schema.Table) bool { return t.Name.String() == pattern })
		if len(found) == 0 {
			found = where(func(t *schema.Table) bool { return replicator.Matches(pattern, t.Name, "") })
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("the pattern %q matches none of the pipeline's tables; check its spelling and case", pattern)
		}
		for _, table := range found {
			picked[table.ID] = true
		}
	}
	return where(func(t *schema.Table) bool { return picked[t.ID] }), nil
}
