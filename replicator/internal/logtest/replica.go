package logtest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"rowrelay/schema"
)

// replica is a table as a database target would hold it. It takes Cascade
// records one level deep, and doesn't cast retyped values.
type replica struct {
	table  *schema.Table
	rows   [][]schema.Value
	stale  bool
	copies int
}

func isAbsent(v schema.Value) bool { return v.State == schema.Absent }

// check holds a record to what the schema package says of its op.
func check(r *schema.Record) error {
	before := r.Before.Values(nil)
	after := r.After.Values(nil)
	for _, row := range [][]schema.Value{before, after} {
		if row != nil && len(row) != len(r.Table.Columns) {
			return fmt.Errorf("a row has %d values for %d columns", len(row), len(r.Table.Columns))
		}
	}
	lacksKey := func(row []schema.Value) bool {
		return row != nil && slices.ContainsFunc(r.Table.Key, func(i int) bool { return row[i].State != schema.Present })
	}
	findsRow := r.Op == schema.Update || r.Op == schema.Delete
	switch {
	case r.Origin == nil && r.Op != schema.CopyBegin && r.Op != schema.CopyEnd:
		return errors.New("it has no origin")
	case (r.Op == schema.Insert || r.Op == schema.Read) && slices.ContainsFunc(after, isAbsent):
		return errors.New("a new row has an absent value")
	case findsRow && (lacksKey(before) || lacksKey(after)):
		return errors.New("a row lacks its key")
	case findsRow && len(r.Table.Key) == 0 && (before == nil || slices.ContainsFunc(before, isAbsent)):
		return errors.New("a keyless row has no whole before image")
	}
	return nil
}

func (r *replica) apply(record *schema.Record) error {
	switch {
	case record.Op == schema.Define:
		r.redefine(record.Table)
	case record.Op == schema.CopyBegin:
		r.rows = nil
		r.stale = true
		r.copies++
	case record.Op == schema.Read:
		r.rows = append(r.rows, record.After.Values(nil))
	case record.Op == schema.CopyEnd:
		r.stale = false
	case !r.stale:
		return r.change(record.Op, record.Before.Values(nil), record.After.Values(nil))
	}
	return nil
}

func (r *replica) redefine(table *schema.Table) {
	for i, old := range r.rows {
		r.rows[i] = nil
		for _, column := range table.Columns {
			value := schema.Value{State: schema.Null}
			if at := r.table.Position(column.ID); at >= 0 {
				value = old[at]
			} else if column.Backfill != nil {
				value = *column.Backfill
			}
			r.rows[i] = append(r.rows[i], value)
		}
	}
	r.table = table
}

func (r *replica) change(op schema.Op, before, after []schema.Value) error {
	switch op {
	case schema.Truncate:
		r.rows = nil
	case schema.Insert:
		if len(r.table.Key) > 0 && r.find(after) >= 0 {
			return fmt.Errorf("a repeated insert of %s", format(after))
		}
		r.rows = append(r.rows, after)
	case schema.Cascade:
		r.rows = slices.DeleteFunc(r.rows, func(row []schema.Value) bool {
			hit := matches(row, before, nil)
			if hit {
				overlay(row, after)
			}
			return hit && after == nil
		})
	default:
		if before == nil {
			before = after
		}
		at := r.find(before)
		if at < 0 {
			return fmt.Errorf("a change of the missing row %s", format(before))
		}
		overlay(r.rows[at], after)
		if op == schema.Delete {
			r.rows = slices.Delete(r.rows, at, at+1)
		}
	}
	return nil
}

func (r *replica) find(image []schema.Value) int {
	return slices.IndexFunc(r.rows, func(row []schema.Value) bool { return matches(row, image, r.table.Key) })
}

// matches compares the key's values, or all that the image has if there is no key.
func matches(row, image []schema.Value, key []int) bool {
	for i, v := range image {
		counts := !isAbsent(v) && (len(key) == 0 || slices.Contains(key, i))
		if counts && (v.State != row[i].State || !bytes.Equal(v.Data, row[i].Data)) {
			return false
		}
	}
	return true
}

func overlay(row, image []schema.Value) {
	for i, v := range image {
		if !isAbsent(v) {
			row[i] = v
		}
	}
}
