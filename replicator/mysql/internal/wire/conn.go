// Package wire reads MySQL's packets in place. It serves the two hot paths, the
// binlog and a copy's rows, where a driver would allocate for every value.
package wire

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"

	"rowrelay/internal/mydb"
	"rowrelay/schema/binread"
)

const (
	// maxChunk is the size of every piece of a packet but its last.
	maxChunk   = 1<<24 - 1
	bufferSize = 256 << 10
	// silence is how long a server may say nothing before it counts as gone.
	silence = 6 * time.Second
)

// Conn is a session. After any error but the server's own it is unusable.
type Conn struct {
	// ID is the server's number for the session.
	ID uint32
	// Working, if set, is asked after each spell of silence whether to wait on.
	Working func() bool

	socket net.Conn
	in     *bufio.Reader
	large  []byte // holds what doesn't fit in the buffer of in
	close  func()
	// armed says that an [Alarm] has set the deadline.
	armed bool
}

// Dial opens a session with [mydb.SessionSetup], which is closed when ctx ends. It uses TLS if config has any.
func Dial(ctx context.Context, config *mysql.Config) (*Conn, error) {
	return mydb.RetryWhileFull(ctx, func() (*Conn, error) {
		c, err := dial(ctx, config, config.Net)
		// Over a socket the library sends the password in clear.
		// That suits caching_sha2_password, but sha256_password wants it encrypted.
		refusal, _ := errors.AsType[*protocol.MyError](err)
		if refusal != nil && refusal.Code == protocol.ER_ACCESS_DENIED_ERROR && config.Net == "unix" {
			return dial(ctx, config, "tcp")
		}
		return c, err
	})
}

// dial logs in as the library does over the given network, whichever one config names.
func dial(ctx context.Context, config *mysql.Config, network string) (*Conn, error) {
	raw, err := config.DialFunc(ctx, config.Net, config.Addr)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	c := &Conn{close: func() {
		stop()
		_ = raw.Close()
	}}
	_ = raw.SetDeadline(time.Now().Add(config.Timeout))
	dialed := func(context.Context, string, string) (net.Conn, error) { return raw, nil }
	configure := func(session *client.Conn) error {
		session.UnsetCapability(protocol.CLIENT_QUERY_ATTRIBUTES | protocol.CLIENT_DEPRECATE_EOF)
		session.SetTLSConfig(config.TLS)
		return session.SetCollation("utf8mb4_general_ci")
	}
	session, err := client.ConnectWithDialer(ctx, network, config.Addr, config.User, config.Passwd, "", dialed, configure)
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("connect to MySQL at %s: %w", config.Addr, err)
	}
	// The server is silent until the first command, so the library has buffered nothing.
	c.ID = session.GetConnectionID()
	c.socket = session.Conn.Conn
	c.in = bufio.NewReaderSize(watchedReader{c}, bufferSize)
	if err := c.Exec(mydb.SessionSetup(config)...); err != nil {
		c.Close()
		return nil, fmt.Errorf("set up the session: %w", err)
	}
	return c, nil
}

// Close ends the session.
func (c *Conn) Close() { c.close() }

// watchedReader times only the wait for the server, not the caller's pauses.
type watchedReader struct{ *Conn }

func (r watchedReader) Read(p []byte) (int, error) {
	for {
		if !r.armed {
			_ = r.socket.SetReadDeadline(time.Now().Add(silence))
		}
		n, err := r.socket.Read(p)
		switch {
		case errors.Is(err, io.EOF):
			return n, errors.New("the server closed the connection")
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return n, err
		case n > 0:
			return n, nil
		case r.Working == nil || !r.Working():
			return 0, fmt.Errorf("the server has been silent for %s", silence)
		}
	}
}

// Send starts a command.
func (c *Conn) Send(command byte, body []byte) error {
	size := len(body) + 1
	if size >= maxChunk {
		return fmt.Errorf("a command of %d bytes is too long", size)
	}
	_ = c.socket.SetWriteDeadline(time.Now().Add(silence))
	_, err := c.socket.Write(append([]byte{byte(size), byte(size >> 8), byte(size >> 16), 0, command}, body...))
	return err
}

// First reads the first piece of a packet, and says whether more follow. The
// server's refusal is a [mysql.MySQLError]. What any method returns is valid
// until the next call.
func (c *Conn) First() (chunk []byte, more bool, err error) {
	chunk, more, err = c.Chunk()
	switch {
	case err != nil:
		return nil, false, err
	case len(chunk) == 0:
		return nil, false, ErrMalformed
	case chunk[0] == protocol.ERR_HEADER:
		fields := binread.New(chunk[1:])
		refusal := &mysql.MySQLError{Number: fields.Uint16LE()}
		fields.Skip(6) // the SQL state
		refusal.Message = string(fields.Rest())
		return nil, false, refusal
	}
	return chunk, more, nil
}

// Chunk reads the next piece of a packet.
func (c *Conn) Chunk() (chunk []byte, more bool, err error) {
	size, err := c.header()
	if err != nil {
		return nil, false, err
	}
	if size > bufferSize {
		c.large, err = c.appendChunk(c.large[:0], size)
		return c.large, size == maxChunk, err
	}
	if cap(c.large) > maxChunk/4 {
		c.large = nil
	}
	chunk, err = c.in.Peek(size)
	if err == nil {
		_, err = c.in.Discard(size)
	}
	return chunk, false, err
}

// Rest returns the whole of a packet whose first piece said that more follow.
// The size, if known, saves growing the buffer by steps.
func (c *Conn) Rest(size int) ([]byte, error) {
	c.large = slices.Grow(c.large, max(size-len(c.large), 0))
	for {
		size, err := c.header()
		if err == nil {
			c.large, err = c.appendChunk(c.large, size)
		}
		if err != nil || size < maxChunk {
			return c.large, err
		}
	}
}

func (c *Conn) header() (size int, err error) {
	header, err := c.in.Peek(4)
	if err != nil {
		return 0, err
	}
	_, err = c.in.Discard(4)
	return int(header[0]) | int(header[1])<<8 | int(header[2])<<16, err
}

func (c *Conn) appendChunk(dst []byte, size int) ([]byte, error) {
	dst = slices.Grow(dst, size)[:len(dst)+size]
	_, err := io.ReadFull(c.in, dst[len(dst)-size:])
	return dst, err
}

// IsEnd reports whether a packet ends a run of rows or events.
func IsEnd(packet []byte) bool { return packet[0] == protocol.EOF_HEADER && len(packet) < 9 }

// Exec runs statements in turn, and ignores their rows.
func (c *Conn) Exec(statements ...string) error {
	for _, statement := range statements {
		if err := c.Query(statement, func(binread.Reader) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// Query calls each with every row, whose values are read with [ReadValue].
func (c *Conn) Query(query string, each func(row binread.Reader) error) error {
	if err := c.Send(protocol.COM_QUERY, []byte(query)); err != nil {
		return err
	}
	packet, _, err := c.First()
	if err != nil || packet[0] == protocol.OK_HEADER {
		return err
	}
	inRows := false
	for {
		packet, more, err := c.First()
		if more {
			packet, err = c.Rest(0)
		}
		switch {
		case err != nil:
			return err
		case IsEnd(packet) && inRows:
			return nil
		case IsEnd(packet): // of the columns' descriptions
			inRows = true
		case inRows:
			if err := each(binread.New(packet)); err != nil {
				return err
			}
		}
	}
}
