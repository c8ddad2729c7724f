package stored

import (
	"encoding/binary"

	"github.com/jackc/pglogrepl"

	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/schema/binread"
)

// Position says that the log has every transaction whose commit record starts before LSN.
type Position struct {
	Timeline uint32
	LSN      pglogrepl.LSN
	// Commit is where the last logged transaction ended, so that a change that is read again has the same origin.
	Commit pglogrepl.LSN
	// Last is the last transaction with published changes, by which the source's history is recognized.
	// If its XID is 0, it only says that there has been none since its Commit.
	Last pgoutput.Transaction
	// SlotMade is where the slot began, or 0 if that isn't known.
	SlotMade pglogrepl.LSN
}

// Encode returns the version and then the fields, big-endian.
func (p Position) Encode() []byte {
	data := append(make([]byte, 0, 49), Version)
	data = binary.BigEndian.AppendUint32(data, p.Timeline)
	data = binary.BigEndian.AppendUint64(data, uint64(p.LSN))
	data = binary.BigEndian.AppendUint64(data, uint64(p.Commit))
	// The first release neither reads nor writes what follows.
	data = binary.BigEndian.AppendUint64(data, uint64(p.Last.Commit))
	data = binary.BigEndian.AppendUint32(data, p.Last.XID)
	data = binary.BigEndian.AppendUint64(data, uint64(p.Last.Micros))
	return binary.BigEndian.AppendUint64(data, uint64(p.SlotMade))
}

// ParsePosition returns the zero value with its error.
func ParsePosition(data []byte) (Position, error) {
	r := binread.New(data)
	version := r.Byte()
	var p Position
	p.Timeline = r.Uint32BE()
	p.LSN = pglogrepl.LSN(r.Uint64BE())
	p.Commit = pglogrepl.LSN(r.Uint64BE())
	p.Last.Commit = p.LSN
	if r.Len() > 0 {
		p.Last.Commit = pglogrepl.LSN(r.Uint64BE())
		p.Last.XID = r.Uint32BE()
		p.Last.Micros = int64(r.Uint64BE())
		p.SlotMade = pglogrepl.LSN(r.Uint64BE())
	}
	if version != Version || r.Failed() {
		return Position{}, ErrUnreadable
	}
	return p, nil
}
