package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/rowimage"
	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema"
)

// images is the room in which one row change is worked on.
type images struct {
	scratch        rowimage.Scratch
	columns, aside pair
	spare          [2]schema.Row
	record         schema.Record
}

// pair is a row's images. One that the change lacks is empty.
type pair struct {
	before, after schema.Row
	old, new      []schema.Value // the same, once split
}

func (p *pair) read(decoder *rowimage.Decoder, from *wire.Cursor, rows *binlog.Rows, scratch *rowimage.Scratch) (err error) {
	p.before, p.after = p.before[:0], p.after[:0]
	if rows.Change != binlog.Insert {
		if p.before, err = decoder.Image(p.before, from, rows.Before, scratch); err != nil {
			return err
		}
	}
	switch rows.Change {
	case binlog.Insert, binlog.Update:
		p.after, err = decoder.Image(p.after, from, rows.After, scratch)
	case binlog.PartialUpdate:
		p.after, err = decoder.Patched(p.after, from, rows.After, scratch)
	}
	decoder.Forget()
	return err
}

func (p *pair) split() { p.old, p.new = p.before.Values(p.old[:0]), p.after.Values(p.new[:0]) }

func (c *capture) rows(ctx context.Context, event *binlog.Event) error {
	rows, err := event.Rows()
	if err != nil {
		return err
	}
	c.txn.steps++
	p := c.tables.byNumber[rows.Table]
	switch {
	case p == nil && len(rows.Images) == 0: // it only ends a statement
		return nil
	case p == nil:
		return errors.New("a rows event has no table map")
	case c.txn.undone != nil:
		c.txn.lastLogged = c.txn.steps
		return nil
	case p.generation != c.tables.generation:
		if err := c.resolve(ctx, p); err != nil {
			return err
		}
	}
	if err := c.clarifyLabels(ctx, p, &rows); err != nil {
		return err
	}
	for _, id := range p.astray {
		c.log.Stale(id, p.whyAstray)
	}
	if p.table == nil || p.table.Transactional && c.isUndone() {
		return nil
	}
	c.txn.lastLogged = c.txn.steps
	if c.gaps.pending { // after DDL that the binlog lacks, values would go to the wrong columns
		c.giveUp(p.table, &rows, reasonGap)
		return nil
	}
	if !p.fits || rows.Columns != len(p.table.Layout) || len(rows.Images) == 0 {
		c.giveUp(p.table, &rows, reasonUnfit)
		return nil
	}
	err = c.eachRow(p, &rows)
	if cap(c.images.columns.before)+cap(c.images.columns.after) > 4<<20 {
		c.images = images{}
	}
	if errors.Is(err, wire.ErrMalformed) {
		c.giveUp(p.table, &rows, reasonUnfit)
		return nil
	}
	return err
}

// giveUp marks all that a rows event may have changed.
func (c *capture) giveUp(table *history.Table, rows *binlog.Rows, reason string) {
	if table.Definition != nil {
		c.log.Stale(table.Definition.ID, reason)
	}
	if rows.Cascades && rows.Change != binlog.Insert {
		for i := range table.References {
			c.staleReference(table, &table.References[i], rows.Change == binlog.Delete)
		}
	}
}

func (c *capture) eachRow(p *plan, rows *binlog.Rows) error {
	definition, im := p.table.Definition, &c.images
	// A prepared transaction may be committed after the copy, so it is always kept.
	logs := p.columns != nil && (!c.log.uncopied[definition.ID] || c.txn.XA != "")
	cascades := rows.Cascades && rows.Change != binlog.Insert && p.aside != nil
	if !logs && !cascades {
		return nil
	}
	whole := rowimage.Whole(rows.Before, rows.Columns) && rowimage.Whole(rows.After, rows.Columns)
	from := wire.NewCursor(rows.Images)
	for index := uint32(0); from.Len() > 0; index++ {
		start, op := from, operations[rows.Change]
		if cascades || p.rowEnd >= 0 {
			if err := im.aside.read(p.aside, &from, rows, &im.scratch); err != nil {
				return err
			}
			im.aside.split()
			op = p.effect(op, &im.aside)
		}
		if logs {
			from = start
			if err := im.columns.read(p.columns, &from, rows, &im.scratch); errors.Is(err, rowimage.ErrDifference) {
				c.log.Stale(definition.ID, err.Error()+"; binlog_row_image=FULL avoids that")
				continue
			} else if err != nil {
				return err
			}
		}
		if from.Len() == start.Len() {
			return wire.ErrMalformed
		}
		if op == 0 {
			continue
		}
		if err := c.change(p, op, index, logs, cascades, whole); err != nil {
			return err
		}
	}
	return nil
}

var operations = [...]schema.Op{
	binlog.Insert: schema.Insert, binlog.Update: schema.Update, binlog.PartialUpdate: schema.Update, binlog.Delete: schema.Delete,
}

// effect returns what a change does to the current rows of a table that MariaDB
// versions, or 0 for nothing. There a deletion is an update that ends the row's period.
func (p *plan) effect(op schema.Op, aside *pair) schema.Op {
	if p.rowEnd < 0 {
		return op
	}
	ended := func(image []schema.Value) bool {
		if len(image) == 0 || image[p.slots[p.rowEnd]].State != schema.Present {
			return false
		}
		switch string(image[p.slots[p.rowEnd]].Data) {
		case "2038-01-19 03:14:07.999999", "2106-02-07 06:28:15.999999", "18446744073709551615", "-1":
			return false
		}
		return true
	}
	switch {
	case ended(aside.old) || op == schema.Insert && ended(aside.new):
		return 0
	case ended(aside.new):
		return schema.Delete
	}
	return op
}

// change logs a row's change and its cascades, in an order that also suits a target with foreign keys.
func (c *capture) change(p *plan, op schema.Op, index uint32, logs, cascades, whole bool) error {
	if cascades && op == schema.Delete {
		if err := c.cascade(p, op, index, func(child *schema.Table) bool { return child != p.table.Definition }); err != nil {
			return err
		}
	}
	if logs {
		if err := c.logRow(p.table, op, index, whole); err != nil {
			return err
		}
	}
	if !cascades {
		return nil
	}
	return c.cascade(p, op, index, func(child *schema.Table) bool { return op != schema.Delete || child == p.table.Definition })
}

func (c *capture) logRow(table *history.Table, op schema.Op, index uint32, whole bool) error {
	im := &c.images
	before, after := im.columns.before, im.columns.after
	if !whole {
		var lack string
		if after, lack = im.complete(table, op); lack != "" {
			c.log.Stale(table.Definition.ID, "a partial row image lacks "+lack+"; binlog_row_image=FULL avoids that")
			return nil
		}
	}
	switch op {
	case schema.Insert:
		before = nil
	case schema.Delete:
		after = nil
	}
	for _, row := range [...]schema.Row{before, after} {
		if len(row) > replicator.MaxRowSize {
			return tooLarge(table.Definition, row)
		}
	}
	return c.append(op, index, table.Definition, before, after)
}

func (c *capture) append(op schema.Op, index uint32, table *schema.Table, before, after schema.Row) error {
	c.images.record = schema.Record{Op: op, Index: index, Offset: c.txn.offset, Table: table, Before: before, After: after, Origin: c.origin()}
	return c.log.Append(&c.images.record)
}

func isAbsent(v schema.Value) bool { return v.State == schema.Absent }

// complete makes the after image of a MINIMAL or NOBLOB change what a record
// must have, or says what it lacks.
func (im *images) complete(table *history.Table, op schema.Op) (after schema.Row, lack string) {
	definition, row := table.Definition, &im.columns
	row.split()
	if op != schema.Insert {
		if len(definition.Key) == 0 && slices.ContainsFunc(row.old, isAbsent) ||
			slices.ContainsFunc(definition.Key, func(i int) bool { return isAbsent(row.old[i]) }) {
			return nil, "the values that identify its row"
		}
	}
	after = im.spare[0][:0]
	for i := range table.Layout {
		field := &table.Layout[i]
		if field.Position < 0 || op == schema.Delete {
			continue
		}
		value := row.new[field.Position]
		switch {
		case !isAbsent(value):
		case op == schema.Update && !field.Elusive:
			value = row.old[field.Position]
		case op == schema.Insert && field.Omitted != nil:
			value = *field.Omitted
		default:
			return nil, fmt.Sprintf("the value of %q", field.Name)
		}
		after = after.Append(value)
	}
	im.spare[0] = after
	return after, ""
}

func tooLarge(table *schema.Table, row schema.Row) error {
	values, key := row.Values(nil), make([]string, len(table.Key))
	for i, at := range table.Key {
		key[i] = fmt.Sprintf("%s=%.100q", table.Columns[at].Name, values[at].Data)
	}
	which := "a row of " + table.Name.String()
	if len(key) > 0 {
		which = fmt.Sprintf("the row of %s with %s", table.Name, strings.Join(key, ", "))
	}
	return fault.Refused(
		fmt.Errorf("%s has %s, over the limit of %s", which, humanize.IBytes(uint64(len(row))), humanize.IBytes(replicator.MaxRowSize)),
		"exclude the table or its large column")
}
