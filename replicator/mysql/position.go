package mysql

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/fnv"

	"rowrelay/internal/fault"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema"
)

const formatVersion = 1

var errFormat = fault.Setup(errors.New("the log's note of its source is not one that this release can read as MySQL's"),
	"use another data folder or pipeline name for this source, or the release that made the log")

// memo says which source a log was made for.
type memo struct {
	Version  int    `json:"version"`
	Identity string `json:"identity"`
	Database string `json:"database"`
	// Unread are the selected tables whose changes were passed over, since the user may not read them.
	Unread []schema.Name `json:"unread,omitempty"`
	// Gaps are the keys of the servers whose binlog was seen to lack changes.
	Gaps []uint64 `json:"gaps,omitempty"`
	// Replica is the server's state at the last start. Earlier releases stored none.
	Replica *replicaState `json:"replica,omitempty"`
}

func parseMemo(data []byte) (m memo, err error) {
	if json.Unmarshal(data, &m) != nil || m.Version != formatVersion || m.Identity == "" {
		return m, errFormat
	}
	return m, nil
}

// position is a boundary between transactions.
type position struct {
	binlog.Place
	// server and serverID say whose binlog Place is in.
	server   uint64
	serverID uint32
	mariaDB  bool

	// gtids are those of all the transactions before it.
	gtids binlog.GTIDSet
	// anonymous says that the last transaction had no GTID.
	anonymous bool
	// byGTID says that some of gtids may still lie after Place, as they can just
	// after a failover, so that only they say where to resume.
	byGTID bool

	// doubt is where the binlog ended when a copy last opened a table by name. A
	// table that is renamed before there may have been copied from another.
	doubt binlog.Point
}

func hashIdentity(identity string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(identity))
	return hash.Sum64()
}

func (p *position) flags() [3]*bool { return [...]*bool{&p.mariaDB, &p.anonymous, &p.byGTID} }

// append encodes it without allocating, since each transaction has one.
func (p *position) append(dst []byte) []byte {
	le := binary.LittleEndian
	var flags byte
	for i, flag := range p.flags() {
		if *flag {
			flags |= 1 << i
		}
	}
	dst = le.AppendUint64(append(dst, formatVersion, flags), p.server)
	for _, n := range [...]uint32{p.serverID, p.Created, p.Anchor, p.Sum} {
		dst = le.AppendUint32(dst, n)
	}
	for _, point := range [...]binlog.Point{p.Point, p.doubt} {
		dst = append(le.AppendUint16(le.AppendUint64(dst, point.Offset), uint16(len(point.File))), point.File...)
	}
	return p.gtids.Append(dst)
}

func parsePosition(data []byte) (p position, err error) {
	fields := wire.NewCursor(data)
	version, flags := fields.Uint(1), fields.Uint(1)
	for i, flag := range p.flags() {
		*flag = flags&(1<<i) != 0
	}
	p.server = fields.Uint(8)
	for _, n := range [...]*uint32{&p.serverID, &p.Created, &p.Anchor, &p.Sum} {
		*n = uint32(fields.Uint(4))
	}
	for _, point := range [...]*binlog.Point{&p.Point, &p.doubt} {
		point.Offset, point.File = fields.Uint(8), string(fields.Bytes(int(fields.Uint(2))))
	}
	if version != formatVersion || fields.Err() != nil {
		return p, errFormat
	}
	if p.gtids, err = binlog.ParseGTIDSet(string(fields.Rest()), p.mariaDB); err != nil {
		return p, errFormat
	}
	return p, nil
}
