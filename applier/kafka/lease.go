package kafka

import (
	"fmt"
	"net"
	"sync/atomic"
	"time"
)

// lease keeps a leader that was frozen from sending old messages after its successor's newer ones. The
// broker would take them, since it fences only producers that use transactions, which need more rights.
type lease struct {
	renew func() (time.Time, error)
	until atomic.Pointer[time.Time]
}

// hold returns nil only while no other node delivers.
func (l *lease) hold() error {
	until := l.until.Load()
	// A slow answer may bring a lease that is over, and so may a process that was frozen while it asked.
	for until == nil || !time.Now().Before(*until) {
		renewed, err := l.renew()
		if err != nil {
			return fmt.Errorf("make sure that this node still leads: %w", err)
		}
		until = &renewed
		l.until.Store(until)
	}
	return nil
}

// leasedConn checks the lease as late as it can, since messages may wait in the client for any time.
type leasedConn struct {
	net.Conn
	lease *lease
}

func (c leasedConn) Write(data []byte) (int, error) {
	if err := c.lease.hold(); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}
