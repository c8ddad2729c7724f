// Package gather makes a busy stream's reads few and large.
//
// A source sends each small message by itself. A reader that keeps up is woken for each, which
// costs both sides more than the message does, and leaves every later stage with tiny batches.
package gather

import (
	"context"
	"net"
	"time"
)

const (
	// A stream is busy once burstReads reads in a row have each come within burstGap of the one before.
	burstReads = 32
	burstGap   = 200 * time.Microsecond
	// It then pauses after each read that drains it, twice as long each time.
	shortestPause = time.Millisecond
	longestPause  = 16 * time.Millisecond
	// It stops pausing when a pause gathers less than worthBytes for each shortestPause of its length.
	worthBytes = 2 << 10
)

// Dial opens a connection.
type Dial = func(ctx context.Context, network, address string) (net.Conn, error)

// Through returns a Dial whose connections gather. One goroutine at a time may read each.
func Through(dial Dial) Dial {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &gathering{Conn: conn}, nil
	}
}

type gathering struct {
	net.Conn
	pace pace
	// pauseUntil is when the next read may start.
	pauseUntil time.Time
}

func (g *gathering) Read(p []byte) (int, error) {
	if !g.pauseUntil.IsZero() {
		time.Sleep(time.Until(g.pauseUntil))
		g.pauseUntil = time.Time{}
	}
	n, err := g.Conn.Read(p)
	now := time.Now()
	if pause := g.pace.pauseAfter(now, n, n < len(p)); pause > 0 {
		g.pauseUntil = now.Add(pause)
	}
	return n, err
}

type pace struct {
	lastRead time.Time
	// burst counts the reads in a row that came close together.
	burst int
	// pause is the last one, and gathered the bytes that were read since.
	pause    time.Duration
	gathered int
}

// pauseAfter notes a read, and returns the pause that should follow it.
func (p *pace) pauseAfter(now time.Time, bytes int, drained bool) time.Duration {
	if p.burst < burstReads {
		p.burst++
		if now.Sub(p.lastRead) > burstGap {
			p.burst = 0
		}
		p.lastRead = now
		return 0
	}
	p.gathered += bytes
	if !drained {
		return 0
	}
	if p.gathered < worthBytes*int(p.pause/shortestPause) {
		*p = pace{}
		return 0
	}
	p.gathered = 0
	p.pause = min(max(2*p.pause, shortestPause), longestPause)
	return p.pause
}
