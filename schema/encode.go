package schema

import (
	"encoding/binary"
	"slices"
)

// A batch is a run of records that can be decoded without any other batch.
// Numbers are uvarints, and text and rows follow their length.
//
//	batch  = format record...
//	record = Commit
//	       | op|flags table version                              Define, CopyBegin, CopyEnd
//	       | op|flags table version [origin] edge offset index [before] [after]
//	origin = microseconds transaction previous-commit server thread gtid file
//
// A record without an origin shares that of the one before. Definitions are
// kept beside the log, which names them by table and version.
const (
	batchFormat = 1

	opMask    = 0x0f
	hasOrigin = 0x10
	hasBefore = 0x20
	hasAfter  = 0x40
)

// Encoder gathers records into batches. Its zero value is ready to use.
type Encoder struct {
	buffer []byte
	count  int
	// buffer[:wholeSize] holds the first wholeCount records, and ends with a Commit.
	wholeSize, wholeCount int
	// origin was last written, if hasOrigin. A Commit resets it, so that a batch can be cut there.
	origin    Origin
	hasOrigin bool
}

// Append adds a record. Its Seq is not stored: a batch's records are numbered in a row.
func (e *Encoder) Append(r *Record) {
	e.count++
	if r.Op == Commit {
		e.buffer = append(e.buffer, byte(Commit))
		e.wholeSize = len(e.buffer)
		e.wholeCount = e.count
		e.hasOrigin = false
		return
	}
	b := e.buffer
	head := len(e.buffer)
	b = append(b, byte(r.Op))
	b = binary.AppendUvarint(b, uint64(r.Table.ID))
	b = binary.AppendUvarint(b, uint64(r.Table.Version))
	if r.Op.concernsRows() {
		if !e.hasOrigin || e.origin != *r.Origin {
			e.origin = *r.Origin
			e.hasOrigin = true
			b[head] |= hasOrigin
			b = appendOrigin(b, r.Origin)
		}
		b = append(b, byte(r.Edge))
		b = binary.AppendUvarint(b, r.Offset)
		b = binary.AppendUvarint(b, uint64(r.Index))
		if r.Before != nil {
			b[head] |= hasBefore
			b = append(binary.AppendUvarint(b, uint64(len(r.Before))), r.Before...)
		}
		if r.After != nil {
			b[head] |= hasAfter
			b = append(binary.AppendUvarint(b, uint64(len(r.After))), r.After...)
		}
	}
	e.buffer = b
}

func (op Op) concernsRows() bool {
	return op != Define && op != CopyBegin && op != CopyEnd && op != Commit
}

func appendOrigin(b []byte, o *Origin) []byte {
	for _, n := range [...]uint64{uint64(o.Time.UnixMicro()), o.Transaction, o.PreviousCommit, uint64(o.Server), uint64(o.Thread)} {
		b = binary.AppendUvarint(b, n)
	}
	b = append(binary.AppendUvarint(b, uint64(len(o.GTID))), o.GTID...)
	return append(binary.AppendUvarint(b, uint64(len(o.File))), o.File...)
}

// Size returns the bytes gathered.
func (e *Encoder) Size() int { return len(e.buffer) }

// Rollback drops the records after the last Commit.
func (e *Encoder) Rollback() {
	e.buffer = e.buffer[:e.wholeSize]
	e.count = e.wholeCount
	e.hasOrigin = false
}

// HasCommit reports whether a Commit has been gathered.
func (e *Encoder) HasCommit() bool { return e.wholeCount > 0 }

// Cut appends a batch to dst, and forgets its records: those up to the last
// Commit, or all if there is none.
func (e *Encoder) Cut(dst []byte) (batch []byte, count int) {
	size := e.wholeSize
	count = e.wholeCount
	if count == 0 {
		size = len(e.buffer)
		count = e.count
		e.hasOrigin = false
	}
	batch = append(append(dst, batchFormat), e.buffer[:size]...)
	rest := e.buffer[size:]
	if size > maxKeptBuffer {
		e.buffer = slices.Clone(rest)
	} else {
		e.buffer = append(e.buffer[:0], rest...)
	}
	e.count -= count
	e.wholeSize = 0
	e.wholeCount = 0
	return batch, count
}

// maxKeptBuffer keeps one huge row from pinning its memory for good.
const maxKeptBuffer = 4 << 20
