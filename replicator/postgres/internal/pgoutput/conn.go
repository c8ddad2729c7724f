package pgoutput

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"rowrelay/internal/pgdb"
)

const (
	bufferSize = 256 << 10
	// headerSize counts the bytes of a packet's type and length, and largestPacket is PostgreSQL's own limit.
	headerSize    = 5
	largestPacket = 1<<30 + 1<<10
)

// Conn is a streaming connection. It is taken from pgx, which doesn't let one goroutine write while another reads.
// One goroutine may call Next, and any may call the other methods.
type Conn struct {
	socket net.Conn
	pid    uint32
	// detach takes back the closing of the socket at the end of the context.
	detach func() bool
	// buffer[start:end] is received and not yet returned.
	buffer     []byte
	start, end int
	message    Message
	// reads counts the reads that brought data, and timeouts those that didn't since the last that did.
	reads    *atomic.Int64
	timeouts atomic.Int64
}

// Request says what to stream.
type Request struct {
	Slot         string
	Publications []string
	From         pglogrepl.LSN
	// Confirmed, unless it is zero, is confirmed in the same write as the command. The walsender reads that before
	// its first WAL, while it is catching up and so is no candidate for synchronous standby.
	Confirmed pglogrepl.LSN
}

// Start takes over a replication connection, until ctx ends. Each read that brings data adds to reads.
func Start(ctx context.Context, sender *pgx.Conn, request Request, reads *atomic.Int64) (*Conn, error) {
	defer pgdb.Close(sender)
	if err := sender.PgConn().SyncConn(ctx); err != nil {
		return nil, err
	}
	taken, err := sender.PgConn().Hijack()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, name := range request.Publications {
		names = append(names, pgdb.Quote(name))
	}
	command := fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names %s)",
		pgdb.Quote(request.Slot), request.From, pgdb.Literal(strings.Join(names, ",")))
	taken.Frontend.Send(&pgproto3.Query{String: command})
	if request.Confirmed != 0 {
		taken.Frontend.Send(Status{Flushed: request.Confirmed}.packet())
		taken.Frontend.Send(Status{}.packet())
	}
	if err := taken.Frontend.Flush(); err != nil {
		return nil, errors.Join(err, taken.Conn.Close())
	}
	c := &Conn{socket: taken.Conn, pid: taken.PID, reads: reads, buffer: make([]byte, bufferSize)}
	c.detach = context.AfterFunc(ctx, c.Abort)
	return c, nil
}

// PID returns the walsender's process id.
func (c *Conn) PID() uint32 { return c.pid }

// Timeouts returns how often Next has reached its deadline since the server last sent anything.
func (c *Conn) Timeouts() int64 { return c.timeouts.Load() }

// SetReadDeadline also applies to a call of Next that is under way.
func (c *Conn) SetReadDeadline(deadline time.Time) error { return c.socket.SetReadDeadline(deadline) }

// Next returns the stream's next message, which is valid until the next call. At the read deadline it returns nil.
func (c *Conn) Next() (*Message, error) {
	for {
		size := headerSize
		if c.end-c.start >= headerSize {
			size = 1 + int(binary.BigEndian.Uint32(c.buffer[c.start+1:]))
		}
		if size < headerSize || size > largestPacket {
			return nil, ErrMalformed
		}
		if c.end-c.start < size {
			err := c.fill(size)
			if err == nil {
				continue
			}
			if errors.Is(err, os.ErrDeadlineExceeded) {
				c.timeouts.Add(1)
				return nil, nil
			}
			return nil, fmt.Errorf("read the source's changes: %w", err)
		}
		packet := c.buffer[c.start : c.start+size]
		c.start += size
		switch packet[0] {
		case 'd': // CopyData
			c.message.Reset(packet[headerSize:])
			return &c.message, nil
		case 'E':
			var refusal pgproto3.ErrorResponse
			if refusal.Decode(packet[headerSize:]) != nil {
				return nil, ErrMalformed
			}
			return nil, fmt.Errorf("read the source's changes: %w", pgconn.ErrorResponseToPgError(&refusal))
		case 'c', 'C': // CopyDone and CommandComplete
			return nil, errors.New("the source ended the stream, as it does when it shuts down")
		}
	}
}

// fill reads once, into a buffer that can hold a packet of this size. The buffer is large only while the packet is.
func (c *Conn) fill(packetSize int) error {
	held := c.buffer[c.start:c.end]
	size := max(packetSize, bufferSize)
	resized := size != len(c.buffer)
	if resized {
		c.buffer = make([]byte, size)
		c.message = Message{} // which would keep the old buffer alive
	}
	if resized || c.start > 0 {
		c.start = 0
		c.end = copy(c.buffer, held)
	}
	n, err := c.socket.Read(c.buffer[c.end:])
	if n == 0 {
		return err
	}
	c.end += n
	c.reads.Add(1)
	c.timeouts.Store(0)
	return nil
}

// Status is a standby status update. A walsender whose last one had a flush position is a candidate for synchronous standby.
type Status struct {
	// Written ends the source's wait for us when it shuts down, and Flushed moves the slot.
	Written, Flushed pglogrepl.LSN
	WantsReply       bool
}

func (s Status) packet() *pgproto3.CopyData {
	data := []byte{'r'}
	data = binary.BigEndian.AppendUint64(data, uint64(s.Written))
	data = binary.BigEndian.AppendUint64(data, uint64(s.Flushed))
	data = binary.BigEndian.AppendUint64(data, uint64(s.Written)) // as applied
	data = binary.BigEndian.AppendUint64(data, uint64(time.Now().UnixMicro()-epoch))
	if s.WantsReply {
		return &pgproto3.CopyData{Data: append(data, 1)}
	}
	return &pgproto3.CopyData{Data: append(data, 0)}
}

// Send writes its updates in one piece.
func (c *Conn) Send(updates ...Status) (err error) {
	var data []byte
	for _, update := range updates {
		data, err = update.packet().Encode(data)
		if err != nil {
			return err
		}
	}
	_, err = c.socket.Write(data)
	return err
}

// Close says goodbye first, which keeps a complaint out of the source's log.
func (c *Conn) Close() {
	c.detach()
	goodbye, _ := (&pgproto3.Terminate{}).Encode(nil)
	_ = c.socket.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = c.socket.Write(goodbye)
	c.Abort()
}

// Abort closes the socket at once.
func (c *Conn) Abort() { _ = c.socket.Close() }
