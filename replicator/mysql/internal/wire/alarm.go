package wire

import (
	"net"
	"sync"
	"time"
)

// Alarm ends a wait for the server from another goroutine. Its zero value is ready to use.
type Alarm struct {
	mu      sync.Mutex
	rung    bool
	waiting net.Conn
}

// Ring ends the current call of [Conn.Await], or else the next.
func (a *Alarm) Ring() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.rung = true; a.waiting != nil {
		_ = a.waiting.SetReadDeadline(time.Now()) // a closed connection fails its reader anyway
	}
}

// arm sets the deadline of a read that may be ended. Without a socket it ends that state.
func (a *Alarm) arm(socket net.Conn) (rung bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if rung, a.rung, a.waiting = a.rung, false, nil; socket != nil && !rung {
		a.waiting = socket
		_ = socket.SetReadDeadline(time.Now().Add(silence))
	}
	return rung
}

// Await waits for the server to send something, and reports false if the alarm comes first.
func (c *Conn) Await(alarm *Alarm) (sent bool, err error) {
	if c.in.Buffered() > 0 {
		return true, nil
	}
	if alarm.arm(c.socket) {
		return false, nil
	}
	c.armed = true
	_, err = c.in.Peek(1)
	if c.armed = false; alarm.arm(nil) {
		return false, nil // any other failure comes again
	}
	return err == nil, err
}
