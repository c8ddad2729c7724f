package pipeline

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// sliceSize and sliceRows bound a slice, and so what a crash makes a copy read again.
	sliceSize, sliceRows = 4 << 20, 32 << 10
	// windowSize bounds the changes that are kept for the slices in flight.
	windowSize = 32 << 20
)

// window keeps a table's recent changes, to bring slices up to the place where they enter
// the log. Only the capture's goroutine uses it, but for table and closed.
type window struct {
	table *schema.Table
	// ancestors are the tables whose cascades reach this one with no record of its own.
	ancestors []schema.TableID
	changes   []schema.Record
	size      int
	// spoilt says why no slice can be brought up to date any more.
	spoilt setback
	closed atomic.Bool
}

const (
	errRedefined = setback("the table was altered while it was read")
	errTooBusy   = setback("the table changed too much while it was read")
)

func (w *window) note(r *schema.Record, seq uint64) {
	switch {
	case w.spoilt != "":
	case r.Op == schema.Cascade && slices.Contains(w.ancestors, r.Table.ID), w.size > windowSize:
		w.spoil(errTooBusy)
	case r.Table.ID == w.table.ID:
		change := schema.Record{Op: r.Op, Seq: seq, Before: slices.Clone(r.Before), After: slices.Clone(r.After)}
		w.changes, w.size = append(w.changes, change), w.size+sizeOf(&change)
	}
}

func sizeOf(r *schema.Record) int { return 128 + len(r.Before) + len(r.After) }

func (w *window) spoil(why setback) { w.spoilt, w.changes = why, nil }

func (w *window) forget(drops func(seq uint64) bool) {
	w.changes = slices.DeleteFunc(w.changes, func(r schema.Record) bool {
		if drops(r.Seq) {
			w.size -= sizeOf(&r)
		}
		return drops(r.Seq)
	})
}

// slice is rows from one read of the source.
type slice struct {
	// rows has nil in place of those that a later change took away.
	rows []schema.Row
	size int
	// more says that the span may have further rows.
	more  bool
	taken time.Time
	// The read saw every change up to from, and none past head.
	from uint64
	head replicator.Watermark
}

// read keeps at most so many rows of a span.
func (c *capture) read(ctx context.Context, reader replicator.Reader, table *schema.Table, span replicator.Span, most int) (s *slice, err error) {
	s = &slice{from: c.committed.Load(), rows: make([]schema.Row, 0, most)}
	var data []byte
	s.taken, err = reader.Read(ctx, table, span, func(row schema.Row) error {
		if s.more = s.more || len(s.rows) == most || s.size >= 2*sliceSize; s.more {
			return nil
		}
		if len(row) > cap(data)-len(data) {
			data = make([]byte, 0, max(len(row), min(s.size+4<<10, pieceSize)))
		}
		data = append(data, row...)
		s.rows, s.size = append(s.rows, data[len(data)-len(row):]), s.size+len(row)
		return nil
	})
	if err == nil {
		s.head, err = c.slicer.Head(ctx)
	}
	return s, err
}

// nextLimit returns how many rows to ask for after a slice.
func (s *slice) nextLimit() int {
	return max(1, min(sliceRows, 16*len(s.rows), sliceSize*len(s.rows)/max(s.size, 1)))
}

// keyer finds rows' keys. A key is valid until the next.
type keyer struct {
	values []schema.Value
	key    schema.Row
}

func (k *keyer) of(table *schema.Table, row schema.Row) schema.Row {
	k.values = row.Values(k.values[:0])
	k.key = k.key[:0].AppendKey(table, k.values)
	return k.key
}

// update makes a slice's rows true at the log's end. It returns the keys of those
// that it took out because a cascade may have changed them.
//
// The read may have seen any number of the changes. Applying them again does no harm,
// since each value ends as its last change left it, or else no change concerned it.
func (w *window) update(s *slice) (doubted []schema.Row, err error) {
	if w.spoilt != "" {
		return nil, w.spoilt
	}
	if w.forget(func(seq uint64) bool { return seq <= s.from }); len(w.changes) == 0 {
		return nil, nil
	}
	var keys keyer
	places := make(map[string]int, len(s.rows))
	for i, row := range s.rows {
		places[string(keys.of(w.table, row))] = i
	}
	find := func(row schema.Row) *schema.Row {
		if row != nil {
			if i, has := places[string(keys.of(w.table, row))]; has {
				return &s.rows[i]
			}
		}
		return nil
	}
	var cascades []schema.Row
	for _, change := range w.changes {
		if change.Op == schema.Cascade {
			cascades = append(cascades, change.Before)
			continue
		} else if change.Op == schema.Truncate {
			clear(s.rows)
		}
		old, now := find(change.Before), find(change.After)
		if old != nil && old != now {
			*old = nil
		}
		switch {
		case now == nil:
		case change.After.IsWhole():
			*now = change.After
		case *now != nil && (change.Before == nil || old == now):
			*now = now.Overlay(change.After)
		default: // if it has moved here, it is read again
			*now = nil
		}
	}
	if doubted, err = w.doubt(s, cascades); err != nil {
		w.spoil(errTooBusy)
	}
	return doubted, err
}

// doubt takes out the rows that have the values by which a cascade found its own.
func (w *window) doubt(s *slice, cascades []schema.Row) (keys []schema.Row, err error) {
	type pattern struct {
		positions []int
		found     map[string]bool
	}
	var patterns []pattern
	pick := func(values []schema.Value, positions []int) (picked schema.Row) {
		for _, at := range positions {
			picked = picked.Append(values[at])
		}
		return picked
	}
	for _, cascade := range cascades {
		var positions []int
		values := cascade.Values(nil)
		for at, v := range values {
			if v.State != schema.Absent && w.table.Columns[at].Type.Kind == schema.Text {
				return nil, errTooBusy // only the source knows which texts are equal
			} else if v.State != schema.Absent {
				positions = append(positions, at)
			}
		}
		at := slices.IndexFunc(patterns, func(p pattern) bool { return slices.Equal(p.positions, positions) })
		if at < 0 {
			at, patterns = len(patterns), append(patterns, pattern{positions, map[string]bool{}})
		}
		patterns[at].found[string(pick(values, positions))] = true
	}
	var k keyer
	for i := 0; i < len(s.rows) && patterns != nil; i++ {
		if s.rows[i] == nil {
			continue
		}
		key := k.of(w.table, s.rows[i])
		if slices.ContainsFunc(patterns, func(p pattern) bool { return p.found[string(pick(k.values, p.positions))] }) {
			keys, s.rows[i] = append(keys, bytes.Clone(key)), nil
		}
	}
	return keys, nil
}

// watch opens a window, between transactions. Its holder closes it.
func (c *capture) watch(w *window, table *schema.Table) {
	w.table, w.ancestors = table, c.ancestorsOf(table)
	c.windows = append(c.windows, w)
}

func (c *capture) spoilWindows(id schema.TableID) {
	for _, w := range c.windows {
		if w.table.ID == id {
			w.spoil(errRedefined)
		}
	}
}

// ancestorsOf returns the tables from which cascades lead to one. It is among them if they form a ring.
func (c *capture) ancestorsOf(table *schema.Table) (ancestors []schema.TableID) {
	for next := []*schema.Table{table}; len(next) > 0; next = next[1:] {
		for _, key := range next[0].ForeignKeys {
			if parent := c.latest(key.Parent); parent != nil && !slices.Contains(ancestors, parent.ID) {
				ancestors, next = append(ancestors, parent.ID), append(next, parent)
			}
		}
	}
	return ancestors
}
