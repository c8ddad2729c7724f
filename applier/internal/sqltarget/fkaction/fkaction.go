// Package fkaction repeats in SQL what a foreign key's action did at the source without being logged row by row, as on MySQL.
// It follows the action down through the mirrored foreign keys, and asks for a copy of the tables in which it can't be exact.
package fkaction

import (
	"maps"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/binding"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/internal/codec"
	"rowrelay/schema"
)

// maxDepth is InnoDB's. Only rows that refer to each other in a ring lead deeper.
const maxDepth = 15

// Feed is what a repeater needs of [applier.Feed].
type Feed interface {
	LeavesOut(table schema.TableID) bool
}

// Repeater applies one session's Cascade records.
type Repeater struct {
	tx     *txn.Tx
	store  *bookkeeping.Store
	tables *bookkeeping.Tables
	binder *binding.Binder
	feed   Feed
	// leftOut has the tables that were stale where the feed started, and is true for those that still are.
	leftOut map[schema.TableID]bool
}

// New returns a repeater for the store's tables.
func New(tx *txn.Tx, store *bookkeeping.Store, binder *binding.Binder, feed Feed) *Repeater {
	return &Repeater{tx: tx, store: store, tables: store.Tables(), binder: binder, feed: feed}
}

// action is a foreign key's action on some rows of a table.
type action struct {
	table *bookkeeping.Table
	// condition finds the rows, by comparing these columns.
	condition string
	compared  []int
	// set holds their new values by position. If it is nil, they are deleted.
	set map[int]schema.Value
}

// Apply takes a Cascade of a table that [Repeater.IsLeftOut] doesn't name, in the table's present definition.
func (r *Repeater) Apply(t *bookkeeping.Table, record *schema.Record) error {
	sink, err := r.binder.Sink(t)
	if err != nil {
		return err
	}
	l := sink.Layout
	a := action{table: t}
	var conditions []string
	before := record.Before.Values(nil)
	for p, value := range before {
		// Outside a key, a substitute may be another row's value too.
		if !l.InKey(p) && l.HasNoEqual(p, value) && !r.isStale(t.ID) {
			return r.copyFrom(t, inexact)
		}
		if value.State == schema.Absent {
			continue
		}
		literal, err := r.operand(l, p, value)
		if err != nil {
			return err
		}
		conditions = append(conditions, l.Columns[p].SQL+" = "+l.Columns[p].Sought(literal))
		a.compared = append(a.compared, p)
	}
	a.condition = sqltext.AllOf(conditions)
	if record.After != nil {
		a.set = map[int]schema.Value{}
		for p, value := range record.After.Values(nil) {
			if value.State != schema.Absent && layout.Differ(value, before[p]) {
				a.set[p] = value
			}
		}
	}
	return r.act(a, 1)
}

// act handles the descendants first, while the rows that lead to them are unchanged.
func (r *Repeater) act(a action, depth int) error {
	t := a.table
	if a.set != nil && len(a.set) == 0 {
		return nil
	}
	if r.isStale(t.ID) {
		return r.Skip(t.ID)
	}
	sink, err := r.binder.Sink(t)
	if err != nil {
		return err
	}
	l := sink.Layout
	if depth > maxDepth || slices.ContainsFunc(a.compared, func(p int) bool { return !r.comparesAsSource(l, p) }) {
		return r.copyFrom(t, inexact)
	}
	if t.Shared && !t.Staged {
		r.store.Note(t, "a foreign key changed rows at the source, but with existing: keep they are changed only by key; mend them by hand")
		return r.copyBelow(t.ID)
	}
	if t.Copy != bookkeeping.Running {
		r.store.Progress().MarkMidTransaction()
	}
	children := r.childrenOf(a, l)
	if len(children) > 0 && t.Copy == bookkeeping.Running { // the rows that lead on may be still to come
		if err := r.copyBelow(t.ID); err != nil {
			return err
		}
		children = nil
	}
	if len(children) > 0 {
		found, err := r.tx.HasRows(l.SQL, a.condition)
		if !found {
			return err
		}
	}
	for _, c := range children {
		if err := r.actOn(c, a, l, depth+1); err != nil {
			return err
		}
	}
	sql, err := r.statement(a, sink)
	if err != nil {
		return err
	}
	r.tx.EnqueueFor(l, sql)
	return nil
}

const inexact = "the target can't repeat a foreign key's cascade exactly"

// copyFrom asks for a copy of a table, and of all that a cascade may reach from it.
func (r *Repeater) copyFrom(t *bookkeeping.Table, reason string) error {
	return failure.NeedsCopy(reason, append(r.descendants(t.ID), t.ID)...)
}

// operand returns a value as SQL. One that doesn't fit fails as a write of the record would.
func (r *Repeater) operand(l *layout.Layout, position int, value schema.Value) (string, error) {
	literal, err := l.Literal(position, value)
	return literal, r.tx.FailRecord(l, err)
}

func (r *Repeater) statement(a action, sink *rowbatch.Sink) (string, error) {
	l := sink.Layout
	if a.set == nil {
		return "DELETE FROM " + l.SQL + " WHERE " + a.condition, nil
	}
	if err := r.checkValues(a, l); err != nil {
		return "", err
	}
	set := slices.Sorted(maps.Keys(a.set))
	var literals []string
	for _, p := range set {
		literal, err := r.operand(l, p, a.set[p])
		if err != nil {
			return "", err
		}
		literals = append(literals, literal)
	}
	assignments := append(l.KeepStamps(sink.Stamped, set), l.Assign(set, literals))
	return "UPDATE " + l.Updated() + " SET " + sqltext.List(assignments) + " WHERE " + a.condition, nil
}

// checkValues refuses, or counts, those of an action's values that have no equal, if it changes any row.
func (r *Repeater) checkValues(a action, l *layout.Layout) error {
	for position := range l.Columns {
		value, isSet := a.set[position]
		filled := l.FillsIn(position, value)
		if !isSet || !filled && !l.HasNoEqual(position, value) {
			continue
		}
		rows, err := r.tx.CountRows(l.SQL, a.condition)
		if err != nil || rows == 0 {
			return err
		}
		if filled {
			return r.tx.FailRecord(l, l.RefuseAt(position, layout.ErrFilledNull))
		}
		if err := l.Substitute(position, value.Data, rows); err != nil {
			return r.tx.FailRecord(l, l.RefuseAt(position, err))
		}
	}
	return nil
}

// comparesAsSource reports whether "=" on a column finds the rows that it found at the source.
func (r *Repeater) comparesAsSource(l *layout.Layout, position int) bool {
	source := l.Source.Columns[position].Type
	column := &l.Columns[position]
	if source.Kind != schema.Text || r.tx.Engine().HasCollation(column, source.Collation) {
		return true
	}
	// Most binary collations ignore spaces at the end, which matters unless the type has none there.
	keepsSpaces := strings.HasSuffix(source.Collation, "_0900_bin") || strings.HasSuffix(source.Collation, "_nopad_bin")
	bytewise := codec.For(l.Source.Engine).ComparesTextByBytes(&source) && (keepsSpaces || source.Base == "char")
	return bytewise && !column.LooseKey
}
