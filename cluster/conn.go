package cluster

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// ioTimeout is how long a Raft connection may make no progress.
	ioTimeout = 5 * time.Second
	// installTimeout is how long a follower may take to store a snapshot that it has received.
	installTimeout = time.Minute
)

// conn is a TLS connection that closes with the node. It closes without TLS's
// close_notify, which would wait on a frozen peer.
type conn struct {
	net.Conn
	raw     net.Conn
	unwatch func() bool
}

func newConn(lifetime context.Context, secured, raw net.Conn) *conn {
	return &conn{Conn: secured, raw: raw, unwatch: context.AfterFunc(lifetime, func() { _ = raw.Close() })}
}

func (c *conn) Close() error {
	c.unwatch()
	return c.raw.Close()
}

// raftConn fails when it makes no progress. Raft sets one deadline for a whole
// call, which for a snapshot is days away, and none on the receiving side.
type raftConn struct {
	net.Conn
	// readTimeout is how long a Read may wait.
	readTimeout time.Duration
	// onClose may be nil.
	onClose func()
}

func (c *raftConn) SetDeadline(deadline time.Time) error {
	c.readTimeout = min(time.Until(deadline), installTimeout)
	return nil
}

func (c *raftConn) Read(into []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.readTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(into)
}

func (c *raftConn) Write(data []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(ioTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

func (c *raftConn) Close() error {
	if c.onClose != nil {
		c.onClose()
	}
	return c.Conn.Close()
}

// inbox is a net.Listener for connections that the port has accepted.
type inbox struct {
	conns   chan net.Conn
	open    context.Context
	close   context.CancelFunc
	address raft.ServerAddress
}

func newInbox(lifetime context.Context, address raft.ServerAddress) *inbox {
	i := &inbox{conns: make(chan net.Conn), address: address}
	i.open, i.close = context.WithCancel(lifetime)
	return i
}

func (i *inbox) deliver(c net.Conn) bool {
	select {
	case i.conns <- c:
		return true
	case <-i.open.Done():
		return false
	}
}

func (i *inbox) Accept() (net.Conn, error) {
	select {
	case c := <-i.conns:
		return c, nil
	case <-i.open.Done():
		return nil, net.ErrClosed
	}
}

func (i *inbox) Close() error {
	i.close()
	return nil
}

// Addr is what Raft tells its peers.
func (i *inbox) Addr() net.Addr { return advertised(i.address) }

type advertised string

func (advertised) Network() string  { return "tcp" }
func (a advertised) String() string { return string(a) }
