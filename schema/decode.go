package schema

import (
	"errors"
	"fmt"
	"time"

	"rowrelay/schema/binread"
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
		const problem = "a batch of records has format %d, and this release reads format %d; run the release that wrote it"
		return nil, fmt.Errorf(problem, batch[0], batchFormat)
	}
	d := decoder{in: binread.New(batch[1:]), definitions: definitions}
	for seq := first; d.in.Len() > 0; seq++ {
		dst = append(dst, Record{Seq: seq})
		if err := d.record(&dst[len(dst)-1]); err != nil {
			return nil, fmt.Errorf("record %d: %w", seq, err)
		}
	}
	return dst, nil
}

type decoder struct {
	in          binread.Reader
	definitions Definitions
	// table and origin are those of the last record that had one.
	table  *Table
	origin *Origin
	// spareOrigins were allocated together, to save an allocation for each transaction.
	spareOrigins []Origin
}

func (d *decoder) record(r *Record) error {
	head := d.in.Uvarint()
	r.Op = Op(head & opMask)
	if r.Op == Commit {
		return nil
	}
	id := TableID(d.in.Uvarint())
	version := uint32(d.in.Uvarint())
	if d.in.Failed() || r.Op < Define || r.Op > Repair {
		return ErrCorrupt
	}
	if d.table == nil || d.table.ID != id || d.table.Version != version {
		table, err := d.definitions(id, version)
		if err != nil {
			return err
		}
		d.table = table
	}
	r.Table = d.table
	if !r.Op.concernsRows() {
		return nil
	}
	if head&hasOrigin != 0 {
		d.readOrigin()
	}
	r.Origin = d.origin
	r.Edge = Edge(d.in.Uvarint())
	r.Offset = d.in.Uvarint()
	r.Index = uint32(d.in.Uvarint())
	if head&hasBefore != 0 {
		r.Before = d.row()
	}
	if head&hasAfter != 0 {
		r.After = d.row()
	}
	if d.in.Failed() || r.Origin == nil {
		return ErrCorrupt
	}
	return nil
}

func (d *decoder) readOrigin() {
	if len(d.spareOrigins) == 0 {
		d.spareOrigins = make([]Origin, 1+min(d.in.Len()/128, 63))
	}
	o := &d.spareOrigins[0]
	d.spareOrigins = d.spareOrigins[1:]
	o.Time = time.UnixMicro(int64(d.in.Uvarint()))
	o.Transaction = d.in.Uvarint()
	o.PreviousCommit = d.in.Uvarint()
	o.Server = uint32(d.in.Uvarint())
	o.Thread = uint32(d.in.Uvarint())
	o.GTID = string(d.in.Counted())
	file := d.in.Counted()
	if d.origin != nil && d.origin.File == string(file) {
		o.File = d.origin.File // which saves an allocation
	} else {
		o.File = string(file)
	}
	d.origin = o
}

func (d *decoder) row() Row {
	row := Row(d.in.Counted())
	if !row.holds(len(d.table.Columns)) {
		d.in.Fail()
	}
	return row
}
