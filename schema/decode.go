package schema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"
)

// ErrCorrupt is the error of a batch that an [Encoder] can't have made.
var ErrCorrupt = errors.New("a batch of records is damaged")

// Definitions finds a version of a table's definition.
type Definitions func(id TableID, version uint32) (*Table, error)

// Decode appends a batch's records to dst, numbered from first. Their rows point into the batch.
func Decode(dst []Record, batch []byte, first uint64, definitions Definitions) ([]Record, error) {
	if len(batch) == 0 {
		return nil, ErrCorrupt
	}
	if batch[0] != batchFormat {
		return nil, fmt.Errorf("a batch of records has format %d, and this release reads format %d; run the release that wrote it", batch[0], batchFormat)
	}
	d := decoder{rest: batch[1:], definitions: definitions}
	for seq := first; len(d.rest) > 0; seq++ {
		dst = append(dst, Record{Seq: seq})
		if err := d.record(&dst[len(dst)-1]); err != nil {
			return nil, fmt.Errorf("record %d: %w", seq, err)
		}
	}
	return dst, nil
}

type decoder struct {
	rest        []byte
	damaged     bool
	definitions Definitions
	table       *Table
	origin      *Origin
	origins     []Origin // allocated together
}

func (d *decoder) record(r *Record) (err error) {
	head := d.number()
	if r.Op = Op(head & opMask); r.Op == Commit {
		return nil
	}
	id, version := TableID(d.number()), uint32(d.number())
	if d.damaged || r.Op < Define || r.Op > Repair {
		return ErrCorrupt
	}
	if d.table == nil || d.table.ID != id || d.table.Version != version {
		if d.table, err = d.definitions(id, version); err != nil {
			return err
		}
	}
	if r.Table = d.table; !r.Op.concernsRows() {
		return nil
	}
	if head&hasOrigin != 0 {
		d.readOrigin()
	}
	r.Origin, r.Edge, r.Offset, r.Index = d.origin, Edge(d.number()), d.number(), uint32(d.number())
	if head&hasBefore != 0 {
		r.Before = d.row()
	}
	if head&hasAfter != 0 {
		r.After = d.row()
	}
	if d.damaged || r.Origin == nil {
		return ErrCorrupt
	}
	return nil
}

func (d *decoder) readOrigin() {
	if len(d.origins) == 0 {
		d.origins = make([]Origin, 1+min(len(d.rest)/128, 63))
	}
	o := &d.origins[0]
	o.Time = time.UnixMicro(int64(d.number()))
	o.Transaction, o.PreviousCommit = d.number(), d.number()
	o.Server, o.Thread = uint32(d.number()), uint32(d.number())
	o.GTID = string(d.bytes())
	if file := d.bytes(); d.origin != nil && d.origin.File == string(file) {
		o.File = d.origin.File
	} else {
		o.File = string(file)
	}
	d.origin, d.origins = o, d.origins[1:]
}

func (d *decoder) number() uint64 {
	n, width := binary.Uvarint(d.rest)
	if width <= 0 {
		d.damaged, d.rest = true, nil
		return 0
	}
	d.rest = d.rest[width:]
	return n
}

func (d *decoder) bytes() []byte {
	length := d.number()
	if length > uint64(len(d.rest)) {
		d.damaged, d.rest = true, nil
		return nil
	}
	data := d.rest[:length:length]
	d.rest = d.rest[length:]
	return data
}

func (d *decoder) row() Row {
	row := Row(d.bytes())
	d.damaged = d.damaged || !row.holds(len(d.table.Columns))
	return row
}
