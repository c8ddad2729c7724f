package rows

import (
	"fmt"
	"slices"

	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/rowimage"
	"rowrelay/schema"
	"rowrelay/schema/binread"
)

// images are the buffers in which one row's change is worked on.
type images struct {
	scratch rowimage.Scratch
	// columns and keys are what a plan's decoders of those names have read.
	columns, keys pair
	// before and after are for images that are made rather than read.
	before, after schema.Row
	record        schema.Record
}

// shrink lets go of the buffers after a large row.
func (im *images) shrink() {
	if cap(im.columns.before)+cap(im.columns.after) > 4<<20 {
		*im = images{}
	}
}

// pair is a row's images. One that the change lacks is empty.
type pair struct {
	before, after schema.Row
	old, new      []schema.Value // the same, once split
}

func (p *pair) read(decoder *rowimage.Decoder, from *binread.Reader, event *binlog.Rows, scratch *rowimage.Scratch) (err error) {
	p.before, p.after = p.before[:0], p.after[:0]
	if event.Change != binlog.Insert {
		p.before, err = decoder.Image(p.before, from, event.Before, scratch)
		if err != nil {
			return err
		}
	}
	switch event.Change {
	case binlog.Insert, binlog.Update:
		p.after, err = decoder.Image(p.after, from, event.After, scratch)
	case binlog.PartialUpdate:
		p.after, err = decoder.Patched(p.after, from, event.After, scratch)
	}
	decoder.Forget()
	return err
}

func (p *pair) split() {
	p.old = p.before.Values(p.old[:0])
	p.new = p.after.Values(p.new[:0])
}

func isAbsent(v schema.Value) bool { return v.State == schema.Absent }

// identifies reports whether an image has a row's key, or all values of a row without one.
func identifies(table *schema.Table, image []schema.Value) bool {
	if len(table.Key) == 0 {
		return !slices.ContainsFunc(image, isAbsent)
	}
	return !slices.ContainsFunc(table.Key, func(i int) bool { return isAbsent(image[i]) })
}

// complete makes the after image of a MINIMAL or NOBLOB change what a record must have, or says what it lacks.
func (im *images) complete(table *history.Table, op schema.Op) (after schema.Row, lack string) {
	row := &im.columns
	row.split()
	if op != schema.Insert && !identifies(table.Definition, row.old) {
		return nil, "the values that identify its row"
	}
	if op == schema.Delete {
		return nil, ""
	}
	after = im.after[:0]
	for i := range table.Layout {
		field := &table.Layout[i]
		if field.Position < 0 {
			continue
		}
		switch value := row.new[field.Position]; {
		case !isAbsent(value):
			after = after.Append(value)
		case op == schema.Update && !field.ChangesUnlogged:
			after = after.Append(row.old[field.Position])
		case op == schema.Insert && field.Omitted != nil:
			after = after.Append(*field.Omitted)
		default:
			return nil, fmt.Sprintf("the value of %q", field.Name)
		}
	}
	im.after = after
	return after, ""
}
