package backfill

import (
	"bytes"
	"slices"
	"sync/atomic"

	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/internal/retryable"
	"rowrelay/schema"
)

// windowSize bounds the changes that are kept for the chunks in flight.
const windowSize = 32 << 20

// These say why rows that were read can't be brought up to date.
const (
	ErrRedefined = retryable.Error("the table was altered while it was read")
	errTooBusy   = retryable.Error("the table changed too much while it was read")
)

// window keeps a table's recent changes, to bring chunks up to the place where they enter
// the log. Only the capture's goroutine uses it, but for table and closed.
type window struct {
	table *schema.Table
	// ancestors are the tables whose cascades reach this one with no record of its own.
	ancestors []schema.TableID
	changes   []schema.Record
	size      int
	// err says why no chunk can be brought up to date any more.
	err    error
	closed atomic.Bool
}

// windows are those that are open.
type windows []*window

// open is called between transactions. The window's holder closes it.
func (all *windows) open(w *window, table *schema.Table, ancestors []schema.TableID) {
	w.table = table
	w.ancestors = ancestors
	*all = append(*all, w)
}

func (all *windows) dropClosed() {
	*all = slices.DeleteFunc(*all, func(w *window) bool { return w.closed.Load() })
}

func (all windows) keep(r *schema.Record, seq uint64) {
	for _, w := range all {
		w.keep(r, seq)
	}
}

func (all windows) invalidate(id schema.TableID) {
	for _, w := range all {
		if w.table.ID == id {
			w.fail(ErrRedefined)
		}
	}
}

func (all windows) forgetAfter(committed uint64) {
	for _, w := range all {
		w.forget(func(seq uint64) bool { return seq > committed })
	}
}

func (w *window) keep(r *schema.Record, seq uint64) {
	if w.err != nil {
		return
	}
	if w.size > windowSize || r.Op == schema.Cascade && slices.Contains(w.ancestors, r.Table.ID) {
		w.fail(errTooBusy)
		return
	}
	if r.Table.ID == w.table.ID {
		change := schema.Record{Op: r.Op, Seq: seq, Before: slices.Clone(r.Before), After: slices.Clone(r.After)}
		w.changes = append(w.changes, change)
		w.size += changelog.SizeOf(&change)
	}
}

func (w *window) fail(err error) {
	w.err = err
	w.changes = nil
}

func (w *window) forget(isObsolete func(seq uint64) bool) {
	w.changes = slices.DeleteFunc(w.changes, func(r schema.Record) bool {
		if !isObsolete(r.Seq) {
			return false
		}
		w.size -= changelog.SizeOf(&r)
		return true
	})
}

// update makes a chunk's rows true at the log's end. It returns the keys of those
// that it took out because a cascade may have changed them.
//
// The read may have seen any number of the changes. Applying them again does no harm,
// since each value ends as its last change left it, or else no change concerned it.
func (w *window) update(c *chunk) (uncertain []schema.Row, err error) {
	if w.err != nil {
		return nil, w.err
	}
	w.forget(func(seq uint64) bool { return seq <= c.from })
	if len(w.changes) == 0 {
		return nil, nil
	}
	find := rowFinder(w.table, c.rows)
	var cascades []schema.Row
	for _, change := range w.changes {
		switch change.Op {
		case schema.Cascade:
			cascades = append(cascades, change.Before)
		case schema.Truncate:
			clear(c.rows)
		default:
			applyChange(change, find(change.Before), find(change.After))
		}
	}
	uncertain, err = takeOutCascaded(w.table, c.rows, cascades)
	if err != nil {
		w.fail(err)
	}
	return uncertain, err
}

// rowFinder returns a function that finds the element of rows which had a row's key, or nil.
func rowFinder(table *schema.Table, rows []schema.Row) func(schema.Row) *schema.Row {
	var k keyer
	positions := make(map[string]int, len(rows))
	for i, row := range rows {
		positions[string(k.of(table, row))] = i
	}
	return func(row schema.Row) *schema.Row {
		if row == nil {
			return nil
		}
		if i, has := positions[string(k.of(table, row))]; has {
			return &rows[i]
		}
		return nil
	}
}

// applyChange is given the chunk's rows with the change's old and new key, each of which may be nil.
func applyChange(change schema.Record, from, to *schema.Row) {
	if from != nil && from != to {
		*from = nil
	}
	if to == nil {
		return
	}
	switch {
	case change.After.IsWhole():
		*to = change.After
	case *to != nil && (change.Before == nil || from == to):
		*to = to.Overlay(change.After)
	default:
		*to = nil // it has moved here without all its values, so it is read again
	}
}

// cascadeMatch has the values by which cascades found their rows, for one set of columns.
type cascadeMatch struct {
	positions []int
	values    map[string]bool
}

func (m cascadeMatch) pick(values []schema.Value) string {
	var picked schema.Row
	for _, at := range m.positions {
		picked = picked.Append(values[at])
	}
	return string(picked)
}

// takeOutCascaded takes out the rows that have the values by which some cascade found its rows, and returns their keys.
func takeOutCascaded(table *schema.Table, rows, cascades []schema.Row) (keys []schema.Row, err error) {
	matches, err := matchesOf(table, cascades)
	if err != nil || matches == nil {
		return nil, err
	}
	var k keyer
	for i, row := range rows {
		if row == nil {
			continue
		}
		key := k.of(table, row)
		if slices.ContainsFunc(matches, func(m cascadeMatch) bool { return m.values[m.pick(k.values)] }) {
			keys = append(keys, bytes.Clone(key))
			rows[i] = nil
		}
	}
	return keys, nil
}

func matchesOf(table *schema.Table, cascades []schema.Row) (matches []cascadeMatch, err error) {
	for _, cascade := range cascades {
		var positions []int
		values := cascade.Values(nil)
		for at, v := range values {
			if v.State == schema.Absent {
				continue
			}
			if table.Columns[at].Type.Kind == schema.Text {
				return nil, errTooBusy // only the source knows which texts are equal
			}
			positions = append(positions, at)
		}
		at := slices.IndexFunc(matches, func(m cascadeMatch) bool { return slices.Equal(m.positions, positions) })
		if at < 0 {
			at = len(matches)
			matches = append(matches, cascadeMatch{positions: positions, values: map[string]bool{}})
		}
		matches[at].values[matches[at].pick(values)] = true
	}
	return matches, nil
}
