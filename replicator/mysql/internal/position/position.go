// Package position is the stored form of a place in the binlog at which a capture can resume.
package position

import (
	"encoding/binary"
	"errors"
	"hash/fnv"

	"rowrelay/internal/fault"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/schema/binread"
)

// The format is little-endian:
//
//	version(1) flags(1) Server(8) ServerID(4) Created(4) Anchor(4) Sum(4) Point ScanHead GTIDs
//
// A point is offset(8) length(2) file, and the GTIDs are text up to the end.
const version = 1

// The flags.
const (
	mariaDBFlag = 1 << iota
	anonymousFlag
	byGTIDFlag
)

// ErrFormat is for a position or metadata that another source or a later release has stored.
var ErrFormat = fault.Setup(errors.New("the log's note of its source is not one that this release can read as MySQL's"),
	"use another data folder or pipeline name for this source, or the release that made the log")

// Position is a boundary between transactions.
type Position struct {
	binlog.Place
	// Server and ServerID say whose binlog Place is in. Server is from [HashIdentity].
	Server   uint64
	ServerID uint32
	MariaDB  bool

	// GTIDs names all the transactions before it.
	GTIDs binlog.GTIDSet
	// Anonymous says that the last transaction had no GTID.
	Anonymous bool
	// ByGTID says that some of GTIDs may still lie after Place, as they can just
	// after a failover, so that only they say where to resume.
	ByGTID bool

	// ScanHead is where the binlog ended when a copy last opened a table by name. A
	// table that is renamed before there may have been copied from another.
	ScanHead binlog.Point
}

// HashIdentity shortens a server's identity, since each transaction stores it.
func HashIdentity(identity string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(identity))
	return hash.Sum64()
}

// Append encodes it without allocating, since each transaction has one.
func (p *Position) Append(dst []byte) []byte {
	var flags byte
	if p.MariaDB {
		flags |= mariaDBFlag
	}
	if p.Anonymous {
		flags |= anonymousFlag
	}
	if p.ByGTID {
		flags |= byGTIDFlag
	}
	dst = append(dst, version, flags)
	dst = binary.LittleEndian.AppendUint64(dst, p.Server)
	for _, n := range [...]uint32{p.ServerID, p.Created, p.Anchor, p.Sum} {
		dst = binary.LittleEndian.AppendUint32(dst, n)
	}
	dst = appendPoint(dst, p.Point)
	dst = appendPoint(dst, p.ScanHead)
	return p.GTIDs.Append(dst)
}

func appendPoint(dst []byte, point binlog.Point) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, point.Offset)
	dst = binary.LittleEndian.AppendUint16(dst, uint16(len(point.File)))
	return append(dst, point.File...)
}

// Parse reads what [Position.Append] wrote, and keeps nothing of data.
func Parse(data []byte) (p Position, err error) {
	fields := binread.New(data)
	if fields.Byte() != version {
		return p, ErrFormat
	}
	flags := fields.Byte()
	p.MariaDB = flags&mariaDBFlag != 0
	p.Anonymous = flags&anonymousFlag != 0
	p.ByGTID = flags&byGTIDFlag != 0
	p.Server = fields.Uint64LE()
	p.ServerID = fields.Uint32LE()
	p.Created = fields.Uint32LE()
	p.Anchor = fields.Uint32LE()
	p.Sum = fields.Uint32LE()
	p.Point = readPoint(&fields)
	p.ScanHead = readPoint(&fields)
	p.GTIDs, err = binlog.ParseGTIDSet(string(fields.Rest()), p.MariaDB)
	if err != nil || fields.Failed() {
		return p, ErrFormat
	}
	return p, nil
}

func readPoint(fields *binread.Reader) binlog.Point {
	offset := fields.Uint64LE()
	file := fields.Bytes(int(fields.Uint16LE()))
	return binlog.Point{File: string(file), Offset: offset}
}
