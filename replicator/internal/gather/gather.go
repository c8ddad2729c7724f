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
	burstReads, burstGap = 32, 200 * time.Microsecond
	// It then rests after each read that drains it, twice as long each time, for as
	// long as each shortestRest of that gathers worthBytes.
	shortestRest, longestRest, worthBytes = time.Millisecond, 16 * time.Millisecond, 2 << 10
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
	// restUntil is when the next read may start.
	restUntil time.Time
}

func (g *gathering) Read(p []byte) (int, error) {
	if !g.restUntil.IsZero() {
		time.Sleep(time.Until(g.restUntil))
		g.restUntil = time.Time{}
	}
	n, err := g.Conn.Read(p)
	now := time.Now()
	if rest := g.pace.restAfter(now, n, n < len(p)); rest > 0 {
		g.restUntil = now.Add(rest)
	}
	return n, err
}

type pace struct {
	last     time.Time
	burst    int
	rest     time.Duration // the last one
	gathered int           // since then
}

// restAfter notes a read, and returns the rest that should follow it.
func (p *pace) restAfter(now time.Time, bytes int, drained bool) time.Duration {
	if p.burst < burstReads {
		if p.burst++; now.Sub(p.last) > burstGap {
			p.burst = 0
		}
		p.last = now
		return 0
	}
	if p.gathered += bytes; !drained {
		return 0
	}
	if p.gathered < worthBytes*int(p.rest/shortestRest) {
		*p = pace{}
		return 0
	}
	p.gathered, p.rest = 0, min(max(2*p.rest, shortestRest), longestRest)
	return p.rest
}
