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
	a.rung = true
	if a.waiting != nil {
		_ = a.waiting.SetReadDeadline(time.Now()) // a closed connection fails its reader anyway
	}
}

// arm lets Ring end a read of the socket, and sets that read's deadline. It reports false if the alarm has rung already.
func (a *Alarm) arm(socket net.Conn) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.rung {
		a.rung = false
		return false
	}
	a.waiting = socket
	_ = socket.SetReadDeadline(time.Now().Add(silence))
	return true
}

// disarm reports whether the alarm has rung since arm.
func (a *Alarm) disarm() (rung bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	rung = a.rung
	a.rung = false
	a.waiting = nil
	return rung
}

// Await waits for the server to send something, and reports false if the alarm comes first.
func (c *Conn) Await(alarm *Alarm) (sent bool, err error) {
	if c.in.Buffered() > 0 {
		return true, nil
	}
	if !alarm.arm(c.socket) {
		return false, nil
	}
	c.armed = true
	_, err = c.in.Peek(1)
	c.armed = false
	if alarm.disarm() {
		return false, nil // any other failure comes again
	}
	return err == nil, err
}
