// Package binlog reads a server's binary log as a replica does, and parses the
// events' envelopes. It neither retries nor reads ahead, and allocates nothing
// for an ordinary event.
package binlog

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/go-sql-driver/mysql"
	"github.com/google/uuid"

	"rowrelay/replicator/internal/gather"
	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema/binread"
)

// Heartbeat is the longest that [Stream.Next] waits on a quiet server.
const Heartbeat = 100 * time.Millisecond

const (
	headerSize   = 19
	checksumSize = 4
)

// ErrDiverged says that the binlog is not the one that a Place was taken from.
var ErrDiverged = errors.New("the binlog has other contents there now, as after a reset or a restore")

var errChecksum = errors.New("an event has the wrong checksum")

// Event is one event, valid until the next is read.
type Event struct {
	Type replication.EventType
	// Ignorable says that a reader that doesn't know the Type may skip it.
	Ignorable bool
	Time      uint32
	Server    uint32
	// Offset is where the event starts, or the compressed one that holds it.
	Offset uint64
	Body   []byte
}

// Stream is a running dump. It unpacks compressed transactions.
type Stream struct {
	conn      *wire.Conn
	place     Place
	anchorEnd uint64 // where the event at the place's Anchor ends
	checksums bool
	event     Event
	payload   payload
}

// Request says who reads, and from where.
type Request struct {
	// Reader is the same for all that read in each other's stead: the server
	// ends an earlier dump to the same Reader.
	Reader uuid.UUID
	// From is where to start, unless After is set.
	From Place
	// After asks for all transactions but these.
	After GTIDSet
}

// Open starts a dump, which ends with ctx.
func Open(ctx context.Context, config *mysql.Config, request Request) (*Stream, error) {
	config = config.Clone()
	config.DialFunc = gather.Through(config.DialFunc)
	conn, err := wire.Dial(ctx, config)
	if err != nil {
		return nil, err
	}
	s := &Stream{conn: conn}
	err = s.ask(request)
	if err == nil {
		err = s.seek(request)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the dump.
func (s *Stream) Close() {
	s.conn.Close()
	s.payload.close()
}

// Place is just after the last event read.
func (s *Stream) Place() Place { return s.place }

func (s *Stream) ask(request Request) error {
	// NONE only spares the first, made-up event its checksum. The long time-out lets the reader pause for a copy,
	// or while the log is full. With skip_replication, MariaDB would leave out what sessions that have it write.
	const settings = `SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',
		@master_heartbeat_period = %d, @source_heartbeat_period = %[1]d, @slave_uuid = '%s', @replica_uuid = '%[2]s',
		@mariadb_slave_capability = 4, net_write_timeout = 31536000 /*M! , skip_replication = 0 */`
	if err := s.conn.Exec(fmt.Sprintf(settings, Heartbeat.Nanoseconds(), request.Reader)); err != nil {
		return err
	}
	serverID := binary.LittleEndian.Uint32(request.Reader[:]) | 1<<31 // clear of the small ids that people choose
	if request.After != nil {
		return request.After.dump(s.conn, serverID)
	}
	return dumpFile(s.conn, serverID, request.From.File, request.From.Anchor)
}

func dumpFile(conn *wire.Conn, serverID uint32, file string, offset uint32) error {
	body := binary.LittleEndian.AppendUint32(nil, offset)
	body = append(body, 0, 0) // no flags
	body = binary.LittleEndian.AppendUint32(body, serverID)
	return conn.Send(protocol.COM_BINLOG_DUMP, append(body, file...))
}

// seek reads up to the place asked for, and checks what it can on the way.
func (s *Stream) seek(request Request) error {
	for s.event.Type != replication.FORMAT_DESCRIPTION_EVENT {
		if _, err := s.Next(); err != nil {
			return err
		}
	}
	if request.After != nil {
		return nil
	}
	from := request.From
	if from.Created != 0 && from.Created != s.place.Created {
		return ErrDiverged
	}
	checked := from.Sum == 0
	for s.place.Offset < from.Offset {
		_, err := s.Next()
		if errors.Is(err, errChecksum) || errors.Is(err, wire.ErrMalformed) || isNoEvent(err) {
			return ErrDiverged
		}
		if err != nil {
			return err
		}
		if s.place.File != from.File || s.event.Type == replication.HEARTBEAT_EVENT && s.place.Offset < from.Offset {
			return ErrDiverged
		}
		if !checked && s.place.Sum != 0 {
			if s.place.Sum != from.Sum {
				return ErrDiverged
			}
			checked = true
		}
	}
	if s.place.Offset != from.Offset && from.Offset != firstOffset {
		return ErrDiverged
	}
	return nil
}

// isNoEvent reports whether the server has found that no event starts where it was asked to read.
func isNoEvent(err error) bool {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && noEvent.MatchString(refusal.Message)
}

var noEvent = regexp.MustCompile(`bogus data|exceeded max_allowed_packet|truncated in the middle|did not pass crc check`)

// Await waits until an event is on its way, and reports false if the alarm comes first.
func (s *Stream) Await(alarm *wire.Alarm) (bool, error) {
	if s.payload.open {
		return true, nil
	}
	return s.conn.Await(alarm)
}

// Next waits for an event.
func (s *Stream) Next() (*Event, error) {
	if s.payload.open {
		return &s.event, s.nextInPayload()
	}
	packet, more, err := s.conn.First()
	switch {
	case err != nil:
		return nil, err
	case wire.IsEnd(packet):
		return nil, errors.New("the server ended the binlog's stream")
	case len(packet) < 1+headerSize:
		return nil, wire.ErrMalformed
	}
	h := parseHeader(packet[1:])
	if h.kind == replication.TRANSACTION_PAYLOAD_EVENT {
		if err := s.payload.begin(s.conn, h, packet[1:], more, s.checksums); err != nil {
			return nil, err
		}
		return &s.event, s.nextInPayload()
	}
	if more {
		packet, err = s.conn.Rest(1 + int(h.size))
		if err != nil {
			return nil, err
		}
	}
	return &s.event, s.take(h, packet[1:])
}

type header struct {
	time, server, size, end uint32
	kind                    replication.EventType
	flags                   uint16
}

func parseHeader(data []byte) header {
	le := binary.LittleEndian
	return header{
		time: le.Uint32(data), kind: replication.EventType(data[4]), server: le.Uint32(data[5:]),
		size: le.Uint32(data[9:]), end: le.Uint32(data[13:]), flags: le.Uint16(data[17:]),
	}
}

func (s *Stream) set(h header, body []byte) {
	s.event = Event{
		Type: h.kind, Ignorable: h.flags&replication.LOG_EVENT_IGNORABLE_F != 0,
		Time: h.time, Server: h.server, Offset: s.place.Offset, Body: body,
	}
}

func (s *Stream) take(h header, data []byte) error {
	if h.kind == replication.FORMAT_DESCRIPTION_EVENT {
		// It always has room for a checksum, after the byte that names the algorithm.
		s.checksums = data[len(data)-checksumSize-1] == 1
		s.set(h, data[headerSize:])
		s.place.Created = h.time
		s.place.Offset = max(s.place.Offset, uint64(h.end))
		return nil
	}
	whole := data
	if s.checksums {
		data = data[:len(data)-checksumSize]
	}
	if len(data) < headerSize {
		return wire.ErrMalformed
	}
	s.set(h, data[headerSize:])
	sum := crc32.ChecksumIEEE(data)
	switch {
	case h.kind == replication.HEARTBEAT_EVENT:
		// It also tells how far the server has got in skipping known transactions.
		if bytes.HasPrefix(s.event.Body, []byte(s.place.File)) && s.place.Offset < 1<<32 {
			s.place.Offset = max(s.place.Offset, uint64(h.end))
		}
	case s.checksums && sum != binary.LittleEndian.Uint32(whole[len(data):]):
		return errChecksum
	case h.kind == replication.ROTATE_EVENT:
		fields := binread.New(s.event.Body)
		offset := fields.Uint64LE()
		s.place = PlaceAt(Point{File: string(fields.Rest()), Offset: offset})
		return fields.Err(wire.ErrMalformed)
	case h.flags&replication.LOG_EVENT_ARTIFICIAL_F == 0 && h.kind != replication.MARIADB_START_ENCRYPTION_EVENT:
		s.pass(h, sum)
	}
	return nil
}

// pass moves the place over an event of the file.
func (s *Stream) pass(h header, sum uint32) {
	expected := s.place.Offset + uint64(h.size)
	if h.end == 0 { // MariaDB 11.4 leaves it out inside a transaction
		s.place.Offset = expected
		return
	}
	s.place.Offset = unwrap(expected, h.end)
	s.event.Offset = s.place.Offset - uint64(h.size)
	// The event before a commit has the rows, and so tells two histories apart where the commit can't.
	if isCommit(h.kind, s.event.Body) && s.anchorEnd == s.event.Offset {
		return
	}
	if s.event.Offset < 1<<32 {
		s.place.Anchor = uint32(s.event.Offset)
		s.place.Sum = sum
		s.anchorEnd = s.place.Offset
	}
}

// isCommit reports whether an event only ends a transaction. It then has nothing but the
// time in seconds and a counter that starts again with the server.
func isCommit(kind replication.EventType, body []byte) bool {
	return kind == replication.XID_EVENT || kind == replication.QUERY_EVENT && bytes.HasSuffix(body, []byte("\x00COMMIT"))
}

func (s *Stream) nextInPayload() error {
	h, body, err := s.payload.next()
	if err != nil {
		return fmt.Errorf("read a compressed transaction: %w", err)
	}
	s.set(h, body)
	if !s.payload.open {
		s.pass(s.payload.header, s.payload.source.sum)
	}
	return nil
}
