package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// presentKeys are the keys of rows that the target's table has, as its server prints them.
type presentKeys map[string]struct{}

func (keys presentKeys) add(key []schema.Value) error {
	if len(keys) < maxRemembered {
		keys[showKey(key)] = struct{}{}
	}
	return nil
}

func (keys presentKeys) remove(key []schema.Value) error {
	delete(keys, showKey(key))
	return nil
}

func showKey(key []schema.Value) string {
	parts := make([]string, len(key))
	for i, value := range key {
		parts[i] = "NULL"
		if value.State == schema.Present {
			parts[i] = fmt.Sprintf("%q", value.Data)
		}
	}
	return "(" + sqltext.List(parts) + ")"
}

// findKeptDuplicates looks for rows that stay in the table, and have a unique value of one of the source's.
func (t *trial) findKeptDuplicates(source applier.Rows) error {
	hasRows, err := t.binder.HasRows(t.layout.Name, t.found)
	if fault.Of(err) != nil { // which Tables reports
		return t.store.Rollback()
	}
	if !hasRows || len(t.source.Key) == 0 {
		return err
	}
	for _, columns := range t.found.Unique {
		positions := t.positionsOf(columns)
		if positions == nil || t.layout.IsKey(columns) || slices.ContainsFunc(columns, t.rules.MayChange) {
			continue
		}
		keys := presentKeys{}
		_, err := conclusive(source.Read(t.source, func(rows []schema.Row) error {
			if err := t.lookUp(positions, rows, keys.add); err != nil {
				return err
			}
			return t.lookUp(t.source.Key, rows, keys.remove)
		}))
		if err != nil {
			return err
		}
		cause := "has a row that stays, and that its unique index on " + t.columnList(positions) + " takes for one of the source's"
		if err := t.noteTargetOnly(keys, source, cause, "change or delete such rows in the target, or drop that unique index"); err != nil {
			return err
		}
	}
	return nil
}

// findHeldRows looks for rows that the first copy would delete, but for a table that isn't mirrored and refers to them.
func (t *trial) findHeldRows(reference catalog.Reference, source applier.Rows) error {
	if !reference.Restricts || t.ours || t.existing != applier.Replace || t.mayBeReplica() || len(t.source.Key) == 0 {
		return nil
	}
	keys := presentKeys{}
	if _, err := t.ask(reference.Referred(t.layout.Names(t.source.Key)), keys.add); err != nil {
		return err
	}
	cause := fmt.Sprintf("has a row that the source lacks, and that table %s refers to", reference.Child)
	return t.noteTargetOnly(keys, source, cause, "change or delete the rows that refer to it, or run: "+reference.Drop)
}

// noteTargetOnly reports those of the keys that the source lacks. The rows of the others become the source's.
func (t *trial) noteTargetOnly(keys presentKeys, source applier.Rows, cause, cure string) error {
	if len(keys) == 0 {
		return nil
	}
	whole, err := conclusive(source.Read(t.source, func(rows []schema.Row) error { return t.lookUp(t.source.Key, rows, keys.remove) }))
	if whole && len(keys) > 0 {
		examples := sqltext.ListSome(slices.Sorted(maps.Keys(keys)), maxNamed)
		refusal := fmt.Errorf("table %s in the target %s: %s is %s", t.layout.Name, cause, t.columnList(t.source.Key), examples)
		t.faults = append(t.faults, fault.Refused(refusal, cure))
	}
	return err
}

// lookUp emits the keys of the target's rows that equal one of the source's at some positions.
func (t *trial) lookUp(positions []int, rows []schema.Row, emit func([]schema.Value) error) error {
	// SQLite limits the depth of an expression, to which each OR adds.
	const mostAtOnce = 250
	query := "SELECT " + sqltext.List(t.layout.Names(t.source.Key)) + " FROM " + t.layout.SQL + " WHERE "
	columns := t.columnList(positions)
	tuples, _ := t.tuples(positions, rows)
	for chunk := range slices.Chunk(tuples, mostAtOnce) {
		equal := make([]string, len(chunk))
		for i, tuple := range chunk {
			equal[i] = columns + " = (" + sqltext.List(tuple) + ")"
		}
		answered, err := t.ask(query+strings.Join(equal, " OR "), emit)
		if err != nil {
			return err
		}
		if !answered {
			return errUnanswered
		}
	}
	return nil
}
