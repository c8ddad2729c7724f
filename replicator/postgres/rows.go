package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// rowWriter is the memory that the stream's rows pass through.
type rowWriter struct {
	change change
	record schema.Record
	buffer schema.Row
	// wrote says that the open transaction has something for the log.
	wrote bool

	// waiting are the records that lack computed columns, in order.
	waiting     []waitingRecord
	waitingSize int
}

// layoutOf returns nil for a table that isn't mirrored.
func (c *capture) layoutOf(ctx context.Context, rel *relation) (*layout, error) {
	l := rel.layout
	if !rel.bound || l != nil && l.def != l.table.def || l == nil && c.tables[rel.oid] != nil {
		if err := c.bind(ctx, rel); err != nil {
			return nil, err
		}
	}
	return rel.layout, nil
}

// logChange logs an insert, update or delete. announced is the relation that came just before it, if any.
func (c *capture) logChange(ctx context.Context, op schema.Op, r *reader, offset uint64, announced *relation) error {
	rel := c.relations[r.uint32()]
	if rel == nil {
		return errMalformed
	}
	l, err := c.layoutOf(ctx, rel)
	if l == nil {
		return err
	}
	change := &c.rows.change
	if r.change(op, len(rel.columns), change); r.err() != nil {
		return r.err()
	}
	if announced != nil && announced != rel {
		if err := c.checkPartition(ctx, l, announced); err != nil {
			return err
		}
	}
	if l.opaque || l.enums != nil {
		if l, err = c.checkTypes(ctx, rel); l == nil {
			return err
		}
	}
	if err := c.checkNulls(ctx, l); err != nil {
		return err
	}
	whole := c.completeImages(op, l)
	return c.appendChange(ctx, op, l, offset, whole)
}

// checkPartition notes a partition that gets its first rows, so that its leaving
// or emptying is noticed even if no settled catalog ever has it.
func (c *capture) checkPartition(ctx context.Context, l *layout, partition *relation) error {
	t := l.table
	if _, known := t.note.Members[partition.oid]; known || !t.note.Partitioned {
		return nil
	}
	v, err := c.watcher.seeing(ctx, uint32(c.origin.Transaction))
	if err != nil || v.unit[t.note.OID] == nil {
		return err
	}
	member := v.classes[partition.oid]
	if !slices.Contains(v.unit[t.note.OID].members, member) || !member.bornPartition {
		c.stale(t, fmt.Sprintf("the partition %s was attached, detached or dropped", partition.name))
		return nil
	}
	draft := t.revision()
	draft.note.Members = maps.Clone(t.note.Members)
	draft.note.Members[member.oid] = firstState(member)
	return c.revise(ctx, l, draft)
}

// revise defines a draft that has the same columns as a layout's definition.
func (c *capture) revise(ctx context.Context, l *layout, draft *table) error {
	if err := c.flushRows(ctx); err != nil {
		return err
	}
	v, err := c.watcher.seeing(ctx, uint32(c.origin.Transaction))
	if err != nil {
		return err
	}
	c.unsettle(v)
	_, _, err = c.define(draft)
	l.def = l.table.def
	return err
}

func (c *capture) checkTypes(ctx context.Context, rel *relation) (*layout, error) {
	known := func() (bool, bool) {
		newKnown, newCertain := rel.layout.knowsLabels(c.rows.change.new)
		oldKnown, oldCertain := rel.layout.knowsLabels(c.rows.change.old)
		return newKnown && oldKnown, !newKnown && newCertain || !oldKnown && oldCertain
	}
	if fine, _ := known(); fine && !rel.layout.opaque {
		return rel.layout, nil
	}
	if rel.layout.checkedIn != c.origin {
		v, err := c.watcher.seeing(ctx, uint32(c.origin.Transaction))
		if err == nil && v.catalog != rel.layout.catalog {
			err = c.bind(ctx, rel)
		}
		if err != nil || rel.layout == nil {
			return nil, err
		}
		rel.layout.checkedIn = c.origin
	}
	if _, missing := known(); missing {
		c.stale(rel.layout.table, "a row has an enum label that has been renamed since")
	}
	return rel.layout, nil
}

// checkNulls notices a dropped NOT NULL, which a relation message doesn't show.
func (c *capture) checkNulls(ctx context.Context, l *layout) error {
	tuple := c.rows.change.new
	isNull := func(at int) bool { return tuple[l.sources[at]].State == schema.Null }
	if len(tuple) == 0 || !slices.ContainsFunc(l.required, isNull) {
		return nil
	}
	draft := l.table.revision()
	for _, at := range l.required {
		draft.def.Columns[at].Nullable = isNull(at)
		if isNull(at) && (slices.Contains(l.def.PrimaryKey, at) || slices.Contains(l.def.Key, at)) {
			draft.def.Key, draft.def.PrimaryKey, draft.note.PrimaryIndex = nil, nil, 0
		}
	}
	l.required = slices.DeleteFunc(l.required, isNull)
	return c.revise(ctx, l, draft)
}

// completeImages makes the tuples say what the log's contract asks, and reports whether the old one is whole.
func (c *capture) completeImages(op schema.Op, l *layout) (whole bool) {
	change := &c.rows.change
	whole = change.oldForm == 'O'
	if l.table.note.Partitioned {
		// The form is the root's, and the contents are the partition's.
		whole = change.oldForm != 0 && l.table.note.Full
	}
	for j := range change.old {
		if !whole && !l.inOldKey[j] {
			change.old[j] = schema.Value{State: schema.Absent}
		}
		if op == schema.Update && change.new[j].State == schema.Absent {
			change.new[j] = change.old[j]
		}
	}
	if op != schema.Insert && len(l.def.Key) == 0 && !whole {
		c.stale(l.table, "a change came with no way to find its row")
		if change.oldForm == 0 {
			change.oldForm, change.old = 'K', append(change.old, change.new...)
		}
	}
	for j := 0; op == schema.Insert && j < len(change.new); j++ {
		// A row filter turns an update into an insert.
		if change.new[j].State == schema.Absent {
			c.stale(l.table, "a row entered the publication's filter without its large values")
			change.new[j].State = schema.Null
		}
	}
	return whole
}

func (c *capture) appendChange(ctx context.Context, op schema.Op, l *layout, offset uint64, whole bool) error {
	w := &c.rows
	record := &w.record
	// Rows that one COPY wrote share their place in the WAL.
	index := uint32(0)
	if record.Offset == offset {
		index = record.Index + 1
	}
	*record = schema.Record{Op: op, Index: index, Offset: offset, Table: l.def, Origin: c.origin}
	w.buffer = recycle(w.buffer)
	if w.change.oldForm != 0 {
		w.buffer = l.appendRow(w.buffer, w.change.old)
		record.Before = slices.Clip(w.buffer)
	}
	if op != schema.Delete {
		w.buffer = l.appendRow(w.buffer, w.change.new)
		record.After = w.buffer[len(record.Before):]
	}
	w.wrote = true
	if l.formulas != nil || w.waiting != nil {
		return c.queueRecord(ctx, l, whole)
	}
	return c.append(record)
}

// recycle empties a buffer, and lets go of one that a large row has stretched.
func recycle(buffer schema.Row) schema.Row {
	if buffer == nil || cap(buffer) > 4*bufferSize {
		return make(schema.Row, 0, 1024)
	}
	return buffer[:0]
}

func (c *capture) append(record *schema.Record) error {
	if err := checkSize(record.Table, record.Before); err != nil {
		return err
	}
	if err := checkSize(record.Table, record.After); err != nil {
		return err
	}
	return c.log.Append(record)
}

func checkSize(def *schema.Table, row schema.Row) error {
	if len(row) <= replicator.MaxRowSize {
		return nil
	}
	values, shown := row.Values(nil), def.Key
	if shown == nil {
		shown = []int{0}
	}
	var key []string
	for _, at := range shown {
		data := values[at].Data
		key = append(key, fmt.Sprintf("%s = %q", def.Columns[at].Name, data[:min(len(data), 100)]))
	}
	return fault.Refused(fmt.Errorf("the row of %s with %s takes %s, and the limit is %s",
		def.Name, strings.Join(key, ", "), humanize.IBytes(uint64(len(row))), humanize.IBytes(replicator.MaxRowSize)),
		"exclude its large column, or the table")
}

func (c *capture) logTruncate(ctx context.Context, r *reader, offset uint64) error {
	count := r.uint32()
	r.byte() // CASCADE and RESTART IDENTITY
	for index := range count {
		rel := c.relations[r.uint32()]
		if rel == nil {
			return errMalformed
		}
		l, err := c.layoutOf(ctx, rel)
		if err == nil && l != nil {
			err = c.flushRows(ctx)
		}
		if err == nil && l != nil {
			l.table.truncatedBy, c.rows.wrote = uint32(c.origin.Transaction), true
			err = c.log.Append(&schema.Record{Op: schema.Truncate, Index: index, Offset: offset, Table: l.def, Origin: c.origin})
		}
		if err != nil {
			return err
		}
	}
	return r.err()
}
