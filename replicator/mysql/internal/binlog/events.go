package binlog

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zlib"

	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema/binread"
)

// Group is what a GTID event says of the events that follow it.
type Group struct {
	GTID GTID
	// Time is the time of the commit on the server where the transaction began.
	Time time.Time
	// Begun says that the event stands for a BEGIN too, as MariaDB's do.
	Begun bool
	// XA is the id of a transaction that MariaDB is about to prepare.
	XA string
	// Tentative marks the start, or the failure, of an ALTER that MariaDB logs in two phases.
	Tentative bool
}

// Group parses any kind of GTID event.
func (e *Event) Group() (Group, error) {
	group := Group{Time: time.Unix(int64(e.Time), 0)}
	fields := binread.New(e.Body)
	switch e.Type {
	case replication.MARIADB_GTID_EVENT:
		group.GTID = GTID{Number: fields.Uint64LE(), Domain: fields.Uint32LE(), Server: e.Server}
		group.readMariaDBFlags(&fields)
	case replication.GTID_TAGGED_LOG_EVENT:
		return parseTagged(e.Body)
	default:
		fields.Skip(1) // the flags
		copy(group.GTID.Source[:], fields.Bytes(16))
		group.GTID.Number = fields.Uint64LE()
		const logicalClockSize, timeSize = 17, 7
		if fields.Len() >= logicalClockSize+timeSize {
			fields.Skip(logicalClockSize)
			micros := fields.UintLE(timeSize)
			if micros>>55 != 0 { // the original time differs, and follows
				micros = fields.UintLE(timeSize)
			}
			if micros != 0 {
				group.Time = time.UnixMicro(int64(micros))
			}
		}
	}
	return group, fields.Err(wire.ErrMalformed)
}

func (g *Group) readMariaDBFlags(fields *binread.Reader) {
	const (
		standalone  = 1
		hasCommitID = 2
		preparedXA  = 64
		completedXA = 128
		// These are in a second byte of flags.
		startAlter    = 2
		rollbackAlter = 8
	)
	flags := fields.Byte()
	g.Begun = flags&standalone == 0
	if flags&hasCommitID != 0 {
		fields.Skip(8)
	}
	if flags&(preparedXA|completedXA) != 0 {
		format := int32(fields.Uint32LE())
		globalSize := int(fields.Byte())
		branchSize := int(fields.Byte())
		id := fmt.Sprintf("X'%x',X'%x',%d", fields.Bytes(globalSize), fields.Bytes(branchSize), format)
		if flags&preparedXA != 0 {
			g.XA = id
		}
	}
	g.Tentative = fields.Len() > 0 && fields.Byte()&(startAlter|rollbackAlter) != 0
}

func parseTagged(body []byte) (group Group, err error) {
	defer func() {
		if recover() != nil { // the library trusts its input
			err = wire.ErrMalformed
		}
	}()
	var event replication.GtidTaggedLogEvent
	if event.Decode(body) != nil {
		return group, wire.ErrMalformed
	}
	group = Group{GTID: GTID{Tag: event.Tag.String(), Number: uint64(event.GNO)}, Time: event.OriginalCommitTime()}
	copy(group.GTID.Source[:], event.SID)
	return group, nil
}

// Query is a statement, with the session that ran it.
type Query struct {
	Thread                     uint32
	StatusVars, Database, Text []byte
}

// Query parses any kind of event that holds a statement.
func (e *Event) Query() (query Query, err error) {
	fields := binread.New(e.Body)
	query.Thread = fields.Uint32LE()
	fields.Skip(4) // how long it ran
	databaseSize := int(fields.Byte())
	fields.Skip(2) // its error
	statusSize := int(fields.Uint16LE())
	if e.Type == replication.EXECUTE_LOAD_QUERY_EVENT {
		fields.Skip(13) // which file it loads
	}
	query.StatusVars = fields.Bytes(statusSize)
	query.Database = fields.Bytes(databaseSize)
	fields.Skip(1) // a NUL
	query.Text = fields.Rest()
	if fields.Failed() {
		return query, wire.ErrMalformed
	}
	if e.Type == replication.MARIADB_QUERY_COMPRESSED_EVENT {
		query.Text, err = inflate(query.Text)
	}
	return query, err
}

// OnePhase reports whether an XA prepare event is a commit as well.
func (e *Event) OnePhase() bool { return len(e.Body) > 0 && e.Body[0] != 0 }

// TableMap gives a number to a table for the rows events that follow.
type TableMap struct {
	Number uint64
	// Description is the rest. It is the same bytes for as long as the table is.
	Description []byte
}

// TableMap parses a table map event.
func (e *Event) TableMap() (TableMap, error) {
	fields := binread.New(e.Body)
	number := fields.UintLE(6)
	fields.Skip(2) // the flags
	return TableMap{Number: number, Description: fields.Rest()}, fields.Err(wire.ErrMalformed)
}

// Change is what a rows event does.
type Change uint8

// The changes. The zero one is for an event without rows.
const (
	Insert Change = iota + 1
	Update
	// PartialUpdate is an Update whose JSON values may be differences.
	PartialUpdate
	Delete
)

// Change returns what the event does to rows.
func (e *Event) Change() Change {
	switch e.Type {
	case replication.WRITE_ROWS_EVENTv2, replication.WRITE_ROWS_EVENTv1, replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:
		return Insert
	case replication.UPDATE_ROWS_EVENTv2, replication.UPDATE_ROWS_EVENTv1, replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1:
		return Update
	case replication.PARTIAL_UPDATE_ROWS_EVENT:
		return PartialUpdate
	case replication.DELETE_ROWS_EVENTv2, replication.DELETE_ROWS_EVENTv1, replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1:
		return Delete
	}
	return 0
}

// Rows is a run of row images of one table.
type Rows struct {
	Change Change
	// Table is the number of a [TableMap].
	Table uint64
	// Cascades says that the actions of foreign keys were taken, and not logged.
	Cascades bool
	Columns  int
	// Before and After have a bit for each column that those images hold.
	Before, After []byte
	Images        []byte
}

// Rows parses an event that has a [Change].
func (e *Event) Rows() (rows Rows, err error) {
	const noForeignKeyChecks, cascadesLogged = 2, 16 // MySQL 9.6 began to log them
	fields := binread.New(e.Body)
	rows.Change = e.Change()
	rows.Table = fields.UintLE(6)
	rows.Cascades = fields.Uint16LE()&(noForeignKeyChecks|cascadesLogged) == 0
	if e.Type >= replication.WRITE_ROWS_EVENTv2 && e.Type <= replication.PARTIAL_UPDATE_ROWS_EVENT {
		fields.Skip(int(fields.Uint16LE()) - 2) // extra data, whose length counts itself
	}
	rows.Columns = int(uint16(wire.ReadInt(&fields)))
	if rows.Change != Insert {
		rows.Before = fields.Bytes((rows.Columns + 7) / 8)
	}
	if rows.Change != Delete {
		rows.After = fields.Bytes((rows.Columns + 7) / 8)
	}
	rows.Images = fields.Rest()
	if fields.Failed() {
		return rows, wire.ErrMalformed
	}
	if e.Type >= replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1 {
		rows.Images, err = inflate(rows.Images)
	}
	return rows, err
}

// inflate undoes MariaDB's log_bin_compress.
func inflate(data []byte) ([]byte, error) {
	fields := binread.New(data)
	size := fields.UintBE(int(fields.Byte() & 7))
	reader, err := zlib.NewReader(bytes.NewReader(fields.Rest()))
	if err != nil {
		return nil, wire.ErrMalformed
	}
	plain, err := io.ReadAll(io.LimitReader(reader, int64(size)))
	if err != nil || uint64(len(plain)) != size {
		return nil, wire.ErrMalformed
	}
	return plain, nil
}

// FollowsRestart reports whether a format description heads the first file after a start of the server. Only that has a creation time.
func (e *Event) FollowsRestart() bool {
	fields := binread.New(e.Body)
	fields.Skip(2 + 50) // the versions of the format and of the server
	return fields.Uint32LE() != 0
}
